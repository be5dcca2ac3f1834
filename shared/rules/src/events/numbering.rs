//! Where an account's numbering stands, and how it finds its way back after an outlier or a restart.
//!
//! No one number can be trusted to say where the numbering is, so a step that is wrong can be undone. Going back never
//! changes what has been published; it only decides which later events are late.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

/// A gap up to this wide is taken for events that are missing. A wider one is a *leap*, and may be an outlier's.
const MAX_GAP: u64 = 100;
/// This many late numbers in a row, which no gap explains, show that the numbering goes on from them.
const STRAYS_TO_GO_BACK: usize = 3;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Numbering {
    /// The number that follows the last one passed. `None` until an event has passed.
    next: Option<u64>,
    /// Where the last gap ended. Format 1 did not record it.
    #[serde(default)]
    gap_end: Option<u64>,
    /// What was expected before a leap that nothing has followed yet.
    #[serde(default)]
    before_leap: Option<u64>,
    /// What was expected before the numbering last went back.
    #[serde(default)]
    before_going_back: Option<u64>,
    /// The late numbers that no gap explains, since the last one that was not late.
    #[serde(default)]
    strays: BTreeSet<u64>,
}

fn is_just_below(number: u64, bound: u64) -> bool {
    number < bound && bound - number <= MAX_GAP
}

fn is_leap(from: u64, to: u64) -> bool {
    to.saturating_sub(from) > MAX_GAP
}

impl Numbering {
    pub fn new() -> Self {
        Self { next: None, gap_end: None, before_leap: None, before_going_back: None, strays: BTreeSet::new() }
    }

    pub fn next(&self) -> Option<u64> {
        self.next
    }

    /// Moves to `number`'s part of the numbering, if it shows that the last move was a mistake.
    pub fn reconsider(&mut self, number: u64, first_number: u64, may_go_forward: bool) {
        let Some(next) = self.next else {
            // The very first event can be an outlier too.
            self.before_leap = Some(first_number);
            return;
        };
        self.gap_end.get_or_insert(next);
        if let Some(before) = self.before_leap
            && (before..next).contains(&number)
            && number - before < next - number
            && !is_leap(before, number)
        {
            self.go_back_to(before);
        } else if may_go_forward && self.before_going_back == Some(number) && is_leap(next, number) {
            self.before_going_back = None;
            self.stand_at(number);
        }
    }

    pub fn note_in_time(&mut self) {
        self.strays.clear();
    }

    pub fn note_late(&mut self, number: u64) {
        let is_explained = [self.gap_end, self.before_leap].into_iter().flatten().any(|end| is_just_below(number, end));
        if is_explained {
            return;
        }
        self.strays.insert(number);
        if let Some(highest) = self.strays.last().filter(|_| self.strays.len() >= STRAYS_TO_GO_BACK) {
            self.go_back_to(highest + 1);
        }
    }

    /// Notes that an event has had its turn.
    pub fn pass(&mut self, number: u64) {
        if self.next.is_some_and(|next| number < next) {
            return;
        }
        if self.next != Some(number) {
            self.gap_end = Some(number);
        }
        let leapt_from = self.next.or(self.before_leap).filter(|expected| is_leap(*expected, number));
        // After several outliers, the numbering goes on from before the first.
        self.before_leap = leapt_from.map(|from| self.before_leap.unwrap_or(from));
        self.next = Some(number + 1);
    }

    fn go_back_to(&mut self, number: u64) {
        self.before_going_back = self.next;
        self.stand_at(number);
    }

    fn stand_at(&mut self, number: u64) {
        self.next = Some(number);
        self.gap_end = Some(number);
        self.before_leap = None;
        self.strays.clear();
    }
}
