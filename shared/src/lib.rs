//! Every rule and adapter of settlehook, a folder to a subject. docs/architecture.md shows how they fit.

pub mod api;
pub mod audit;
pub mod background;
pub mod connection;
pub mod console;
pub mod dead_letters;
pub mod deliveries;
pub mod erasure;
pub mod error;
pub mod events;
pub mod idempotency;
pub mod ids;
pub mod jobs;
pub mod keys;
pub mod ledger;
pub mod metrics;
pub mod money;
pub mod output;
pub mod payouts;
pub mod platform;
pub mod providers;
pub mod reports;
pub mod scope;
pub mod search;
pub mod settings;
pub mod sheet;
mod stack;
pub mod store;
pub mod text;
pub mod web;
pub mod webhooks;

pub use error::{Code, Error, Result};
pub use stack::{Platform, Stack};
