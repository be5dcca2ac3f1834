//! A *trace id* names one request. It begins with the time of receipt, by which events are listed, so a trace is found
//! without an item of its own.

use jiff::Timestamp;
use platform::host::Host;
use rules::ids::TraceId;

const TIME_DIGITS: usize = 12;
const DIGITS: usize = 32;

/// Milliseconds since 1970, then 80 random bits, in hex.
pub fn mint(host: &Host, received_at: Timestamp) -> TraceId {
    format!("{:0TIME_DIGITS$x}{}", received_at.as_millisecond(), hex::encode(host.random::<10>())).into()
}

/// `None` if `id` cannot be a trace id.
pub fn received_at(id: &str) -> Option<Timestamp> {
    let time = id.get(..TIME_DIGITS).filter(|_| id.len() == DIGITS)?;
    Timestamp::from_millisecond(i64::from_str_radix(time, 16).ok()?).ok()
}
