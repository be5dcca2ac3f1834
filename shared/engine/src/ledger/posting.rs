//! The writes that post entries.

use jiff::Timestamp;
use platform::store::{Condition, Index, Item, Write, shard};
use rules::ledger::{Account, Book, Entry, EntryKind};
use rules::money::Decimal;

use super::keys::{balance_key, entry_key};
use super::totals;

/// The writes that post `entries` to `account`. They join the transaction that has the cause.
pub fn post(account: &Account, entries: &[Entry]) -> Vec<Write> {
    let (available, owed) = (change(entries, Book::Available), -change(entries, Book::Receivable));
    // A new payout may spend only what is left once debts are counted, whether or not they have been repaid yet.
    let is_new_payout = owed.is_zero() && entries.iter().any(|entry| entry.movement.kind == EntryKind::Reserve);
    let guarded = if is_new_payout { "spendable" } else { "available" };
    let covered = if available < Decimal::ZERO { Condition::AtLeast(guarded, -available) } else { Condition::Always };
    post_if(account, entries, covered)
}

fn change(entries: &[Entry], book: Book) -> Decimal {
    entries.iter().map(|entry| entry.movement.change(book)).sum()
}

/// The same, with the caller's own condition on the account's balance.
pub(super) fn post_if(account: &Account, entries: &[Entry], on_balance: Condition) -> Vec<Write> {
    if entries.is_empty() {
        return Vec::new();
    }
    let (available, owed) = (change(entries, Book::Available), -change(entries, Book::Receivable));
    let balance = Item::new(&balance_key(account), account)
        .listed(Index::All, "accounts".into(), Timestamp::UNIX_EPOCH, &account.name())
        .listed(Index::Client, format!("accounts#{}", account.client), Timestamp::UNIX_EPOCH, &account.name());
    let amounts = vec![
        ("available", available),
        ("reserved", change(entries, Book::Reserved)),
        ("owed", owed),
        ("spendable", available - owed),
        ("entries", entries.len().into()),
    ];
    let mut writes = vec![Write::Add(balance, amounts, on_balance)];
    for entry in entries {
        let item = Item::new(&entry_key(account, &entry.id), entry).listed(
            Index::All,
            shard("entries", &entry.id),
            entry.at,
            &entry.id,
        );
        writes.extend([Write::Put(item, Condition::Absent), totals::stage(entry)]);
    }
    writes
}
