//! Whether a delivery is new, a duplicate or a conflict, whether it counts, and when its turn comes.

pub mod cursor;
pub mod decision;
mod numbering;
pub mod repeat;
pub mod test_mode;
