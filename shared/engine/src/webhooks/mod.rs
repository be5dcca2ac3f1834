//! Receiving. Ingest checks a request's signature and queues an *envelope*; the consumer reads the events in it.

pub mod envelope;
mod fetched_keys;
pub mod ingest;
pub mod stripe_api;
pub mod trace;
pub mod verify;
