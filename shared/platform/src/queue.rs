//! Queues with SQS's semantics: at least once, a visibility timeout, and a dead-letter queue behind each.

use std::time::Duration;

use async_trait::async_trait;
use rules::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Queue {
    Events,
    Work,
    Deliveries,
    Output,
    /// The FIFO output of sources that have ordering on.
    Ordered,
}

impl Queue {
    pub const ALL: [Self; 5] = [Self::Events, Self::Work, Self::Deliveries, Self::Output, Self::Ordered];
}

/// SQS's limit.
pub const MAX_DELAY: Duration = Duration::from_secs(900);

#[derive(Debug, Clone, Default)]
pub struct Outgoing {
    pub body: String,
    pub delay: Duration,
    /// The unit of order on a FIFO queue, and of fair sharing on a standard one.
    pub group: Option<String>,
    /// A FIFO queue drops a second message with the same id for five minutes.
    pub dedup_id: Option<String>,
}

impl From<String> for Outgoing {
    fn from(body: String) -> Self {
        Self { body, ..Self::default() }
    }
}

#[derive(Debug, Clone)]
pub struct Received {
    pub id: String,
    pub receipt: String,
    pub body: String,
    pub receives: u32,
    pub group: Option<String>,
}

#[async_trait]
pub trait Queues: Send + Sync {
    async fn send(&self, queue: Queue, message: Outgoing) -> Result<()>;

    /// Roughly how many messages are waiting.
    async fn backlog(&self, queue: Queue) -> Result<u64>;

    /// Keeps a received message hidden for `wait` from now.
    async fn hide(&self, queue: Queue, receipt: &str, wait: Duration) -> Result<()>;

    /// Receives from the queue's dead-letter queue.
    async fn receive_dead(&self, queue: Queue) -> Result<Vec<Received>>;

    async fn delete_dead(&self, queue: Queue, receipt: &str) -> Result<()>;
}
