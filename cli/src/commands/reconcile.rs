//! Reconciling reports, and what it leaves: breaks, and the reports themselves as evidence.

use std::path::PathBuf;

use jiff::civil::Date;
use serde::Serialize;
use serde_json::{Value, json};

use super::args::id;
use super::remote::{Remote, RemoteArgs};
use super::{Exit, jobs, verdict};
use crate::confirm;
use crate::screen::{self, items, say, text};

const COUNTS: &str = "matched mismatched unknown_to_us missing_from_report timing_differences unbalanced awaiting_return \
    unread_accounts not_payouts";
const POSTINGS: &str = "would_post=kind entries amount currency";

#[derive(clap::Args, Serialize)]
struct Params {
    #[arg(long)]
    source: String,
    /// Show the result, and change nothing
    #[arg(long)]
    dry_run: bool,
    /// In place of files: fetch this UTC day from the provider
    #[arg(long, value_name = "DATE", conflicts_with = "files")]
    day: Option<Date>,
    /// The first day that the files cover [default: the first that they state or have a line for]
    #[arg(long, value_name = "DATE", requires = "last_day")]
    first_day: Option<Date>,
    #[arg(long, value_name = "DATE", requires = "first_day")]
    last_day: Option<Date>,
    /// [default: recognised from the file]
    #[arg(long, value_parser = ["stripe", "razorpay", "camt053", "csv", "xlsx"])]
    format: Option<String>,
    /// For a file in which nothing decides what 1,234 means
    #[arg(long, value_parser = ["point", "comma"])]
    decimal_separator: Option<String>,
    /// For a file in which nothing decides what 03/04/2026 means
    #[arg(long, value_parser = ["day-first", "month-first"])]
    date_order: Option<String>,
}

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if there are breaks, and 2 if a file cannot be read.\n\n\
    Examples:\n  settlehook reconcile --source stripe payouts.csv --dry-run\n  settlehook reconcile --source stripe --day 2026-09-11")]
pub struct Reconcile {
    #[arg(required_unless_present = "day")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    params: Params,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Reconcile {
    pub async fn run(self) -> Exit {
        let remote = Remote::new(self.remote)?;
        let job = jobs::submit(&remote, json!({"kind": "reconcile", "params": self.params}), &self.files).await?;
        follow(&remote, job).await
    }
}

/// Waits for a `reconcile` job, and shows what it found.
async fn follow(remote: &Remote, job: Value) -> Exit {
    let job = jobs::wait_for(remote, job).await?;
    remote.show(&job, show)?;
    let unread = items(&job["files"]).iter().filter(|file| !file["error"].is_null());
    let unread: Vec<_> = unread
        .map(|file| format!("{}: {} (nothing in it was applied)", text(&file["name"]), text(&file["error"]["message"])))
        .collect();
    anyhow::ensure!(unread.is_empty(), "{}", unread.join("\n"));
    anyhow::ensure!(
        jobs::is_whole(&job),
        "the job ended as {}: {}",
        text(&job["status"]),
        text(&job["error"]["message"])
    );
    verdict(job["result"]["breaks"] == 0)
}

fn show(job: &Value) {
    let result = &job["result"];
    if result.is_null() {
        return;
    }
    screen::table(
        items(&result["reports"]),
        "file=name format=summary/format lines=summary/lines first_day=summary/period/first last_day=summary/period/last version id",
    );
    items(&result["reports"])
        .iter()
        .flat_map(|report| items(&report["summary"]["warnings"]))
        .for_each(|warning| say(format!("warning: {}", text(warning))));
    say("");
    screen::fields(&result["counts"], COUNTS);
    if !items(&result["findings"]).is_empty() {
        say("");
        screen::table(items(&result["findings"]), "result line payout_id detail");
    }
    for report in items(&result["reports"]).iter().filter(|report| !items(&report["would_post"]).is_empty()) {
        say(format!("\n{}", text(&report["name"])));
        screen::table(items(&report["would_post"]), POSTINGS);
        if report["word"] == "one_person" && result["dry_run"] != true {
            say(format!(
                "An upload moves no money. A payout that the provider confirms settles by itself. For the rest, a second \
                 person runs: settlehook reports approve {} --reason …",
                text(&report["id"])
            ));
        }
    }
    let changed = if result["dry_run"] == true { " This was a dry run: nothing was changed." } else { "" };
    say(format!(
        "\n{} breaks.{changed} Every line, as CSV: settlehook jobs output {}",
        result["breaks"],
        text(&job["id"])
    ));
}

