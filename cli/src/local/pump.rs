//! What Lambda's event source mappings and the schedule do on AWS.

use std::sync::Arc;
use std::time::Duration;

use aws_lambda_events::sqs::{SqsEvent, SqsMessage};
use futures_util::FutureExt;
use shared::engine::Stack;
use shared::engine::deliveries::notifier;
use shared::engine::events::consumer;
use shared::platform::queue::{Queue, Received};
use shared::rules::error::OrTransient;
use shared::{poller, worker};
use tokio::task::JoinSet;

use super::data::Data;
use super::queues::{Address, LocalQueues};

pub const BATCH: usize = 10;
/// The queues that feed a function, each with how many batches may run at once. Workers and notifiers mostly wait on
/// others, and a slow one must not use them all up.
pub const FUNCTIONS: [(Queue, usize); 3] = [(Queue::Events, 4), (Queue::Work, 512), (Queue::Deliveries, 512)];
const SWEEP_EVERY: Duration = Duration::from_secs(1);
const EXPIRE_EVERY: Duration = Duration::from_secs(600);
/// How soon a delayed message is noticed.
const IDLE_POLL: Duration = Duration::from_millis(100);

/// Gives a batch to its queue's function, and returns the receipts of the messages that it is done with.
pub async fn invoke(stack: &Stack, queue: Queue, batch: Vec<Received>) -> Vec<String> {
    let mut event = SqsEvent::default();
    event.records = batch.iter().map(record).collect();
    let response = match queue {
        Queue::Events => consumer::handle(stack, event).boxed().await,
        Queue::Deliveries => notifier::handle(stack, event).boxed().await,
        _ => worker::handle(stack, event).boxed().await,
    };
    let failed =
        |message: &Received| response.batch_item_failures.iter().any(|failure| failure.item_identifier == message.id);
    batch.into_iter().filter(|message| !failed(message)).map(|message| message.receipt).collect()
}

fn record(message: &Received) -> SqsMessage {
    let mut record = SqsMessage::default();
    record.message_id = Some(message.id.clone());
    record.receipt_handle = Some(message.receipt.clone());
    record.body = Some(message.body.clone());
    record.attributes.insert("ApproximateReceiveCount".into(), message.receives.to_string());
    record.attributes.extend(message.group.clone().map(|group| ("MessageGroupId".into(), group)));
    record
}

/// Feeds `queue` to its function, at most `concurrency` batches at a time.
pub(super) async fn feed(stack: Arc<Stack>, queues: Arc<LocalQueues>, queue: Queue, concurrency: usize) {
    let mut running = JoinSet::new();
    loop {
        while running.try_join_next().is_some() {}
        if running.len() >= concurrency {
            running.join_next().await;
        }
        let batch = queues.receive(Address::Live(queue), BATCH).await.unwrap_or_else(|error| {
            stack.host.warn("local queue", &error);
            Vec::new()
        });
        if batch.is_empty() {
            let _ = tokio::time::timeout(IDLE_POLL, queues.arrival(queue)).await;
            continue;
        }
        let (stack, queues) = (stack.clone(), queues.clone());
        running.spawn(async move {
            if let Err(error) = queues.delete(invoke(&stack, queue, batch).await).await {
                stack.host.warn("local queue", &error);
            }
        });
    }
}

pub(super) async fn sweep(stack: Arc<Stack>) {
    loop {
        let (passed, ()) = tokio::join!(poller::run(&stack, SWEEP_EVERY), tokio::time::sleep(SWEEP_EVERY));
        if let Err(error) = passed {
            stack.host.warn("poller", &error);
        }
    }
}

/// What TTL, lifecycle rules and queue retention do on AWS.
pub(super) async fn expire(stack: Arc<Stack>, data: Arc<Data>) {
    loop {
        tokio::time::sleep(EXPIRE_EVERY).await;
        let items = data.table.0.sweep_ttl().map(drop).or_transient("expiring items");
        let blobs = data.blobs.expire().or_transient("expiring blobs");
        if let Err(error) = data.queues.expire().await.and(items).and(blobs) {
            stack.host.warn("expiry", &error);
        }
    }
}
