//! Checks the ledger against itself, a step at a time, while it is in use.
//!
//! Balances are recomputed from their entries, payouts are checked against theirs, and each hour's entries are
//! compared with the seal that the roll-up made from their staged copies.

pub mod schedule;

use std::collections::BTreeSet;

use jiff::{SignedDuration, Timestamp};
use platform::store::{Item, PageRequest, Range, Store};
use rules::Result;
use rules::error::OrTransient;
use rules::ledger::{Account, Book, Entry};
use rules::money::{Decimal, is_finer_than};
use rules::payouts::{ClosedBy, Funds, Payout};
use rules::scope::Scope;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::accounts::{self, Progress, Sums};
use crate::ledger::all_entries;
use crate::ledger::keys::balance_key;
use crate::ledger::totals::{self, HOUR, Seal, Totals, period_key, staged_key};
use crate::payouts::keys::entry_keys;
use crate::payouts::query;
use crate::stack::Stack;

/// No write is in flight for longer than this, so older entries can be summed once and for all.
const IN_FLIGHT: SignedDuration = SignedDuration::from_secs(120);
const MAX_TRIES: u32 = 5;

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Findings {
    pub accounts: u64,
    pub payouts: u64,
    pub entries: u64,
    pub problems: Vec<String>,
    /// What changed too fast to be compared. The next pass tries it again.
    pub skipped: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Position {
    /// The account after `page`.
    Account {
        page: Option<String>,
        progress: Progress,
    },
    Payouts {
        page: Option<String>,
    },
    Hour(HourCheck),
}

impl Default for Position {
    fn default() -> Self {
        Self::Account { page: None, progress: Progress::default() }
    }
}

impl Position {
    fn hour_after(after: &str, tries: u32) -> Self {
        Self::Hour(HourCheck { after: after.into(), page: None, expected: None, found: Seal::default(), tries })
    }
}

/// Goes on from `position` for about `budget`. Returns where to go on from, or `None` at the end.
pub async fn run(
    stack: &Stack,
    mut position: Position,
    budget: SignedDuration,
    findings: &mut Findings,
) -> Result<Option<Position>> {
    let deadline = stack.host.now() + budget;
    loop {
        let next = match position {
            Position::Account { page, progress } => Some(check_account(stack, page, progress, findings).await?),
            Position::Payouts { page } => Some(check_payouts(stack, page, findings).await?),
            Position::Hour(check) => check_hour(stack, check, findings).await?,
        };
        match next {
            Some(next) if stack.host.now() < deadline => position = next,
            next => return Ok(next),
        }
    }
}

async fn check_account(
    stack: &Stack,
    page: Option<String>,
    mut progress: Progress,
    findings: &mut Findings,
) -> Result<Position> {
    let store = &stack.store;
    let listed = store
        .list_docs::<Account>(&accounts::listing(Scope::Everyone), &PageRequest { limit: 1, cursor: page.clone() })
        .await?;
    if let Some(account) = listed.data.first() {
        if !progress.skip(store, account, Some(stack.host.now() - IN_FLIGHT)).await? {
            return Ok(Position::Account { page, progress });
        }
        match compare_balance(store, account, &progress).await? {
            Some((stored, summed)) if stored != summed => findings.problems.push(format!(
                "account {} has {} available and {} reserved after {} entries, but its {} entries make {} and {}",
                account.name(),
                stored.available,
                stored.reserved,
                stored.entries,
                summed.entries,
                summed.available,
                summed.reserved
            )),
            Some(_) => findings.accounts += 1,
            None => findings.skipped.push(format!("account {}", account.name())),
        }
    }
    Ok(match listed.next_cursor {
        None => Position::Payouts { page: None },
        page => Position::Account { page, progress: Progress::default() },
    })
}

/// The stored balance and the sum of the entries, at one moment.
async fn compare_balance(store: &Store, account: &Account, settled: &Progress) -> Result<Option<(Sums, Sums)>> {
    let stored = || accounts::sums(store, account);
    for _ in 0..MAX_TRIES {
        let (before, mut progress) = (stored().await?, settled.clone());
        while !progress.skip(store, account, None).await? {}
        if progress.sums == before || stored().await? == before {
            return Ok(Some((before, progress.sums)));
        }
    }
    Ok(None)
}

async fn check_payouts(stack: &Stack, page: Option<String>, findings: &mut Findings) -> Result<Position> {
    let listing = query::listing(Scope::Everyone, None).oldest_first();
    let payouts = stack.store.list_docs::<Payout>(&listing, &PageRequest::full(page)).await?;
    let keys: Vec<_> = payouts.data.iter().flat_map(entry_keys).collect();
    let entries = stack.store.get_many(&keys).await?.iter().map(Item::doc).collect::<Result<Vec<Entry>>>()?;
    for payout in &payouts.data {
        let own: Vec<_> = entries.iter().filter(|entry| entry.payout_id.as_ref() == Some(&payout.id)).collect();
        let change = |book| own.iter().map(|entry| entry.movement.change(book)).sum::<Decimal>();
        let amount = payout.terms.money.amount;
        let (reserved, cleared) = match payout.funds {
            Funds::Reserved => (amount, Decimal::ZERO),
            Funds::Settled => (Decimal::ZERO, amount + payout.fee_posted),
            Funds::Released => (Decimal::ZERO, Decimal::ZERO),
        };
        if own.len() != payout.entries.len()
            || (change(Book::Reserved), change(Book::ProviderClearing)) != (reserved, cleared)
        {
            findings
                .problems
                .push(format!("the entries of payout {} do not add up to its amount and funds", payout.id));
        }
        if is_finer_than(payout.fee_posted, payout.terms.money.currency) {
            findings.problems.push(format!(
                "payout {} has a fee of {}, which is finer than its currency; resolve it with the right fee",
                payout.id, payout.fee_posted
            ));
        }
        if payout.funds == Funds::Settled && payout.is_closed_by(ClosedBy::Provider) && payout.was_only_refused() {
            findings.problems.push(format!(
                "payout {} is settled, but the provider took no attempt to send it; if it was not paid, resolve it as failed",
                payout.id
            ));
        }
        findings.payouts += 1;
    }
    if payouts.next_cursor.is_some() {
        return Ok(Position::Payouts { page: payouts.next_cursor });
    }
    // Seals cover only what has been rolled up.
    totals::roll_up(&stack.store, &stack.host).await?;
    if !totals::trial_balance(stack, None).await?.balanced {
        findings.problems.push("the trial balance's debits and credits differ".into());
    }
    Ok(Position::hour_after("", 0))
}

/// How far the check of the first hour after `after` has come.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct HourCheck {
    after: String,
    page: Option<String>,
    expected: Option<Seal>,
    found: Seal,
    tries: u32,
}

