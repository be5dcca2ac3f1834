//! An *event* is one thing that a provider told us, however often it was delivered. Its *claim* is the item that
//! says so, keyed by `source_hash`.
//!
//! Applying once rests on two rules: the claim and the event's effect are one write, and the queue message is
//! acknowledged only after the hand-off.

mod apply;
pub mod consumer;
pub mod decision;
pub mod delivery_stats;
pub(crate) mod erase;
mod event;
pub mod lookup;
pub mod ordering;
pub mod query;
pub mod replay;
pub mod shadow;

pub use event::{Event, source_hash};
