//! The *hand-off*: events leave for the user's code at least once, under a stable id.
//!
//! A received webhook's own queue message is its outbox: it is acknowledged only after the hand-off. Any other event
//! is *staged* in the transaction that causes it, and stays due until it has been published.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::platform::queue::{Outgoing, Queue};
use crate::store::due::{Kind, Lane};
use crate::store::{Condition, Item, Key, Write};
use crate::{Result, Stack, text};

pub const WEBHOOK_RECEIVED: &str = "webhook.received";

const TYPES: [&str; 9] = [
    WEBHOOK_RECEIVED,
    "payout.created",
    "payout.submitted",
    "payout.pending",
    "payout.succeeded",
    "payout.failed",
    "payout.review",
    "payout.cancelled",
    "payout.reversed",
];

/// How long whoever staged an event has to publish it before the sweep does.
pub const PUBLISH_GRACE: Duration = Duration::from_secs(15);

/// Event types, each exact or ending in `*`.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>")]
pub struct TypeFilter(Vec<String>);

impl Default for TypeFilter {
    fn default() -> Self {
        Self(vec!["*".into()])
    }
}

pub fn type_matches(pattern: &str, kind: &str) -> bool {
    pattern.strip_suffix('*').map_or(pattern == kind, |prefix| kind.starts_with(prefix))
}

impl TryFrom<Vec<String>> for TypeFilter {
    type Error = String;

    // A misspelt type would silently drop events.
    fn try_from(patterns: Vec<String>) -> Result<Self, String> {
        match patterns.iter().find(|pattern| !TYPES.iter().any(|kind| type_matches(pattern, kind))) {
            Some(pattern) => {
                Err(format!("{:?} matches no event type; there are {}", text::excerpt(pattern), TYPES.join(", ")))
            }
            None => Ok(Self(patterns)),
        }
    }
}

impl TypeFilter {
    pub fn passes(&self, kind: &str) -> bool {
        self.0.iter().any(|pattern| type_matches(pattern, kind))
    }
}

/// An event on its way out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outbound {
    pub id: String,
    pub kind: String,
    pub client: String,
    /// The JSON that the user's code gets.
    pub message: String,
}

/// An event's place on the FIFO queue.
pub struct InOrder {
    pub group: String,
    pub dedup_id: String,
}

impl Outbound {
    pub fn new(id: &str, kind: &str, timestamp: Timestamp, client: &str, data: impl Serialize) -> Self {
        #[derive(Serialize)]
        struct Message<'a, T> {
            id: &'a str,
            r#type: &'a str,
            timestamp: Timestamp,
            client: &'a str,
            data: T,
        }
        let mut message = text::json(&Message { id, r#type: kind, timestamp, client, data });
        // JSON allows these two bare and SQS does not.
        for (bare, escaped) in [("\u{fffe}", "\\ufffe"), ("\u{ffff}", "\\uffff")] {
            if message.contains(bare) {
                message = message.replace(bare, escaped);
            }
        }
        Self { id: id.into(), kind: kind.into(), client: client.into(), message }
    }

    pub async fn publish(self, stack: &Stack, order: Option<InOrder>) -> Result<()> {
        if !stack.settings.output.events.passes(&self.kind) {
            return Ok(());
        }
        let (group, dedup_id) = order.map(|order| (order.group, order.dedup_id)).unzip();
        let queue = if group.is_some() { Queue::Ordered } else { Queue::Output };
        stack.queues.send(queue, Outgoing { group, dedup_id, ..self.message.into() }).await
    }

    fn key(&self) -> Key {
        Key::new(format!("outbox#{}", self.id), "event")
    }

    pub fn stage(&self, source: &str, now: Timestamp) -> Write {
        let item = Item::new(&self.key(), self).due(&Lane::new(Kind::Outbox, source), Some(now + PUBLISH_GRACE), 0);
        Write::Put(item, Condition::Always)
    }

    pub async fn publish_staged(self, stack: &Stack) -> Result<()> {
        let key = self.key();
        self.publish(stack, None).await?;
        stack.store.delete(key).await
    }
}

/// Publishes a staged event that is overdue. One that is gone has been published.
pub async fn publish_overdue(stack: &Stack, key: &Key) -> Result<()> {
    let Some(item) = stack.store.get(key).await? else { return Ok(()) };
    let event: Outbound = item.doc()?;
    let published = event.clone().publish_staged(stack).await;
    if published.is_err() {
        // Left where it is, it would fill every sweep for as long as the queue is down.
        stack.store.write(&[event.stage(item.due_source().unwrap_or_default(), stack.host.now())]).await.map(drop)?;
    }
    published
}
