//! The answers that only the API makes. The console and the CLI read them, beside the engine's own types.

pub use super::accounts::{AccountBalances, CurrencyBalance};
pub use super::answer::ErrorBody;
pub use super::dead_letters::DeadLetterDetail;
pub use super::endpoints::{Deleted, Pinged};
pub use super::events::{EventDetail, Injected};
pub use super::jobs::KindSecret;
pub use super::keys::MadeKey;
pub use super::ledger::Verified;
pub use super::meta::Health;
pub use super::reports::ApprovedReport;
pub use super::sources::{Source, Sources};
