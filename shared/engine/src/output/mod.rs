//! The *hand-off*: events leave for the output queue and the client's endpoints at least once, under a stable id.
//!
//! A received webhook's own queue message is its outbox: it is acknowledged only after the hand-off. Any other event
//! is *staged* in the transaction that causes it, and stays due until it has been published. Then it is [`kept`].

pub mod fan_out;
pub mod kept;

use std::time::Duration;

use jiff::Timestamp;
use platform::queue::{Outgoing, Queue};
use platform::store::due::{Lane, Work};
use platform::store::{Condition, Item, Key, Write};
use rules::ids::EndpointId;
use rules::{Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::stack::Stack;

/// How long whoever staged an event has to publish it before the sweep does.
pub const PUBLISH_GRACE: Duration = Duration::from_secs(15);

/// What the user's code gets.
#[derive(Serialize, JsonSchema)]
pub struct Message<'a, T> {
    /// The same each time that this event is sent.
    id: &'a str,
    r#type: &'a str,
    timestamp: Timestamp,
    client: &'a str,
    data: T,
}

/// An event on its way out.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Outbound {
    pub id: String,
    pub kind: String,
    pub client: String,
    /// The JSON that the user's code gets.
    pub message: String,
    /// The job, payout or received event that it is about.
    pub subject: String,
    /// An endpoint that gets it whatever its filter says.
    pub also_to: Option<EndpointId>,
}

/// An event's place on the FIFO queue.
pub struct InOrder {
    pub group: String,
    pub dedup_id: String,
}

impl Outbound {
    pub fn new(id: &str, kind: &str, timestamp: Timestamp, client: &str, data: impl Serialize) -> Self {
        let mut message = text::json(&Message { id, r#type: kind, timestamp, client, data });
        // JSON allows these two bare and SQS does not.
        for (bare, escaped) in [("\u{fffe}", "\\ufffe"), ("\u{ffff}", "\\uffff")] {
            if message.contains(bare) {
                message = message.replace(bare, escaped);
            }
        }
        Self { id: id.into(), kind: kind.into(), client: client.into(), message, subject: id.into(), also_to: None }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: subject.into(), ..self }
    }

    pub async fn publish(&self, stack: &Stack, order: Option<InOrder>) -> Result<()> {
        let (queued, fanned_out) = tokio::join!(self.enqueue(stack, order), fan_out::to_subscribers(stack, self));
        queued.and(fanned_out)
    }

    async fn enqueue(&self, stack: &Stack, order: Option<InOrder>) -> Result<()> {
        if !stack.settings.output.events.passes(&self.kind) {
            return Ok(());
        }
        let (group, dedup_id) = order.map(|order| (order.group, order.dedup_id)).unzip();
        let queue = if group.is_some() { Queue::Ordered } else { Queue::Output };
        stack.queues.send(queue, Outgoing { group, dedup_id, ..self.message.clone().into() }).await
    }
}

/// The events of one transaction, all about one subject.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Staged {
    /// What the sweep shares its effort by. For a payout's events, its source.
    pub lane: String,
    pub events: Vec<Outbound>,
}

impl Staged {
    pub fn new(lane: &str, events: impl IntoIterator<Item = Outbound>) -> Self {
        Self { lane: lane.into(), events: events.into_iter().collect() }
    }

    fn key(&self) -> Option<Key> {
        Some(Key::new(format!("outbox#{}", self.events.first()?.id), "events"))
    }

    /// The write that has the sweep publish them from `due_at` on.
    pub fn write(&self, due_at: Timestamp) -> Option<Write> {
        let item = Item::new(&self.key()?, self).due(&Lane::new(Work::Outbox, &self.lane), Some(due_at), 0);
        Some(Write::Put(item, Condition::Always))
    }

    async fn try_publish(&self, stack: &Stack) -> Result<()> {
        let Some(key) = self.key() else { return Ok(()) };
        for event in &self.events {
            event.publish(stack, None).await?;
        }
        let moving = [Write::Delete(key, Condition::Always), kept::write(self, stack.host.now())?];
        stack.store.write(&moving).await.map(drop)
    }

    /// The fast path, once they are written. If it fails they are still due.
    pub async fn publish(&self, stack: &Stack) {
        if let Err(error) = self.try_publish(stack).await {
            stack.host.warn(&self.lane, &error);
        }
    }
}

/// Publishes staged events that are overdue. Those that are gone have been published.
pub async fn publish_overdue(stack: &Stack, key: &Key) -> Result<()> {
    let Some(staged) = stack.store.get_doc::<Staged>(key).await? else { return Ok(()) };
    let Err(error) = staged.try_publish(stack).await else { return Ok(()) };
    stack.host.warn(&key.pk, &error);
    // Left where they are, they would fill every sweep for as long as the queue is down.
    stack.store.write(staged.write(stack.host.now() + PUBLISH_GRACE).as_slice()).await.map(drop)
}
