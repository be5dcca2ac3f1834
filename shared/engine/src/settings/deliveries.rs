//! `[deliveries]` and `[jobs.<kind>]`.

use std::time::Duration;

use ipnet::IpNet;
use rules::secret_reference::Reference;
use rules::time::DAY;
use serde::Deserialize;

use super::values::{ApiBase, Between, Schedule};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct DeliverySettings {
    pub allow_networks: Vec<IpNet>,
    pub retry_schedule_s: Schedule,
    pub timeout_s: Between<1, 15>,
    /// How long an endpoint may fail without one success.
    pub disable_after_s: Between<1, 2_592_000>,
}

impl Default for DeliverySettings {
    fn default() -> Self {
        Self {
            allow_networks: Vec::new(),
            retry_schedule_s: Schedule::of(&[5, 60, 300, 1800, 7200, 18_000, 36_000, 86_400, 86_400]),
            timeout_s: Between(5),
            disable_after_s: Between(2 * DAY.as_secs()),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobKindSettings {
    pub handler: Handler,
    /// Signs calls to an HTTPS handler. By default the stack derives one.
    pub secret: Option<Reference>,
    timeout_s: Option<Between<1, 25>>,
    pub retry_schedule_s: Option<Schedule>,
}

impl JobKindSettings {
    pub fn timeout(&self) -> Duration {
        self.timeout_s.map_or(Duration::from_secs(20), Between::seconds)
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub enum Handler {
    Lambda(String),
    Url(String),
}

impl TryFrom<String> for Handler {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.strip_prefix("lambda:") {
            Some(function) if !function.is_empty() => Ok(Self::Lambda(function.into())),
            _ if ApiBase::try_from(text.clone()).is_ok() => Ok(Self::Url(text)),
            _ => Err("expected lambda:ARN or an https URL; http is allowed only to loopback"),
        }
    }
}
