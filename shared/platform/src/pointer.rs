//! A message that wakes a function. It only names an item, so a lost, late or repeated one changes nothing.

use std::time::Duration;

use jiff::Timestamp;
use rules::{Result, text};
use serde::{Deserialize, Serialize};

use crate::host::Host;
use crate::queue::{MAX_DELAY, Outgoing, Queue, Queues};
use crate::store::due::{Lane, Work};
use crate::store::{FORMAT, Key};

#[derive(Debug, Serialize, Deserialize)]
pub struct Pointer {
    pub v: u32,
    #[serde(flatten)]
    pub lane: Lane,
    pub key: Key,
}

impl Pointer {
    pub fn new(lane: Lane, key: Key) -> Self {
        Self { v: FORMAT, lane, key }
    }

    pub async fn send(&self, queues: &dyn Queues, delay: Duration) -> Result<()> {
        // Grouped by lane, so that SQS does not let one slow source's backlog hold up the rest.
        let message =
            Outgoing { delay: delay.min(MAX_DELAY), group: Some(self.lane.name()), ..text::json(self).into() };
        queues.send(queue_of(self.lane.kind), message).await
    }

    /// The fast path. If it fails, the sweep finds the item all the same.
    pub async fn wake_at(&self, host: &Host, queues: &dyn Queues, at: Timestamp) {
        let delay = at.duration_since(host.now()).try_into().unwrap_or_default();
        if let Err(error) = self.send(queues, delay).await {
            host.warn(&self.key.pk, &error);
        }
    }
}

pub fn queue_of(kind: Work) -> Queue {
    if kind == Work::Delivery { Queue::Deliveries } else { Queue::Work }
}
