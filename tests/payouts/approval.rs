//! Who must approve what.
