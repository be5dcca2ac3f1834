//! The built-in kinds of job, and who may run or read each.

use crate::access::Access;

pub const EXPORT: &str = "export";
pub const RECONCILE: &str = "reconcile";
pub const BUILT_IN: [&str; 2] = [EXPORT, RECONCILE];

/// A report's lines can move money, so a client's key may not reconcile.
pub fn access_to_run(kind: &str) -> Access {
    if kind == RECONCILE { Access::Reconcile } else { Access::Pay }
}

/// A `feed` key reads reconciliations and no other job.
pub fn access_to_read(kind: &str) -> Access {
    if kind == RECONCILE { Access::ReadReports } else { Access::Read }
}
