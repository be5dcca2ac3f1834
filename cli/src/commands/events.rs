use std::process::ExitCode;
use std::time::Duration;

use http::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::args::{Period, id};
use super::compare::Compare;
use super::erase::Erase;
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, items, say};

const DRILL_TIMEOUT: Duration = Duration::from_secs(60);

#[derive(clap::Args, Serialize)]
pub struct Filter {
    /// Exact, or ending in *
    #[arg(long)]
    r#type: Option<String>,
    #[command(flatten)]
    #[serde(flatten)]
    period: Period,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// List events, newest first
    List {
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        filter: Filter,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Print events as they arrive, from now or from --since
    Tail {
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        filter: Filter,
    },
    /// Show one event with every decision about it
    Show {
        #[arg(value_parser = id)]
        source_hash: String,
    },
    /// Print an event's body, byte for byte
    Body {
        #[arg(value_parser = id)]
        source_hash: String,
    },
    /// Send stored events of any type to the output again, under the same ids
    Replay {
        /// Only this source's webhooks, by the provider's --type, and with --type 'payout.*' its payouts' events too
        #[arg(long)]
        source: Option<String>,
        #[command(flatten)]
        filter: Filter,
        /// Only count them
        #[arg(long)]
        dry_run: bool,
    },
    /// Compare what a shadow source's events would have done with what is so
    Compare(Compare),
    /// Inject a duplicate of a stored event, and confirm that it has no second effect
    Duplicate {
        #[arg(value_parser = id)]
        source_hash: String,
    },
    /// Erase an event's payload, by source_hash, wherever it is stored
    Erase(Erase),
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        let of = |source: Value, filter: &Filter| {
            let mut params = json!(filter);
            params["source"] = source;
            params
        };
        match self {
            Self::List { source, filter, limit } => {
                let columns = "received_at source event_id type amount=entry/amount source_hash";
                remote.show_list("/v1/events", of(json!(source), &filter), limit, columns, "events").await
            }
            Self::Tail { source, filter } => {
                super::tail::run(&remote, of(json!(source), &filter), filter.period.since).await
            }
            Self::Show { source_hash } => {
                remote.show(&remote.get(&format!("/v1/events/{source_hash}"), Value::Null).await?, show)
            }
            Self::Body { source_hash } => {
                screen::write(
                    &remote.bytes(Method::GET, &format!("/v1/events/{source_hash}/body"), &Value::Null).await?,
                );
                Ok(ExitCode::SUCCESS)
            }
            Self::Replay { source, filter, dry_run } => {
                let mut params = of(json!(source), &filter);
                params["dry_run"] = dry_run.into();
                let verb = if dry_run { "would be replayed" } else { "replayed" };
                remote.show(&remote.gather(Method::POST, "/v1/events/replay", params).await?, |done| {
                    say(format!("{} events {verb}.", done["events"]));
                    if let Some(warning) = done["warning"].as_str() {
                        say(format!("Warning: {warning}."));
                    }
                })
            }
            Self::Compare(compare) => compare.run(&remote).await,
            Self::Duplicate { source_hash } => drill(&remote, &format!("/v1/events/{source_hash}")).await,
            Self::Erase(erase) => erase.run(&remote, "events").await,
        }
    }
}

fn show(event: &Value) {
    let fields = "source_hash source client event_id type received_at secret shadow payout_id sequence entry erased";
    screen::fields(event, &format!("{fields} would_publish=projected/publishes would_do=projected/payout/why"));
    say("");
    screen::table(items(&event["decisions"]), "at decision=match_decision origin trace_id");
}

/// The claim, and for payout evidence how often the payout's timeline has counted this event.
async fn effects(remote: &Remote, event: &Value) -> anyhow::Result<(Value, usize)> {
    let mut counted = 0;
    if let Some(id) = event["payout_id"].as_str() {
        let payout = remote.get(&format!("/v1/payouts/{id}"), Value::Null).await?;
        counted = items(&payout["observations"]).iter().filter(|seen| seen["id"] == event["source_hash"]).count();
    }
    Ok((event["trace_id"].clone(), counted))
}

async fn drill(remote: &Remote, path: &str) -> Exit {
    let before = effects(remote, &remote.get(path, Value::Null).await?).await?;
    let trace_id = remote.post(&format!("{path}/duplicate"), json!({})).await?["trace_id"].take();
    let deadline = tokio::time::Instant::now() + DRILL_TIMEOUT;
    let (event, decision) = loop {
        let event = remote.get(path, Value::Null).await?;
        if let Some(decided) = items(&event["decisions"]).iter().find(|decided| decided["trace_id"] == trace_id) {
            break (event.clone(), decided["match_decision"].clone());
        }
        anyhow::ensure!(
            tokio::time::Instant::now() < deadline,
            "the copy {trace_id} has no decision yet; see `settlehook dead-letters list`"
        );
        tokio::time::sleep(Duration::from_millis(200)).await;
    };
    let passed = decision == "DUPLICATE" && effects(remote, &event).await? == before;
    remote.show(&json!({"passed": passed, "trace_id": trace_id, "match_decision": decision}), |_| match passed {
        true => say("Passed: the copy was a DUPLICATE and had no second effect."),
        false => say(format!("FAILED: the copy was decided {decision}, or changed what the event had done.")),
    })?;
    verdict(passed)
}
