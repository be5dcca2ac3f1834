use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::args::{id, time};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, items, say};

const FIELDS: &str =
    "id client url events description enabled because=disabled/reason success_count failure_count last_success_at";

#[derive(clap::Args)]
pub struct One {
    #[arg(value_parser = id)]
    id: String,
}

impl One {
    fn path(&self, rest: &str) -> String {
        format!("/v1/endpoints/{}{rest}", self.id)
    }
}

#[derive(clap::Args)]
pub struct Wants {
    /// Event types, each exact or ending in *
    #[arg(long, value_delimiter = ',')]
    events: Option<Vec<String>>,
    #[arg(long)]
    description: Option<String>,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Register a URL. Its secret is shown once
    #[command(
        after_help = "Example:\n  settlehook endpoints create https://shop.example/hooks --events 'payout.*,job.completed'"
    )]
    Create {
        #[arg(value_name = "URL")]
        target: String,
        #[command(flatten)]
        wants: Wants,
    },
    /// List endpoints with their counts
    List,
    /// Change an endpoint, or switch it on or off
    Update {
        #[command(flatten)]
        endpoint: One,
        #[arg(long, value_name = "URL")]
        target: Option<String>,
        #[command(flatten)]
        wants: Wants,
        #[arg(long)]
        enabled: Option<bool>,
    },
    /// Delete an endpoint. What it has not received is dropped
    Delete(One),
    /// Post a ping and show the answer. Exits 1 if it fails
    Test(One),
    /// Make a new secret. The old one signs beside it for a while
    Rotate {
        #[command(flatten)]
        endpoint: One,
        #[arg(long, default_value_t = 86_400)]
        overlap_s: u64,
    },
    /// List an endpoint's deliveries, newest first
    Deliveries {
        #[command(flatten)]
        endpoint: One,
        #[arg(long, value_parser = ["pending", "delivered", "failed", "held"])]
        state: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show one delivery with its attempts
    Delivery(One),
    /// Send one delivery again
    Resend(One),
    /// Send again everything that an endpoint has not received since a time
    Recover {
        #[command(flatten)]
        endpoint: One,
        #[arg(long, value_parser = time)]
        since: Timestamp,
    },
}

fn show_with_secret(endpoint: &Value) {
    screen::fields(endpoint, &format!("{FIELDS} secret"));
    say("\nKeep the secret now: it is not shown again.");
}

pub fn show_delivery(delivery: &Value) {
    screen::fields(delivery, "id endpoint type event_id subject state next_attempt_at");
    say("");
    screen::table(items(&delivery["attempts"]), "at status duration_ms error");
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Create { target, wants } => {
                let new = json!({"url": target, "events": wants.events, "description": wants.description});
                remote.show(&remote.post("/v1/endpoints", new).await?, show_with_secret)
            }
            Self::List => {
                let columns = "id client url events enabled successes=success_count failures=failure_count";
                remote.show_list("/v1/endpoints", json!({}), usize::MAX, columns, "endpoints").await
            }
            Self::Update { endpoint, target, wants, enabled } => {
                let changes = json!({"url": target, "events": wants.events, "description": wants.description, "enabled": enabled});
                remote.show_fields(
                    &remote.call(Method::PUT, &endpoint.path(""), &Value::Null, Some(&changes), None).await?,
                    FIELDS,
                )
            }
            Self::Delete(endpoint) => remote.show_fields(
                &remote.call(Method::DELETE, &endpoint.path(""), &Value::Null, None, None).await?,
                "id deleted",
            ),
            Self::Test(endpoint) => ping(&remote, &endpoint).await,
            Self::Rotate { endpoint, overlap_s } => remote.show(
                &remote.post(&endpoint.path("/rotate"), json!({"overlap_s": overlap_s})).await?,
                show_with_secret,
            ),
            Self::Deliveries { endpoint, state, limit } => {
                let columns = "id created_at type subject state failures next_attempt_at";
                remote
                    .show_list(&endpoint.path("/deliveries"), json!({"state": state}), limit, columns, "deliveries")
                    .await
            }
            Self::Delivery(One { id }) => {
                remote.show(&remote.get(&format!("/v1/deliveries/{id}"), Value::Null).await?, show_delivery)
            }
            Self::Resend(One { id }) => {
                remote.show(&remote.post(&format!("/v1/deliveries/{id}/resend"), json!({})).await?, show_delivery)
            }
            Self::Recover { endpoint, since } => {
                let done = remote.gather(Method::POST, &endpoint.path("/recover"), json!({"since": since})).await?;
                remote.show(&done, |done| say(format!("{} deliveries are being sent again.", done["resent"])))
            }
        }
    }
}

async fn ping(remote: &Remote, endpoint: &One) -> Exit {
    let path = format!(
        "/v1/deliveries/{}",
        screen::text(&remote.post(&endpoint.path("/test"), json!({})).await?["delivery_id"])
    );
    for _ in 0..150 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        // It is not there until the notifier has taken it.
        if let Some(delivery) =
            remote.get(&path, Value::Null).await.ok().filter(|delivery| delivery["state"] != "pending")
        {
            return remote.show(&delivery, show_delivery).and(verdict(delivery["state"] == "delivered"));
        }
    }
    anyhow::bail!("the ping has not been sent after 30 s; is the notifier running?")
}
