//! A delivery as it is stored, and the rule for what follows an attempt.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Stack;
use crate::error::{Code, Result};
use crate::ids::{DeliveryId, EndpointId, Prefixed};
use crate::platform::blobs::DAY;
use crate::scope::Scope;
use crate::store::due::{Kind, Lane};
use crate::store::{Condition, Index, Item, Key, Listing, Write};

pub(super) const DELIVERED_LIFE: Duration = Duration::from_secs(30 * DAY.as_secs());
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

pub(super) fn key(id: &DeliveryId) -> Key {
    Key::new(format!("delivery#{id}"), "delivery")
}

pub fn to_endpoint(id: &EndpointId) -> Listing {
    Listing::new(Index::Client, vec![format!("deliveries#{id}")])
}

pub fn about(subject: &str) -> Listing {
    Listing::new(Index::All, vec![format!("deliveries#{subject}")]).oldest_first()
}

pub async fn get(stack: &Stack, scope: Scope<'_>, id: &DeliveryId) -> Result<(Delivery, Item)> {
    stack
        .store
        .get_owned(&key(id), scope, |delivery: &Delivery| Some(&delivery.client))
        .await?
        .ok_or_else(|| Code::NotFound.because(format!("there is no delivery {id}")))
}

impl Delivery {
    pub(super) fn lane(&self) -> Lane {
        // Sixteen lanes in all, since the sweep reads each lane on its own.
        Lane::new(Kind::Delivery, self.endpoint.get(self.endpoint.len() - 1..).unwrap_or_default())
    }

    /// Moves the delivery to its next version. The item still needs its body.
    pub(super) fn next_item(&mut self, now: Timestamp) -> (Item, Condition) {
        let unchanged = Condition::Version(self.version);
        self.version += 1;
        let item = Item::new(&key(&self.id), self)
            .versioned(self.version)
            .expiring((self.state == State::Delivered).then(|| now + DELIVERED_LIFE))
            .due(&self.lane(), self.next_attempt_at, 0)
            .listed(Index::All, format!("deliveries#{}", self.subject), self.created_at, &self.id)
            .listed(Index::Client, format!("deliveries#{}", self.endpoint), self.created_at, &self.id);
        (item, unchanged)
    }

    pub(super) fn write(&mut self, stored: &Item, now: Timestamp) -> Write {
        let (item, unchanged) = self.next_item(now);
        Write::Put(item.with_body_of(stored), unchanged)
    }

    pub(super) fn is_due(&self, now: Timestamp) -> bool {
        self.next_attempt_at.is_some_and(|at| at <= now)
    }

    pub(super) fn rest(&mut self, state: State) {
        (self.state, self.next_attempt_at) = (state, None);
    }

    /// `retry_at` is when to try again after a failure, if the schedule has a wait left.
    pub(super) fn record(&mut self, attempt: Attempt, retry_at: Option<Timestamp>) {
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
