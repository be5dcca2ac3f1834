//! Receiving. A *provider* is a row of data: the *scheme* that signs its requests, the *layout* of its events and the
//! answer that it wants. Ingest checks the signature and queues an *envelope*; the consumer reads the events in it.

pub mod envelope;
pub mod ingest;
pub mod layout;
pub mod providers;
pub mod schemes;
pub mod stripe_api;
pub mod trace;
pub mod verify;
