use std::time::Duration;

use serde::Deserialize;

use super::values::{ApiBase, Between, Caps, Schedule};
use crate::platform::blobs::DAY;
use crate::platform::secrets::Reference;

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
    /// Whether each day's statement is fetched and reconciled.
    pub fn is_nightly(&self) -> bool {
        self.nightly.unwrap_or(true)
    }
}

/// How a source's payouts are followed. The defaults also serve payouts whose source has left the settings.
#[derive(Debug, Clone)]
pub struct Polling {
    pub schedule: Vec<Duration>,
    pub review_after: Duration,
    pub confirm_success: bool,
}

impl Polling {
    pub fn of(settings: Option<&PayoutSettings>) -> Self {
        let schedule = settings.and_then(|settings| Some(settings.poll_schedule_s.as_ref()?.0.clone()));
        Self {
            schedule: schedule.unwrap_or_else(|| Schedule::of(&[60, 120, 300, 900, 3600]).0),
            review_after: settings.and_then(|settings| settings.review_after_s).map_or(DAY * 7, Between::seconds),
            confirm_success: settings.is_some_and(|settings| settings.confirm_success),
        }
    }

    /// The wait after `checks` checks. The last one repeats.
    pub fn wait(&self, checks: u32) -> Duration {
        let step = (checks as usize).saturating_sub(1);
        self.schedule.get(step).or(self.schedule.last()).copied().unwrap_or(DAY)
    }
}

/// `[payouts]`
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct PayoutControls {
    /// A pause that a restore of the table cannot undo.
    pub paused: bool,
    pub second_approval: bool,
}

impl Default for PayoutControls {
    fn default() -> Self {
        Self { paused: false, second_approval: true }
    }
}
