//! The common crate, which is all that a function imports. It wires the layers together and hands out due work.
//! docs/architecture.md shows how they fit.

pub mod gauges;
pub mod poller;
pub mod wiring;
pub mod worker;

pub use engine;
pub use formats;
pub use platform;
pub use providers;
pub use rules;
pub use web;
