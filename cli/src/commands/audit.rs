use serde_json::json;
use shared::engine::audit::Record;

use super::Exit;
use super::args::{Period, id};
use super::remote::Remote;
use crate::screen::{Columns, text, text_if_set};

const COLUMNS: &Columns<Record> = &[
    ("at", |record| text(&record.at)),
    ("actor", |record| text(&record.intent.actor.name)),
    ("client", |record| text(&record.intent.client)),
    ("action", |record| text(&record.intent.action)),
    ("target", |record| text(&record.intent.target)),
    ("status", |record| text(&record.status)),
    ("error", |record| text(&record.error)),
    ("reason", |record| text(&record.intent.reason)),
];

const CSV_COLUMNS: &Columns<Record> = &[
    ("at", |record| text(&record.at)),
    ("id", |record| text(&record.id)),
    ("actor", |record| text(&record.intent.actor.id)),
    ("actor_name", |record| text(&record.intent.actor.name)),
    ("role", |record| text(&record.intent.role)),
    ("client", |record| text(&record.intent.client)),
    ("action", |record| text(&record.intent.action)),
    ("target", |record| text(&record.intent.target)),
    ("source", |record| text(&record.intent.source)),
    ("reason", |record| text(&record.intent.reason)),
    ("dry_run", |record| text(&record.intent.dry_run)),
    ("status", |record| text(&record.status)),
    ("error", |record| text(&record.error)),
    ("made", |record| text(&record.made)),
    ("replayed", |record| text_if_set(&record.replayed)),
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List who asked for which change and why, newest first
    List {
        /// Only this key's calls, by its id
        #[arg(long, value_parser = id)]
        actor: Option<String>,
        #[command(flatten)]
        period: Period,
        #[arg(long, default_value_t = 50, conflicts_with = "csv")]
        limit: usize,
        /// Print every record of the period as CSV
        #[arg(long)]
        csv: bool,
    },
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        let Self::List { actor, period, limit, csv } = self;
        let query = json!({"actor": actor, "since": period.since, "until": period.until});
        if !csv {
            return remote.show_list("/v1/audit", query, limit, COLUMNS, "audit records").await;
        }
        remote.export_columns("/v1/audit", query, CSV_COLUMNS).await
    }
}
