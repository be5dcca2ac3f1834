use serde_json::{Value, json};

use super::Exit;
use super::args::{Period, id};
use super::remote::Remote;
use crate::screen::{self, items};

const COLUMNS: &str = "at actor=actor/name client action target status error reason";
const CSV_COLUMNS: &str = "at id actor=actor/id actor_name=actor/name role client action target source reason dry_run status error made replayed";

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
        let rows = |records: Value| Ok(screen::csv_rows(items(&records), CSV_COLUMNS));
        remote.export("/v1/audit", query, screen::csv_header(CSV_COLUMNS), rows).await
    }
}
