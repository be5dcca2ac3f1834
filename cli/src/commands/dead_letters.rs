use serde::Serialize;
use serde_json::json;
use shared::engine::dead_letters::{Happening, Letter, Redriven};
use shared::web::api::models::DeadLetterDetail;

use super::Exit;
use super::args::{Period, id};
use super::erase::Erase;
use super::remote::Remote;
use crate::screen::{self, Columns, say, text};

const COLUMNS: &Columns<Letter> = &[
    ("id", |letter| text(&letter.id)),
    ("created_at", |letter| text(&letter.created_at)),
    ("reason", |letter| text(&letter.reason)),
    ("attempts", |letter| text(&letter.attempts)),
    ("queue", |letter| text(&letter.queue)),
    ("source", |letter| text(&letter.about.source)),
    ("detail", |letter| text(&letter.detail)),
];

const HISTORY: &Columns<Happening> = &[
    ("at", |happening| text(&happening.at)),
    ("state", |happening| text(&happening.state)),
    ("by", |happening| text(&happening.actor.as_ref().map(|actor| &actor.name))),
    ("reason", |happening| text(&happening.reason)),
];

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

#[derive(Serialize)]
struct ListQuery {
    #[serde(flatten)]
    filter: Filter,
    state: String,
}

#[derive(Serialize)]
struct RedriveRequest {
    id: Option<String>,
    #[serde(flatten)]
    filter: Filter,
    limit: usize,
    rate_per_s: Option<usize>,
    dry_run: bool,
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
    /// Show one with its history and, for a webhook, its body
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
                let query = json!(ListQuery { filter, state });
                remote.show_list("/v1/dead-letters", query, limit, COLUMNS, "dead letters").await
            }
            Self::Show { id } => {
                let detail = remote.get(&format!("/v1/dead-letters/{id}")).await?;
                remote.show(&detail, |detail: &DeadLetterDetail| {
                    show(&detail.letter);
                    if let Some(body) = detail.webhook_body() {
                        say(format!("\n{}", String::from_utf8_lossy(&body)));
                    }
                })
            }
            Self::Redrive { id, filter, limit, rate, dry_run } => {
                let request = RedriveRequest { id, filter, limit, rate_per_s: rate, dry_run };
                remote.show(&remote.post("/v1/dead-letters/redrive", request).await?, |done: &Redriven| {
                    let letters = &done.data;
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

fn show(letter: &Letter) {
    screen::fields([
        ("id", text(&letter.id)),
        ("state", text(&letter.state)),
        ("reason", text(&letter.reason)),
        ("detail", text(&letter.detail)),
        ("attempts", text(&letter.attempts)),
        ("queue", text(&letter.queue)),
        ("message_id", text(&letter.message_id)),
        ("client", text(&letter.about.client)),
        ("source", text(&letter.about.source)),
        ("event_id", text(&letter.about.event_id)),
        ("source_hash", text(&letter.about.source_hash)),
        ("trace_id", text(&letter.about.trace_id)),
        ("sending_since", text(&letter.sending.as_ref().map(|sending| &sending.at))),
    ]);
    say("");
    screen::table(&letter.history, HISTORY);
}
