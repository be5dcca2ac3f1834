use std::time::Duration;

use http::Method;
use jiff::Timestamp;
use serde_json::json;
use shared::engine::deliveries::resend::Resent;
use shared::engine::deliveries::view::{View as Endpoint, WithSecret};
use shared::rules::deliveries::{Attempt, Delivery, State};
use shared::web::api::models::{Deleted, Pinged};

use super::answer::Answer;
use super::args::{id, time};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, Columns, say, text};

const FIELDS: &Columns<Endpoint> = &[
    ("id", |endpoint| text(&endpoint.id)),
    ("client", |endpoint| text(&endpoint.client)),
    ("url", |endpoint| text(&endpoint.url)),
    ("events", |endpoint| text(&endpoint.events)),
    ("description", |endpoint| text(&endpoint.description)),
    ("enabled", |endpoint| text(&endpoint.enabled)),
    ("because", |endpoint| text(&endpoint.disabled.as_ref().map(|disabled| &disabled.reason))),
    ("success_count", |endpoint| text(&endpoint.success_count)),
    ("failure_count", |endpoint| text(&endpoint.failure_count)),
    ("last_success_at", |endpoint| text(&endpoint.last_success_at)),
];

const ENDPOINTS: &Columns<Endpoint> = &[
    ("id", |endpoint| text(&endpoint.id)),
    ("client", |endpoint| text(&endpoint.client)),
    ("url", |endpoint| text(&endpoint.url)),
    ("events", |endpoint| text(&endpoint.events)),
    ("enabled", |endpoint| text(&endpoint.enabled)),
    ("successes", |endpoint| text(&endpoint.success_count)),
    ("failures", |endpoint| text(&endpoint.failure_count)),
];

const DELIVERIES: &Columns<Delivery> = &[
    ("id", |delivery| text(&delivery.id)),
    ("created_at", |delivery| text(&delivery.created_at)),
    ("type", |delivery| text(&delivery.r#type)),
    ("subject", |delivery| text(&delivery.subject)),
    ("state", |delivery| text(&delivery.state)),
    ("failures", |delivery| text(&delivery.failures)),
    ("next_attempt_at", |delivery| text(&delivery.next_attempt_at)),
];

const ATTEMPTS: &Columns<Attempt> = &[
    ("at", |attempt| text(&attempt.at)),
    ("status", |attempt| text(&attempt.status)),
    ("duration_ms", |attempt| text(&attempt.duration_ms)),
    ("error", |attempt| text(&attempt.error)),
];

#[derive(clap::Args)]
pub struct ById {
    #[arg(value_parser = id)]
    id: String,
}

impl ById {
    fn path(&self, rest: &str) -> String {
        format!("/v1/endpoints/{}{rest}", self.id)
    }
}

#[derive(clap::Args)]
pub struct Subscription {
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
        subscription: Subscription,
    },
    /// List endpoints with their counts
    List,
    /// Change an endpoint, or switch it on or off
    Update {
        #[command(flatten)]
        endpoint: ById,
        #[arg(long, value_name = "URL")]
        target: Option<String>,
        #[command(flatten)]
        subscription: Subscription,
        #[arg(long)]
        enabled: Option<bool>,
    },
    /// Delete an endpoint. What it has not received is dropped
    Delete(ById),
    /// Post a ping and show the answer. Exits 1 if it fails
    Test(ById),
    /// Make a new secret. The old one signs beside it for a while
    Rotate {
        #[command(flatten)]
        endpoint: ById,
        #[arg(long, default_value_t = 86_400)]
        overlap_s: u64,
    },
    /// List an endpoint's deliveries, newest first
    Deliveries {
        #[command(flatten)]
        endpoint: ById,
        #[arg(long, value_parser = ["pending", "delivered", "failed", "held"])]
        state: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show one delivery with its attempts
    Delivery(ById),
    /// Send one delivery again
    Resend(ById),
    /// Send again everything that an endpoint has not received since a time
    Recover {
        #[command(flatten)]
        endpoint: ById,
        #[arg(long, value_parser = time)]
        since: Timestamp,
    },
}

fn show_with_secret(WithSecret { endpoint, secret }: &WithSecret) {
    screen::fields(screen::fields_of(endpoint, FIELDS).chain([("secret", text(secret))]));
    say("\nKeep the secret now: it is not shown again.");
}

fn show_delivery(delivery: &Delivery) {
    screen::fields([
        ("id", text(&delivery.id)),
        ("endpoint", text(&delivery.endpoint)),
        ("type", text(&delivery.r#type)),
        ("event_id", text(&delivery.event_id)),
        ("subject", text(&delivery.subject)),
        ("state", text(&delivery.state)),
        ("next_attempt_at", text(&delivery.next_attempt_at)),
    ]);
    say("");
    screen::table(&delivery.attempts, ATTEMPTS);
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Create { target, subscription } => {
                let new =
                    json!({"url": target, "events": subscription.events, "description": subscription.description});
                remote.show(&remote.post("/v1/endpoints", new).await?, show_with_secret)
            }
            Self::List => remote.show_list("/v1/endpoints", json!({}), usize::MAX, ENDPOINTS, "endpoints").await,
            Self::Update { endpoint, target, subscription, enabled } => {
                let changes = json!({"url": target, "events": subscription.events, "description": subscription.description, "enabled": enabled});
                let updated = remote.put(&endpoint.path(""), changes).await?;
                remote.show(&updated, |endpoint| screen::fields(screen::fields_of(endpoint, FIELDS)))
            }
            Self::Delete(endpoint) => remote
                .show(&remote.delete(&endpoint.path("")).await?, |Deleted { id, deleted }| {
                    screen::fields([("id", text(id)), ("deleted", text(deleted))])
                }),
            Self::Test(endpoint) => ping(&remote, &endpoint).await,
            Self::Rotate { endpoint, overlap_s } => remote.show(
                &remote.post(&endpoint.path("/rotate"), json!({"overlap_s": overlap_s})).await?,
                show_with_secret,
            ),
            Self::Deliveries { endpoint, state, limit } => {
                remote
                    .show_list(&endpoint.path("/deliveries"), json!({"state": state}), limit, DELIVERIES, "deliveries")
                    .await
            }
            Self::Delivery(ById { id }) => {
                remote.show(&remote.get(&format!("/v1/deliveries/{id}")).await?, show_delivery)
            }
            Self::Resend(ById { id }) => {
                remote.show(&remote.post(&format!("/v1/deliveries/{id}/resend"), json!({})).await?, show_delivery)
            }
            Self::Recover { endpoint, since } => {
                let done = remote.gather(Method::POST, &endpoint.path("/recover"), json!({"since": since})).await?;
                remote.show(&done, |done: &Resent| say(format!("{} deliveries are being sent again.", done.resent)))
            }
        }
    }
}

async fn ping(remote: &Remote, endpoint: &ById) -> Exit {
    let Pinged { delivery_id } = remote.post(&endpoint.path("/test"), json!({})).await?;
    let path = format!("/v1/deliveries/{delivery_id}");
    for _ in 0..150 {
        tokio::time::sleep(Duration::from_millis(200)).await;
        // It is not there until the notifier has taken it.
        if let Ok(delivery) = remote.get::<Answer<Delivery>>(&path).await
            && delivery.state != State::Pending
        {
            return remote.show(&delivery, show_delivery).and(verdict(delivery.state == State::Delivered));
        }
    }
    anyhow::bail!("the ping has not been sent after 30 s; is the notifier running?")
}
