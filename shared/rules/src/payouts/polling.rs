//! How often, and for how long, a provider is asked about a payout.

use std::time::Duration;

use crate::time::DAY;

/// How a source's payouts are followed. The defaults also serve payouts whose source has left the settings.
#[derive(Debug, Clone)]
pub struct Polling {
    pub schedule: Vec<Duration>,
    pub review_after: Duration,
    pub confirm_success: bool,
}

impl Default for Polling {
    fn default() -> Self {
        let schedule = [60, 120, 300, 900, 3600].map(Duration::from_secs).into();
        Self { schedule, review_after: DAY * 7, confirm_success: false }
    }
}

impl Polling {
    /// The wait after `checks` checks. The last one repeats.
    pub fn wait(&self, checks: u32) -> Duration {
        let step = (checks as usize).saturating_sub(1);
        self.schedule.get(step).or(self.schedule.last()).copied().unwrap_or(DAY)
    }
}
