//! The double-entry ledger. An *entry* is one immutable item that holds all of its *legs*, each in a *book*.
//!
//! Only a customer account's two books have a balance item, which is what stops an overdraft. The system's books exist
//! as legs and in totals that are rolled up later: one shared item in every transaction would make them all conflict.

pub mod accounts;
mod entry;
pub mod manual;
pub mod schedule;
pub mod totals;
pub mod verify;

pub use entry::{Account, Book, Entry, EntryKind, Leg, Movement, Side, all_entries, post};
