//! The double-entry ledger in the table.
//!
//! Only a customer account's two books have a balance item, which is what stops an overdraft. The system's books exist
//! as legs and in totals that are rolled up later: one shared item in every transaction would make them all conflict.

pub mod accounts;
pub mod keys;
pub mod manual;
mod posting;
pub mod totals;

pub use keys::all_entries;
pub use posting::post;
