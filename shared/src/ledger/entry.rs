//! Entries, and the writes that post them.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::totals;
use crate::ids::{EntryId, PayoutId, Prefixed};
use crate::keys::Actor;
use crate::money::{Currency, Decimal, at_scale};
use crate::store::{Condition, Index, Item, Key, Listing, Write, shard, shards};
use crate::text::{digest, label};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Book {
    Funding,
    Available,
    Reserved,
    ProviderClearing,
    Fees,
    /// What a customer owes because money left that their balance could not cover.
    Receivable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Side {
    Debit,
    Credit,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Leg {
    pub book: Book,
    pub side: Side,
    pub amount: Decimal,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EntryKind {
    Deposit,
    Reserve,
    Settle,
    Release,
    Reverse,
    Fee,
    FeeRefund,
    PaidAfterRelease,
    Correction,
    /// Pays a debt in `receivable` from what is available.
    Repayment,
}

/// What an entry does. It is built from transfers, so it always balances.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Movement {
    pub kind: EntryKind,
    pub legs: Vec<Leg>,
}

impl Movement {
    /// Each transfer is a debit, a credit and an amount. Those of zero are left out.
    pub fn new(kind: EntryKind, transfers: &[(Book, Book, Decimal)]) -> Self {
        let mut legs = Vec::<Leg>::new();
        for &(debit, credit, amount) in transfers.iter().filter(|(_, _, amount)| !amount.is_zero()) {
            for (book, side) in [(debit, Side::Debit), (credit, Side::Credit)] {
                match legs.iter_mut().find(|leg| (leg.book, leg.side) == (book, side)) {
                    Some(leg) => leg.amount += amount,
                    None => legs.push(Leg { book, side, amount }),
                }
            }
        }
        Self { kind, legs }
    }

    pub fn opposite(&self, kind: EntryKind) -> Self {
        let flip = |leg: &Leg| Leg { side: if leg.side == Side::Debit { Side::Credit } else { Side::Debit }, ..*leg };
        Self { kind, legs: self.legs.iter().map(flip).collect() }
    }

    /// Credits less debits in one book.
    pub fn change(&self, book: Book) -> Decimal {
        self.legs.iter().filter(|leg| leg.book == book).map(Leg::signed).sum()
    }

    pub fn is_balanced(&self) -> bool {
        self.legs.iter().map(Leg::signed).sum::<Decimal>().is_zero()
    }
}

impl Leg {
    fn signed(&self) -> Decimal {
        if self.side == Side::Credit { self.amount } else { -self.amount }
    }
}

/// One currency of one customer account.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Account {
    pub client: String,
    pub account: String,
    #[schemars(with = "String")]
    pub currency: Currency,
}

impl Account {
    pub(super) fn partition_of(client: &str, account: &str) -> String {
        format!("account#{client}#{account}")
    }

    pub(super) fn partition(&self) -> String {
        Self::partition_of(&self.client, &self.account)
    }

    pub fn balance_key(&self) -> Key {
        Key::new(self.partition(), format!("balance#{}", self.currency.code()))
    }

    pub fn entry_key(&self, id: &EntryId) -> Key {
        Key::new(self.partition(), format!("entry#{}#{id}", self.currency.code()))
    }

    pub(super) fn name(&self) -> String {
        format!("{}/{}/{}", self.client, self.account, self.currency.code())
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Entry {
    /// Ids sort by time.
    pub id: EntryId,
    pub at: Timestamp,
    #[serde(flatten)]
    pub account: Account,
    #[serde(flatten)]
    pub movement: Movement,
    pub payout_id: Option<PayoutId>,
    /// The entry that this one corrects.
    pub reverses: Option<EntryId>,
    pub reason: Option<String>,
    pub actor: Option<Actor>,
}

impl Entry {
    /// `origin` names the cause and `step` orders the entries of one cause, so that no two ids are alike.
    pub fn new(account: &Account, mut movement: Movement, at: Timestamp, origin: &str, step: u64) -> Self {
        movement.legs.iter_mut().for_each(|leg| leg.amount = at_scale(leg.amount, account.currency));
        Self {
            id: format!("{}{}{step:06x}", Self::first_id_at(at), &digest(&[origin])[..16]).into(),
            at,
            account: account.clone(),
            movement,
            payout_id: None,
            reverses: None,
            reason: None,
            actor: None,
        }
    }

    pub const CSV_HEADER: [&str; 13] = [
        "at",
        "entry",
        "kind",
        "client",
        "account",
        "currency",
        "book",
        "debit",
        "credit",
        "payout_id",
        "reverses",
        "actor",
        "reason",
    ];

    /// One row for each leg.
    pub fn csv_rows(&self) -> impl Iterator<Item = [String; 13]> {
        self.movement.legs.iter().map(|leg| {
            let amount_if = |side| if leg.side == side { leg.amount.to_string() } else { String::new() };
            [
                self.at.to_string(),
                self.id.to_string(),
                label(&self.movement.kind),
                self.account.client.clone(),
                self.account.account.clone(),
                self.account.currency.code().into(),
                label(&leg.book),
                amount_if(Side::Debit),
                amount_if(Side::Credit),
                self.payout_id.as_deref().unwrap_or_default().into(),
                self.reverses.as_deref().unwrap_or_default().into(),
                self.actor.as_ref().map(|actor| actor.name.clone()).unwrap_or_default(),
                self.reason.clone().unwrap_or_default(),
            ]
        })
    }

    /// Sorts before the id of every entry made at or after `at`.
    pub(super) fn first_id_at(at: Timestamp) -> EntryId {
        format!("{}_{:012x}", EntryId::PREFIX, at.as_millisecond().max(0)).into()
    }
}

pub fn all_entries() -> Listing {
    Listing::new(Index::All, shards("entries")).oldest_first()
}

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
    let balance = Item::new(&account.balance_key(), account)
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
        let item = Item::new(&account.entry_key(&entry.id), entry).listed(
            Index::All,
            shard("entries", &entry.id),
            entry.at,
            &entry.id,
        );
        writes.extend([Write::Put(item, Condition::Absent), totals::stage(entry)]);
    }
    writes
}
