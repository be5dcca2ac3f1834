use jiff::Timestamp;
use jiff::civil::{Date, Time};
use jiff::tz::{Offset, TimeZone};

/// A line's `date` and `at`.
#[derive(Clone, Copy)]
pub struct When {
    pub date: Date,
    pub at: Option<Timestamp>,
}

impl When {
    /// A time in no known zone is no instant, so only its day is kept. `None` is out of range.
    #[inline]
    pub fn new(date: Date, time: Option<Time>, offset: Option<Offset>, zone: Option<&TimeZone>) -> Option<Self> {
        let at = match (time.map(|time| date.to_datetime(time)), offset, zone) {
            (Some(local), Some(Offset::UTC), _) => {
                return Some(Self { date, at: Some(Offset::UTC.to_timestamp(local).ok()?) });
            }
            (Some(local), Some(offset), _) => offset.to_timestamp(local).ok()?,
            (Some(local), None, Some(zone)) => zone.to_timestamp(local).ok()?,
            _ => return Some(Self { date, at: None }),
        };
        Some(at.into())
    }
}

impl From<Timestamp> for When {
    fn from(at: Timestamp) -> Self {
        Self { date: Offset::UTC.to_datetime(at).date(), at: Some(at) }
    }
}
