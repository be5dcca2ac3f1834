//! The `erase` command of events, payouts and dead letters.

use serde_json::json;
use shared::engine::erasure::Erased;

use super::Exit;
use super::args::id;
use super::remote::Remote;
use crate::screen::{say, text};

#[derive(clap::Args)]
pub struct Erase {
    #[arg(value_parser = id)]
    id: String,
    /// Kept for good, so it should hold no personal data itself
    #[arg(long)]
    reason: String,
    /// Erase even though an endpoint has not had the event, and then never will
    #[arg(long)]
    abandon_deliveries: bool,
    /// Confirm: an erasure cannot be undone
    #[arg(long, required = true)]
    yes: bool,
}

impl Erase {
    pub async fn run(self, remote: &Remote, things: &str) -> Exit {
        let body = json!({"reason": self.reason, "abandon_deliveries": self.abandon_deliveries});
        let erased = remote.post(&format!("/v1/{things}/{}/erase", self.id), body).await?;
        remote.show(&erased, |erased: &Erased| say(format!("Copies erased: {}", text(erased))))
    }
}