#[derive(clap::Subcommand)]
pub enum Breaks {
    /// List breaks, oldest first
    List {
        /// `timing` lists payouts that a later report may still have
        #[arg(long, default_value = "open", value_parser = ["open", "timing", "closed"])]
        state: String,
        #[arg(long)]
        source: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Close a break that you have accounted for
    Close {
        #[arg(value_parser = id)]
        id: String,
        #[arg(long)]
        reason: String,
        /// The version that `breaks list` showed [default: the present one, which a terminal is shown first]
        #[arg(long)]
        version: Option<u64>,
        /// Do not ask before going ahead
        #[arg(long)]
        yes: bool,
    },
}

impl Breaks {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::List { state, source, limit } => {
                let columns = format!(
                    "id version opened_at kind source payout_id detail{}",
                    if state == "closed" { " closed=closed/reason" } else { "" }
                );
                remote
                    .show_list("/v1/breaks", json!({"state": state, "source": source}), limit, &columns, "breaks")
                    .await
            }
            Self::Close { id, reason, version, yes } => {
                let found = remote.get(&format!("/v1/breaks/{id}"), Value::Null).await?;
                if !yes && version.is_none() {
                    confirm::if_attended("close this break", || {
                        screen::fields(&found, "id version kind detail earlier")
                    })?;
                }
                let closing = json!({"reason": reason, "version": version.or(found["version"].as_u64())});
                let closed = remote.post(&format!("/v1/breaks/{id}/close"), closing).await?;
                remote.show_fields(&closed, "id state kind detail closed_by=closed/by/name reason=closed/reason")
            }
        }
    }
}

#[derive(clap::Subcommand)]
pub enum Reports {
    /// List the reports that have been reconciled, newest first
    List {
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Make another person's upload evidence, after seeing what it would post
    Approve {
        #[arg(value_parser = id)]
        id: String,
        #[arg(long)]
        reason: String,
        /// Do not ask before going ahead
        #[arg(long)]
        yes: bool,
    },
    /// Print a report's file, byte for byte
    File {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Print a report's results as CSV
    Results {
        #[arg(value_parser = id)]
        id: String,
    },
}

async fn approve(remote: &Remote, id: &str, reason: &str, yes: bool) -> Exit {
    if !yes {
        let report = remote.get(&format!("/v1/reports/{id}"), Value::Null).await?;
        remote.show(&report, |report| {
            screen::fields(report, "id source name uploaded_by=uploaded_by/name lines period counts");
            say("");
            screen::table(items(&report["would_post"]), POSTINGS);
        })?;
        confirm::ask("approve this report")?;
    }
    let mut approved = remote.post(&format!("/v1/reports/{id}/approve"), json!({"reason": reason})).await?;
    follow(remote, approved["applied_by"].take()).await
}

impl Reports {
    pub async fn run(self, remote: Remote) -> Exit {
        let (id, route, parts) = match self {
            Self::File { id } => (id, "file", "file_parts"),
            Self::Results { id } => (id, "results", "result_parts"),
            Self::Approve { id, reason, yes } => return approve(&remote, &id, &reason, yes).await,
            Self::List { limit } => {
                let columns = "id source name word first_day=period/first last_day=period/last version matched=counts/matched mismatched=counts/mismatched \
                    unknown=counts/unknown_to_us missing=counts/missing_from_report";
                return remote.show_list("/v1/reports", json!({}), limit, columns, "reports").await;
            }
        };
        let report = remote.get(&format!("/v1/reports/{id}"), Value::Null).await?;
        remote.print_parts(&format!("/v1/reports/{id}/{route}"), items(&report[parts]).len()).await
    }
}
