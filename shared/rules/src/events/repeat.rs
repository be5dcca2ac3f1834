//! What a delivery is when it meets an earlier event's claim on its identity.

/// How the delivery compares with the claim.
#[derive(Debug, Clone, Copy)]
pub struct Comparison {
    /// The claim was made by this very request, which our own queue has repeated.
    pub is_same_request: bool,
    /// Both have the same signed content.
    pub agrees: bool,
    /// We made the identity up from the event's fields, so different events can share it.
    pub is_identity_composed: bool,
    /// The claim is older than the source's `dedup_ttl`.
    pub has_lapsed: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Repeat {
    /// Its hand-off may never have finished, so that is done again.
    Redelivery,
    Duplicate,
    /// The provider has given one id to two things, and a person must say which counts.
    Conflict,
    /// It is applied under a key of its own.
    AnotherEvent,
}

impl Comparison {
    pub fn repeat(self) -> Repeat {
        if self.is_same_request {
            Repeat::Redelivery
        } else if self.agrees {
            Repeat::Duplicate
        } else if self.is_identity_composed {
            Repeat::AnotherEvent
        } else {
            Repeat::Conflict
        }
    }

    /// Whether the delivery takes the claim over, as a new event. Another event's claim stands even when it has lapsed:
    /// its id has been handed on, and must not be used again.
    pub fn replaces_the_claim(self) -> bool {
        self.has_lapsed && self.repeat() != Repeat::AnotherEvent
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn other_content_is_never_a_duplicate_and_never_takes_another_events_id() {
        let first =
            Comparison { is_same_request: false, agrees: false, is_identity_composed: false, has_lapsed: false };
        for (comparison, repeat, replaces) in [
            (first, Repeat::Conflict, false),
            (Comparison { agrees: true, ..first }, Repeat::Duplicate, false),
            (Comparison { agrees: true, is_same_request: true, ..first }, Repeat::Redelivery, false),
            (Comparison { agrees: true, has_lapsed: true, ..first }, Repeat::Duplicate, true),
            (Comparison { is_identity_composed: true, has_lapsed: true, ..first }, Repeat::AnotherEvent, false),
        ] {
            assert_eq!((comparison.repeat(), comparison.replaces_the_claim()), (repeat, replaces), "{comparison:?}");
        }
    }
}
