//! Spans and moments that several subjects share.

use std::time::Duration;

use jiff::Timestamp;

pub const DAY: Duration = Duration::from_secs(86_400);

/// The due time of work that is wanted now. It is a little in the past, so that a worker whose clock lags takes it.
pub fn at_once(now: Timestamp) -> Timestamp {
    now - std::time::Duration::from_secs(1)
}
