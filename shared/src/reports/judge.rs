//! What one line says about one payout, and whether a payout should have had a line.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::breaks::Kind;
use super::read::{Line, Meaning};
use crate::money::Money;
use crate::payouts::observation::{Seen, Status, Tags};
use crate::payouts::{ClosedBy, Funds, Payout, State};
use crate::text::label;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    pub field: String,
    pub ours: String,
    pub theirs: String,
}

/// `repeated` is a line that pays what an earlier line of its file has paid.
pub fn differences(line: &Line, repeated: bool, payout: &Payout) -> Vec<Difference> {
    let (terms, mut found) = (&payout.terms, Vec::new());
    let mut differ =
        |field: &str, ours: String, theirs: String| found.push(Difference { field: field.into(), ours, theirs });
    if line.amount != terms.money.amount {
        differ("amount", terms.money.amount.to_string(), line.amount.to_string());
    }
    if line.currency != terms.money.currency {
        differ("currency", terms.money.currency.code().into(), line.currency.code().into());
    }
    if let Some((ours, theirs)) =
        payout.provider_payout_id.clone().zip(line.provider_payout_id.clone()).filter(|(a, b)| a != b)
    {
        differ("provider_payout_id", ours, theirs);
    }
    if let Some(theirs) = line.reference.clone().filter(|theirs| ![&terms.reference, &payout.id].contains(&theirs)) {
        differ("reference", terms.reference.clone(), theirs);
    }
    // A payout that the provider failed may well have been paid first, so an older report does not contradict it.
    let was_never_paid =
        payout.funds == Funds::Released && payout.closed.is_some_and(|closed| closed.by != ClosedBy::Provider);
    if payout.submission.is_none() {
        differ("status", "never sent".into(), line.status.clone());
    } else if line.meaning == Meaning::Unclear || (line.meaning == Meaning::Paid && was_never_paid) {
        let ours = payout.review.as_ref().map_or(payout.state, |review| review.state_before);
        differ("status", label(&ours), line.status.clone());
    }
    if repeated {
        differ("count", "one payment".into(), "more than one".into());
    }
    found
}

/// The line as evidence. What the transition function cannot see for itself is put to it as a concern.
pub fn as_seen(line: &Line, differences: &[Difference]) -> Seen {
    let unseen = |difference: &&Difference| {
        ["reference", "count"].contains(&difference.field.as_str()) || difference.ours == "never sent"
    };
    let concern = differences
        .iter()
        .find(unseen)
        .map(|it| format!("a report has {} as the {}, where we have {}", it.theirs, it.field, it.ours));
    Seen {
        provider_payout_id: line.provider_payout_id.clone().filter(|id| crate::text::check_name("id", id).is_ok()),
        status: match line.meaning {
            Meaning::Started => Status::Open,
            Meaning::Paid => Status::Paid,
            Meaning::Failed | Meaning::Returned => Status::Failed,
            Meaning::Unclear | Meaning::NotAPayout => Status::Unknown,
        },
        provider_status: if line.status.is_empty() { label(&line.meaning) } else { line.status.clone() },
        money: Money { amount: line.amount, currency: line.currency },
        beneficiary: [].into(),
        destination: None,
        rail: None,
        live: None,
        fee: line.fee,
        failure_reason: None,
        concern,
        tags: Tags::default(),
    }
}

/// The time that reports cover, from `start` up to `end`.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Covered {
    pub start: Timestamp,
    pub end: Timestamp,
    /// A bank's statement has a payout when it is booked, and a provider's report when it is made.
    pub by_booking: bool,
}

impl Covered {
    pub fn holds(&self, at: Timestamp) -> bool {
        self.start <= at && at < self.end
    }

    /// What it means that `payout` has no line. Within `edge` of either end, the next or last report may have it.
    pub fn absence_of(&self, payout: &Payout, edge: Duration) -> Option<Kind> {
        // A payout that we did not send has no time of sending that we know.
        let sent_at = payout.submission.as_ref().filter(|sent| sent.attempts > 0)?.last_at;
        if !self.holds(sent_at) || !should_be_reported(payout) || payout.reported_at.is_some_and(|at| !self.holds(at)) {
            return None;
        }
        let booked_at = payout.closed.map_or(self.end, |closed| closed.at);
        let latest = if self.by_booking { booked_at } else { sent_at };
        Some(if sent_at < self.start + edge || latest + edge >= self.end {
            Kind::Timing
        } else {
            Kind::MissingFromReport
        })
    }
}

/// Money that never left need not be in any report.
pub fn should_be_reported(payout: &Payout) -> bool {
    payout.funds != Funds::Released || payout.state == State::Reversed
}
