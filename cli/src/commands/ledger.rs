use http::Method;
use jiff::Timestamp;
use serde_json::json;
use shared::engine::ledger::accounts::{Balance, StatementLine};
use shared::engine::ledger::manual::Deposited;
use shared::engine::ledger::totals::{BookLine, TrialBalance};
use shared::formats::sheet;
use shared::platform::host::Host;
use shared::rules::ledger::Entry;
use shared::rules::money::Decimal;
use shared::web::api::models::{AccountBalances, CurrencyBalance, Verified};

use super::answer::Answer;
use super::args::{Period, id, time};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::client::{Posted, Refusal};
use crate::screen::{self, Columns, say, text, text_if_set};

const ACCOUNTS: &Columns<Balance> = &[
    ("client", |balance| text(&balance.account.client)),
    ("account", |balance| text(&balance.account.account)),
    ("currency", |balance| text(&balance.account.currency)),
    ("available", |balance| text(&balance.sums.available)),
    ("reserved", |balance| text(&balance.sums.reserved)),
    ("owed", |balance| text_if_set(&balance.sums.owed)),
];

const CURRENCIES: &Columns<CurrencyBalance> = &[
    ("currency", |balance| text(&balance.currency)),
    ("available", |balance| text(&balance.sums.available)),
    ("reserved", |balance| text(&balance.sums.reserved)),
    ("owed", |balance| text_if_set(&balance.sums.owed)),
];

const STATEMENT: &Columns<StatementLine> = &[
    ("at", |line| text(&line.entry.at)),
    ("kind", |line| text(&line.entry.movement.kind)),
    ("change", |line| text(&line.available_change)),
    ("available", |line| text(&line.balance.available)),
    ("reserved", |line| text(&line.balance.reserved)),
    ("currency", |line| text(&line.entry.account.currency)),
    ("payout_id", |line| text(&line.entry.payout_id)),
    ("entry", |line| text(&line.entry.id)),
];

const BOOKS: &Columns<BookLine> = &[
    ("currency", |line| text(&line.currency)),
    ("book", |line| text(&line.book)),
    ("debits", |line| text(&line.sides.debits)),
    ("credits", |line| text(&line.sides.credits)),
    ("balance", |line| text(&line.balance)),
];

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

pub fn show_trial_balance(trial: &TrialBalance) {
    screen::table(&trial.books, BOOKS);
    say(format!("{} entries: {}.", trial.entries, if trial.balanced { "balanced" } else { "NOT BALANCED" }));
}

/// Only a deposit's answer states an `amount`.
fn show_entry(entry: &Entry, amount: Option<Decimal>) {
    screen::fields([
        ("id", text(&entry.id)),
        ("kind", text(&entry.movement.kind)),
        ("account", text(&entry.account.account)),
        ("amount", text(&amount)),
        ("currency", text(&entry.account.currency)),
        ("reverses", text(&entry.reverses)),
        ("at", text(&entry.at)),
    ]);
}

/// Unless the API refused it outright, the deposit may have been made.
fn unconfirmed(error: anyhow::Error, key: &str) -> anyhow::Error {
    if Refusal::code_of(&error).is_some_and(|code| code.status().is_client_error()) {
        return error;
    }
    error.context(format!("the deposit was not confirmed (repeat it with --key {key})"))
}

fn say_nothing_was_posted(remote: &Remote, what: &str, earlier: &Entry) {
    let notice = format!("Nothing new was posted: this {what} was made earlier, at {}.", earlier.at);
    if remote.json { screen::note(notice) } else { say(format!("\n{notice}")) }
}

fn show_verified(Verified { findings, .. }: &Verified) {
    for problem in &findings.problems {
        say(format!("PROBLEM: {}", text(problem)));
    }
    for what in &findings.skipped {
        say(format!("Too busy to compare just now: {}", text(what)));
    }
    let counts =
        format!("{} accounts, {} payouts and {} entries", findings.accounts, findings.payouts, findings.entries);
    say(format!("Checked {counts}: {} problems.", findings.problems.len()));
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Deposit { account, amount, currency, key } => {
                let key = key.map_or_else(|| Host::system().map(|host| host.random_id()), Ok)?;
                let body = json!({"amount": amount, "currency": currency});
                let posted = remote.post_keyed(&format!("/v1/accounts/{account}/deposits"), body, &key).await;
                let Posted::<Answer<Deposited>> { answer, is_replay } =
                    posted.map_err(|error| unconfirmed(error, &key))?;
                remote.show(&answer, |deposited| show_entry(&deposited.entry, Some(deposited.amount)))?;
                if is_replay {
                    say_nothing_was_posted(&remote, "deposit", &answer.entry);
                }
                verdict(true)
            }
            Self::Balance { account: Some(account), .. } => {
                let account = remote.get(&format!("/v1/accounts/{account}")).await?;
                remote.show(&account, |account: &AccountBalances| screen::table(&account.balances, CURRENCIES))
            }
            Self::Balance { account: None, limit } => {
                remote.show_list("/v1/accounts", json!({}), limit, ACCOUNTS, "accounts").await
            }
            Self::Statement { account, currency, period, csv } => {
                let path = format!("/v1/accounts/{account}/statement");
                let query = json!({"currency": currency, "since": period.since, "until": period.until});
                match csv {
                    true => remote.export_columns(&path, query, STATEMENT).await,
                    false => remote.show_list(&path, query, usize::MAX, STATEMENT, "entries").await,
                }
            }
            Self::TrialBalance { as_of } => {
                let trial = remote.get_with("/v1/ledger/trial-balance", json!({"as_of": as_of})).await?;
                remote.show(&trial, show_trial_balance).and(verdict(trial.balanced))
            }
            Self::Export(period) => {
                let rows = |entries: &[Entry]| sheet::csv(entries.iter().flat_map(Entry::csv_rows));
                remote.export("/v1/ledger/entries", json!(period), sheet::csv([Entry::CSV_HEADER]), rows).await
            }
            Self::Correct { account, entry, reason } => {
                let body = json!({"entry": entry, "reason": reason});
                let Posted { answer, is_replay } =
                    remote.post_keyed(&format!("/v1/accounts/{account}/corrections"), body, &entry).await?;
                remote.show(&answer, |correction| show_entry(correction, None))?;
                if is_replay {
                    say_nothing_was_posted(&remote, "correction", &answer);
                }
                verdict(true)
            }
            Self::Verify => {
                let verified = remote.gather(Method::GET, "/v1/ledger/verify", json!({})).await?;
                remote.show(&verified, show_verified).and(verdict(verified.findings.problems.is_empty()))
            }
        }
    }
}
