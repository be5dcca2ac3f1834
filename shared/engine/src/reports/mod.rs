//! A *report* is a provider's or a bank's own list of what was paid. A *line* is one movement in it. A *break* is
//! something that a report and our payouts disagree about, and stays open until evidence or a person explains it.
//!
//! Whatever reconciling writes has an id derived from what it is about, so running a report again changes nothing.

pub mod breaks;
pub mod job;
mod lookup;
pub mod nightly;
pub mod record;
