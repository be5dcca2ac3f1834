//! Whether a payout that is due may be called about, and whether it may be sent.

use std::time::Duration;

use jiff::Timestamp;

use super::call::Timing;
use super::payout::{Payout, State};
use super::transition::{NextCall, next_call};

/// What stands over all of one source's payouts.
#[derive(Debug, Clone, Copy)]
pub struct Gate {
    pub is_paused: bool,
    /// Until when the provider has asked for no calls.
    pub held_until: Option<Timestamp>,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Wait {
    ForResume,
    ForProvider(Duration),
}

impl Gate {
    /// Why no call may be made now. A pause holds back only what was never sent: the rest are still asked about.
    pub fn wait(self, payout: &Payout, now: Timestamp) -> Option<Wait> {
        if self.is_paused && payout.state == State::Created {
            return Some(Wait::ForResume);
        }
        self.held_until?.duration_since(now).try_into().ok().map(Wait::ForProvider)
    }

    /// The call to make with a key that is live or not, where it tells. A send that is not allowed becomes a search.
    pub fn call(self, payout: &Payout, key_is_live: Option<bool>, now: Timestamp, timing: Timing) -> NextCall {
        match next_call(payout, now, timing) {
            NextCall::Send if self.is_paused || is_in_doubt_in_another_mode(payout, key_is_live) => NextCall::Search,
            call => call,
        }
    }
}

/// Idempotency keys are kept per mode, so a resend in the other mode would be a new payout.
fn is_in_doubt_in_another_mode(payout: &Payout, key_is_live: Option<bool>) -> bool {
    let sent = payout.submission.as_ref().filter(|sent| sent.unanswered > 0);
    sent.and_then(|sent| sent.live).zip(key_is_live).is_some_and(|(then, now)| then != now)
}
