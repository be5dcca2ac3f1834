//! Readers of the files that users bring, and the writer of those that they take away.

pub mod reports;
pub mod sheet;
