use anyhow::Context;
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::ledger::Entry;
use shared::platform::host::Host;
use shared::sheet;

use super::args::{Period, id, time};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::client::Posted;
use crate::screen::{self, items, say, text};

const ENTRY: &str = "id kind account amount currency reverses at";
const STATEMENT: &str =
    "at kind change=available_change available=balance/available reserved=balance/reserved currency payout_id entry=id";
#[derive(clap::Subcommand)]
pub enum Action {
    /// Add funds to an account; the first deposit opens it
    Deposit {
        #[arg(value_parser = id)]
        account: String,
        #[arg(allow_negative_numbers = true)]
        amount: String,
        currency: String,
        /// The Idempotency-Key: a deposit with a key that was used before is not made again [default: a new one]
        #[arg(long)]
        key: Option<String>,
    },
    /// Show one account's balances, or every account's
    Balance {
        #[arg(value_parser = id)]
        account: Option<String>,
        #[arg(long, default_value_t = 100)]
        limit: usize,
    },
    /// List an account's entries with its running balance
    Statement {
        #[arg(value_parser = id)]
        account: String,
        #[arg(long)]
        currency: Option<String>,
        #[command(flatten)]
        period: Period,
        #[arg(long)]
        csv: bool,
    },
    /// Total every book. Exits 1 if debits and credits differ
    TrialBalance {
        #[arg(long, value_parser = time)]
        as_of: Option<Timestamp>,
    },
    /// Print every entry as CSV, a leg to a line
    Export(Period),
    /// Undo a deposit with a reversing entry
    Correct {
        #[arg(value_parser = id)]
        account: String,
        #[arg(value_parser = id)]
        entry: String,
        #[arg(long)]
        reason: String,
    },
    /// Recompute every balance, check each payout, and look for altered or removed entries. Exits 1 on a problem
    Verify,
}

/// One row for each leg, with its entry's fields and its amount under `debit` or `credit`.
pub fn legs(entries: &[Value]) -> Vec<Value> {
    let row = |entry: &Value, leg: &Value| {
        let mut row = entry.clone();
        (row["book"], row[text(&leg["side"])]) = (leg["book"].clone(), leg["amount"].clone());
        row
    };
    entries.iter().flat_map(|entry| items(&entry["legs"]).iter().map(move |leg| row(entry, leg))).collect()
}

pub fn show_trial_balance(trial: &Value) {
    screen::table(items(&trial["books"]), "currency book debits credits balance");
    say(format!(
        "{} entries: {}.",
        trial["entries"],
        if trial["balanced"] == true { "balanced" } else { "NOT BALANCED" }
    ));
}

fn show_entry(remote: &Remote, posted: &Posted, what: &str) -> Exit {
    let shown = remote.show_fields(&posted.answer, ENTRY);
    if posted.is_replay {
        let notice =
            format!("Nothing new was posted: this {what} was made earlier, at {}.", text(&posted.answer["at"]));
        if remote.json { screen::note(notice) } else { say(format!("\n{notice}")) }
    }
    shown
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Deposit { account, amount, currency, key } => {
                let key = key.map_or_else(|| Host::system().map(|host| host.random_id()), Ok)?;
                let body = json!({"amount": amount, "currency": currency});
                let posted = remote.post_keyed(&format!("/v1/accounts/{account}/deposits"), body, &key).await;
                let unconfirmed = || format!("the deposit was not confirmed (repeat it with --key {key})");
                show_entry(&remote, &posted.with_context(unconfirmed)?, "deposit")
            }
            Self::Balance { account: Some(account), .. } => {
                let account = remote.get(&format!("/v1/accounts/{account}"), Value::Null).await?;
                remote.show(&account, |account| {
                    screen::table(items(&account["balances"]), "currency available reserved owed")
                })
            }
            Self::Balance { account: None, limit } => {
                remote
                    .show_list(
                        "/v1/accounts",
                        json!({}),
                        limit,
                        "client account currency available reserved owed",
                        "accounts",
                    )
                    .await
            }
            Self::Statement { account, currency, period, csv } => {
                let path = format!("/v1/accounts/{account}/statement");
                let query = json!({"currency": currency, "since": period.since, "until": period.until});
                match csv {
                    true => {
                        remote
                            .export(&path, query, screen::csv_header(STATEMENT), |lines| {
                                Ok(screen::csv_rows(items(&lines), STATEMENT))
                            })
                            .await
                    }
                    false => remote.show_list(&path, query, usize::MAX, STATEMENT, "entries").await,
                }
            }
            Self::TrialBalance { as_of } => {
                let trial = remote.get("/v1/ledger/trial-balance", json!({"as_of": as_of})).await?;
                remote.show(&trial, show_trial_balance).and(verdict(trial["balanced"] == true))
            }
            Self::Export(period) => {
                let rows = |entries| {
                    Ok(sheet::csv(serde_json::from_value::<Vec<Entry>>(entries)?.iter().flat_map(Entry::csv_rows)))
                };
                remote.export("/v1/ledger/entries", json!(period), sheet::csv([Entry::CSV_HEADER]), rows).await
            }
            Self::Correct { account, entry, reason } => {
                let body = json!({"entry": entry, "reason": reason});
                let posted = remote.post_keyed(&format!("/v1/accounts/{account}/corrections"), body, &entry).await?;
                show_entry(&remote, &posted, "correction")
            }
            Self::Verify => {
                let found = remote.gather(Method::GET, "/v1/ledger/verify", json!({})).await?;
                let problems = items(&found["problems"]);
                remote.show(&found, |found| {
                    problems.iter().for_each(|problem| say(format!("PROBLEM: {}", text(problem))));
                    items(&found["skipped"])
                        .iter()
                        .for_each(|what| say(format!("Too busy to compare just now: {}", text(what))));
                    let counts = format!(
                        "{} accounts, {} payouts and {} entries",
                        found["accounts"], found["payouts"], found["entries"]
                    );
                    say(format!("Checked {counts}: {} problems.", problems.len()));
                })?;
                verdict(problems.is_empty())
            }
        }
    }
}
