use serde::Serialize;
use serde_json::{Value, json};

use super::Exit;
use super::args::{Period, id};
use super::erase::Erase;
use super::remote::Remote;
use crate::screen::{self, items, say};

const COLUMNS: &str = "id created_at reason attempts queue source detail";

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Such as NAIVE_TIMESTAMP or RETRIES_EXHAUSTED
    #[arg(long, value_parser = |text: &str| Ok::<_, String>(text.to_uppercase()))]
    reason: Option<String>,
    #[arg(long)]
    source: Option<String>,
    #[arg(long, value_parser = ["events", "work", "deliveries", "output", "ordered"])]
    queue: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(clap::Args)]
pub struct Close {
    #[arg(value_parser = id)]
    id: String,
    #[arg(long)]
    reason: String,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// List dead letters, newest first
    List {
        #[command(flatten)]
        filter: Filter,
        #[arg(long, default_value = "open", value_parser = ["open", "redriven", "discarded"])]
        state: String,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show one with its history
    Show {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Send dead letters back to their queues: first those never redriven, then those tried longest ago
    Redrive {
        /// One dead letter, in place of a filter
        id: Option<String>,
        #[command(flatten)]
        filter: Filter,
        #[arg(long, default_value_t = 100)]
        limit: usize,
        /// Messages a second
        #[arg(long)]
        rate: Option<usize>,
        /// Only list them
        #[arg(long)]
        dry_run: bool,
    },
    /// Close one without applying it
    Discard(Close),
    /// Apply a CONFLICT as a new event
    Apply(Close),
    /// Erase a closed dead letter's message
    Erase(Erase),
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        let close = async |action: &str, Close { id, reason }| {
            remote
                .show(&remote.post(&format!("/v1/dead-letters/{id}/{action}"), json!({"reason": reason})).await?, show)
        };
        match self {
            Self::List { filter, state, limit } => {
                let mut query = json!(filter);
                query["state"] = state.into();
                remote.show_list("/v1/dead-letters", query, limit, COLUMNS, "dead letters").await
            }
            Self::Show { id } => remote.show(&remote.get(&format!("/v1/dead-letters/{id}"), Value::Null).await?, show),
            Self::Redrive { id, filter, limit, rate, dry_run } => {
                let mut body = json!(filter);
                (body["id"], body["limit"], body["rate_per_s"], body["dry_run"]) =
                    (json!(id), json!(limit), json!(rate), json!(dry_run));
                remote.show(&remote.post("/v1/dead-letters/redrive", body).await?, |done| {
                    let letters = items(&done["data"]);
                    if !letters.is_empty() {
                        screen::table(letters, COLUMNS);
                    }
                    say(format!("{} {}.", letters.len(), if dry_run { "would be redriven" } else { "redriven" }));
                })
            }
            Self::Discard(letter) => close("discard", letter).await,
            Self::Apply(letter) => close("apply", letter).await,
            Self::Erase(erase) => erase.run(&remote, "dead-letters").await,
        }
    }
}

fn show(letter: &Value) {
    screen::fields(
        letter,
        "id state reason detail attempts queue message_id client source event_id source_hash trace_id sending_since=sending/at",
    );
    say("");
    screen::table(items(&letter["history"]), "at state by=actor/name reason");
}
