//! A message that wakes a function. It only names an item, so a lost, late or repeated one changes nothing.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::platform::queue::{MAX_DELAY, Outgoing, Queue};
use crate::store::due::{Kind, Lane};
use crate::store::{FORMAT, Key};
use crate::{Result, Stack, text};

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

    pub async fn send(&self, stack: &Stack, delay: Duration) -> Result<()> {
        // Grouped by lane, so that SQS does not let one slow source's backlog hold up the rest.
        let message =
            Outgoing { delay: delay.min(MAX_DELAY), group: Some(self.lane.name()), ..text::json(self).into() };
        stack.queues.send(queue_of(self.lane.kind), message).await
    }

    /// The fast path. If it fails, the sweep finds the item all the same.
    pub async fn wake_at(&self, stack: &Stack, at: Timestamp) {
        let delay = at.duration_since(stack.host.now()).try_into().unwrap_or_default();
        if let Err(error) = self.send(stack, delay).await {
            stack.host.warn(&self.key.pk, &error);
        }
    }
}

pub fn queue_of(kind: Kind) -> Queue {
    if kind == Kind::Delivery { Queue::Deliveries } else { Queue::Work }
}
