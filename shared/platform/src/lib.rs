//! What the engine needs from the world: the table, queues, blobs, secrets, HTTP, the clock and the log. Each trait has
//! an AWS side here and a local side in the CLI.

pub mod aws;
pub mod batch;
pub mod blobs;
pub mod egress;
pub mod gateway;
pub mod host;
pub mod http;
pub mod log;
pub mod metrics;
pub mod pointer;
pub mod queue;
pub mod secrets;
pub mod store;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// An empty variable counts as unset.
pub fn env(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// Locks a cache or a log, which a panic elsewhere cannot leave half-written.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
