//! A *report* is a provider's or a bank's own list of what was paid. A *line* is one movement in it.

pub mod read;
