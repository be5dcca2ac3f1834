//! Outbound webhooks. An *endpoint* is a client's URL with a filter and a secret. A *delivery* is one event for one
//! endpoint, and holds every *attempt* to post it.
//!
//! A delivery is stored before its first attempt, under an id derived from its event and endpoint, so a repeated
//! hand-off adds nothing. An endpoint's failure is the client's affair: it is recorded, and is never a dead letter.

mod body;
pub mod delivery;
pub mod endpoint;
pub mod endpoints;
pub mod erase;
pub mod event_data;
pub mod notifier;
pub mod resend;
pub mod signing;
pub mod view;
