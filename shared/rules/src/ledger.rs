//! An *entry* is one immutable record that holds all of its *legs*, each in a *book*. It balances by construction.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Actor;
use crate::ids::{EntryId, PayoutId, Prefixed};
use crate::money::{Currency, Decimal, at_scale};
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
    pub fn name(&self) -> String {
        format!("{}/{}/{}", self.client, self.account, self.currency.code())
    }
}

/// One posting to one account. It is never changed.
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
    pub fn first_id_at(at: Timestamp) -> EntryId {
        format!("{}_{:012x}", EntryId::PREFIX, at.as_millisecond().max(0)).into()
    }
}
