//! Runs an SQS batch so that no record's fate depends on another's.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent, SqsMessage};
use futures_util::future::join_all;
use rules::error::OrTransient;
use rules::text::parse_json;
use rules::{Code, Result};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::host::Host;
use crate::metrics::Metric;
use crate::queue::{MAX_DELAY, Queue, Queues, Received};
use crate::store::check_format;

/// When a record's item is next due. If that is within seconds, the message is hidden until then instead of leaving
/// it to the sweep. This is only a fast path, taken too few times to use up the message's receives.
pub type Again = Option<jiff::Timestamp>;
const MAX_AGAIN_WAIT: Duration = Duration::from_secs(30);
const MAX_AGAINS: u32 = 4;

/// Handles every record at once, each within `limit`, which must be short of the function's timeout.
/// An error fails its own record, which comes back after a growing wait.
pub async fn run(
    host: &Host,
    queues: &dyn Queues,
    queue: Queue,
    event: SqsEvent,
    limit: Duration,
    handler: &impl Handler,
) -> SqsBatchResponse {
    let records = event.records.into_iter().map(received).map(|record| async move {
        let settled = tokio::time::timeout(limit, handler.handle(&record)).await;
        let wait = match settled.or_transient("handling a message").flatten() {
            Ok(again) => {
                let wait = again?.duration_since(host.now()).try_into().unwrap_or_default();
                Some(wait).filter(|wait| *wait <= MAX_AGAIN_WAIT && record.receives <= MAX_AGAINS)?
            }
            Err(error) => {
                host.warn(&record.id, &error);
                host.measure(Metric::Retries, 1);
                host.jitter(Duration::from_secs(1 << record.receives.min(10)).min(MAX_DELAY))
            }
        };
        if let Err(error) = queues.hide(queue, &record.receipt, wait).await {
            host.warn(&record.id, &error);
        }
        Some(record.id)
    });
    let mut response = SqsBatchResponse::default();
    join_all(records).await.into_iter().flatten().for_each(|id| response.add_failure(id));
    response
}

pub trait Handler: Sync {
    fn handle(&self, record: &Received) -> impl Future<Output = Result<Again>> + Send;
}

fn received(mut message: SqsMessage) -> Received {
    Received {
        id: message.message_id.unwrap_or_default(),
        receipt: message.receipt_handle.unwrap_or_default(),
        body: message.body.unwrap_or_default(),
        receives: message.attributes.get("ApproximateReceiveCount").and_then(|count| count.parse().ok()).unwrap_or(1),
        group: message.attributes.remove("MessageGroupId"),
    }
}

/// Reads one of our own messages, which has a format version `v`.
pub fn parse<T: DeserializeOwned>(body: &str, version: impl Fn(&T) -> u32) -> Result<T> {
    #[derive(Deserialize)]
    struct Versioned {
        v: u32,
    }
    let message = parse_json(body.as_bytes(), Code::MalformedMessage);
    match &message {
        Ok(message) => check_format(version(message))?,
        Err(_) => check_format(serde_json::from_str(body).map_or(0, |Versioned { v }| v))?,
    }
    message
}