async fn check_hour(stack: &Stack, check: HourCheck, findings: &mut Findings) -> Result<Option<Position>> {
    let (store, HourCheck { after, page, expected, mut found, tries }) = (&stack.store, check);
    let next = Range::prefixed(period_key(&" ".repeat(HOUR)).pk, "").after(&after).limit(1);
    let Some(period) = store.range(next).await?.pop() else { return Ok(None) };
    let (hour, expected) = (period.key().sk, expected.map_or_else(|| period.doc().map(|it: Totals| it.seal), Ok)?);
    let start: Timestamp = format!("{hour}:00:00Z").parse().or_transient("reading a period's name")?;
    let listing = all_entries().during(Some(start), Some(start + SignedDuration::from_hours(1)));
    let items = store.list(&listing, &PageRequest::full(page)).await?;
    let entries = items.data.iter().map(Item::doc).collect::<Result<Vec<Entry>>>()?;
    let staged = store.get_many(&entries.iter().map(|entry| staged_key(&entry.id)).collect::<Vec<_>>()).await?;
    for (item, entry) in items.data.iter().zip(&entries) {
        if !staged.iter().any(|copy| copy.key().sk == entry.id.as_str()) {
            found.add(item);
        }
    }
    if tries == 0 {
        check_entries(store, &entries, findings).await?;
    }
    if items.next_cursor.is_some() {
        return Ok(Some(Position::Hour(HourCheck {
            after,
            page: items.next_cursor,
            expected: Some(expected),
            found,
            tries,
        })));
    }
    if found != expected {
        // A roll-up in between, or an index that lags, looks the same at first.
        if tries < MAX_TRIES - 1 {
            stack.host.back_off(tries + 4).await;
            return Ok(Some(Position::hour_after(&after, tries + 1)));
        }
        match store.get_doc::<Totals>(&period.key()).await?.is_some_and(|now| now.seal == expected) {
            true => findings.problems.push(format!(
                "an entry of the hour from {start} was altered, added or removed: {} were posted and {} are there",
                expected.entries, found.entries
            )),
            false => findings.skipped.push(format!("the hour from {start}")),
        }
    }
    Ok(Some(Position::hour_after(&hour, 0)))
}

async fn check_entries(store: &Store, entries: &[Entry], findings: &mut Findings) -> Result<()> {
    let mut accounts: BTreeSet<_> = entries.iter().map(|entry| balance_key(&entry.account)).collect();
    for balance in store.get_many(&Vec::from_iter(accounts.iter().cloned())).await? {
        accounts.remove(&balance.key());
    }
    for entry in entries {
        if !entry.movement.is_balanced() {
            findings.problems.push(format!("entry {} does not balance", entry.id));
        }
        if accounts.remove(&balance_key(&entry.account)) {
            findings.problems.push(format!("account {} has entries but no balance", entry.account.name()));
        }
    }
    findings.entries += entries.len() as u64;
    Ok(())
}
