//! A *delivery* is one event for one endpoint. This is the rule for what follows each attempt to post it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::{DeliveryId, EndpointId, Prefixed};

const MAX_ATTEMPTS_KEPT: usize = 50;
pub const PING: &str = "endpoint.ping";

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "DeliveryState")]
pub enum State {
    Pending,
    Delivered,
    /// Its retries ran out. It is kept until it is resent.
    Failed,
    /// Its endpoint is disabled. It is kept until it is resent.
    Held,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Attempt {
    pub at: Timestamp,
    pub status: Option<u16>,
    pub duration_ms: u64,
    pub error: Option<String>,
}

impl Attempt {
    pub fn succeeded(&self) -> bool {
        self.status.is_some_and(|status| (200..300).contains(&status))
    }
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Delivery {
    pub id: DeliveryId,
    pub endpoint: EndpointId,
    pub client: String,
    pub event_id: String,
    pub r#type: String,
    /// The job, payout or received event that the event is about.
    pub subject: String,
    pub state: State,
    pub attempts: Vec<Attempt>,
    /// When it was first sent or last resent, and how often it has failed since.
    pub started_at: Timestamp,
    pub failures: usize,
    pub next_attempt_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub version: u64,
    /// Its payload has been erased, so it cannot be sent again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub erased: bool,
}

pub fn id_of(endpoint: &EndpointId, event_id: &str) -> DeliveryId {
    DeliveryId::derived(&[endpoint, event_id])
}

impl Delivery {
    pub fn is_due(&self, now: Timestamp) -> bool {
        self.next_attempt_at.is_some_and(|at| at <= now)
    }

    /// Whether it is kept undelivered until someone resends it.
    pub fn is_set_aside(&self) -> bool {
        matches!(self.state, State::Failed | State::Held)
    }

    pub fn rest(&mut self, state: State) {
        self.state = state;
        self.next_attempt_at = None;
    }

    /// `retry_at` is when to try again after a failure, if the schedule has a wait left.
    pub fn record(&mut self, attempt: Attempt, retry_at: Option<Timestamp>) {
        match retry_at.filter(|_| self.r#type != PING) {
            _ if attempt.succeeded() => self.rest(State::Delivered),
            None => self.rest(State::Failed),
            retry_at => self.next_attempt_at = retry_at,
        }
        self.failures += usize::from(!attempt.succeeded());
        self.attempts.drain(..(self.attempts.len() + 1).saturating_sub(MAX_ATTEMPTS_KEPT));
        self.attempts.push(attempt);
    }
}
