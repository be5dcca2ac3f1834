//! `[payouts]` and `[sources.<name>.payouts]`.

use rules::payouts::polling::Polling;
use rules::secret_reference::Reference;
use serde::Deserialize;

use super::values::{ApiBase, Between, Caps, Schedule};

/// `[sources.<name>.payouts]`
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PayoutSettings {
    pub api_key: Reference,
    pub api_base: Option<ApiBase>,
    /// Our own account at the provider, where it asks for one.
    pub account_number: Option<String>,
    poll_schedule_s: Option<Schedule>,
    review_after_s: Option<Between<1, 31_536_000>>,
    /// Ask the status API before settling, as is always done before releasing.
    #[serde(default)]
    confirm_success: bool,
    pub max_calls_per_s: Option<Between<1, 1000>>,
    #[serde(default)]
    pub max_per_payout: Caps,
    #[serde(default)]
    pub max_per_day: Caps,
    /// A larger payout waits for a second person, whoever makes it.
    #[serde(default)]
    pub approve_above: Caps,
    #[serde(default)]
    pub paused: bool,
    nightly: Option<bool>,
}

impl PayoutSettings {
    pub fn polling(&self) -> Polling {
        let usual = Polling::default();
        Polling {
            schedule: self.poll_schedule_s.as_ref().map_or(usual.schedule, |schedule| schedule.0.clone()),
            review_after: self.review_after_s.map_or(usual.review_after, Between::seconds),
            confirm_success: self.confirm_success,
        }
    }

    /// Whether each day's statement is fetched and reconciled.
    pub fn is_nightly(&self) -> bool {
        self.nightly.unwrap_or(true)
    }
}

/// `[payouts]`
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PayoutControls {
    /// A pause that a restore of the table cannot undo.
    pub paused: bool,
    /// The same pause, for a table that may have forgotten what was sent.
    pub restoring: bool,
    pub second_approval: bool,
}

impl PayoutControls {
    pub fn is_paused(&self) -> bool {
        self.paused || self.restoring
    }
}

impl Default for PayoutControls {
    fn default() -> Self {
        Self { paused: false, restoring: false, second_approval: true }
    }
}
