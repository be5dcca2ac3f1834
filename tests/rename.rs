//! A source that has been renamed.
