//! The rules of ordering, for one account.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::decision::Decision;
use super::numbering::Numbering;
use crate::ids::SourceHash;

/// An event that has not been published yet. Places sort by sequence number.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub number: u64,
    pub source_hash: SourceHash,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Cursor {
    pub source: String,
    pub account: String,
    pub version: u64,
    #[serde(flatten)]
    numbering: Numbering,
    /// Events whose turn is fixed, in the order in which they must be published.
    pub ready: Vec<Place>,
    pub lowest_held: Option<Place>,
    /// Each pair says: by this time, everything held up to this number must pass. Both rise along the list.
    deadlines: Vec<(Timestamp, u64)>,
}

impl Cursor {
    pub fn new(source: &str, account: &str) -> Self {
        Self {
            source: source.into(),
            account: account.into(),
            version: 0,
            numbering: Numbering::new(),
            ready: Vec::new(),
            lowest_held: None,
            deadlines: Vec::new(),
        }
    }

    /// An account's first event passes only if nothing can come before it; otherwise it waits out one window.
    pub fn admit(&mut self, place: Place, first_number: u64, deadline: Timestamp) -> Decision {
        let is_lowest = self.lowest_held.as_ref().is_none_or(|held| place < *held);
        self.numbering.reconsider(place.number, first_number, is_lowest);
        let decision = match self.numbering.next() {
            Some(next) if place.number < next => Decision::Late,
            Some(next) if place.number == next => Decision::New,
            None if place.number <= first_number && is_lowest => Decision::New,
            _ => Decision::Held,
        };
        if decision == Decision::Late {
            self.numbering.note_late(place.number);
        } else {
            self.numbering.note_in_time();
        }
        if decision == Decision::Held {
            self.hold(place, deadline);
        } else {
            self.pass(place);
        }
        decision
    }

    fn hold(&mut self, place: Place, deadline: Timestamp) {
        // Whole seconds keep this list no longer than the window.
        let deadline = Timestamp::from_second(deadline.as_second() + 1).unwrap_or(deadline);
        match self.deadlines.last_mut() {
            Some((_, through)) if place.number <= *through => {}
            Some((at, through)) if deadline <= *at => *through = place.number,
            _ => self.deadlines.push((deadline, place.number)),
        }
        self.lowest_held = self.lowest_held.take().into_iter().chain([place]).min();
    }

    fn pass(&mut self, place: Place) {
        self.numbering.pass(place.number);
        self.ready.push(place);
    }

    /// Why the lowest held event may pass now, if it may.
    pub fn release_reason(&self, now: Timestamp) -> Option<Decision> {
        let number = self.lowest_held.as_ref()?.number;
        if self.numbering.next().is_some_and(|next| number <= next) {
            return Some(Decision::Released);
        }
        self.deadline().filter(|deadline| *deadline <= now).map(|_| Decision::OutOfOrderFlushed)
    }

    /// Passes the lowest held event. `following` is the one held above it.
    pub fn release(&mut self, following: Option<Place>) {
        if let Some(place) = std::mem::replace(&mut self.lowest_held, following) {
            self.pass(place);
        }
        let lowest = self.lowest_held.as_ref().map(|place| place.number);
        self.deadlines.retain(|(_, through)| lowest.is_some_and(|lowest| lowest <= *through));
    }

    /// When the oldest held event has waited its window.
    pub fn deadline(&self) -> Option<Timestamp> {
        self.deadlines.first().map(|(at, _)| *at)
    }

    pub fn last_deadline(&self) -> Option<Timestamp> {
        self.deadlines.last().map(|(at, _)| *at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use Decision::*;

    fn at(second: i64) -> Timestamp {
        Timestamp::constant(second, 0)
    }

    fn place(number: u64) -> Place {
        Place { number, source_hash: SourceHash::default() }
    }

    #[test]
    fn each_held_event_waits_no_longer_than_its_own_window() {
        let mut cursor = Cursor::new("feed", "A");
        let admitted = [(1, 30), (5, 30), (9, 50), (3, 55)].map(|(number, by)| cursor.admit(place(number), 1, at(by)));
        assert_eq!(admitted, [New, Held, Held, Held]);
        assert_eq!(cursor.release_reason(at(30)), None);
        for following in [5, 9] {
            assert_eq!(cursor.release_reason(at(31)), Some(OutOfOrderFlushed));
            cursor.release(Some(place(following)));
        }
        assert_eq!((cursor.release_reason(at(31)), cursor.deadline()), (None, Some(at(51))));
        assert_eq!([2, 6, 7, 8].map(|number| cursor.admit(place(number), 1, at(70))), [Late, New, New, New]);
        assert_eq!(cursor.release_reason(at(40)), Some(Released));
        cursor.release(None);
        assert_eq!(cursor.ready, [1, 3, 5, 2, 6, 7, 8, 9].map(place));
        assert_eq!(cursor.deadline(), None);
    }
}
