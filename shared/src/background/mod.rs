//! Work that no caller waits for. The poller finds what is due and sends *pointers* to the worker, which does it.

pub mod batch;
mod gauges;
pub mod known_sources;
pub mod pointer;
pub mod poller;
pub mod worker;
