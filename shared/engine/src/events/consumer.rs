//! Opens each envelope of a batch and applies its events, each on its own.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use bytes::Bytes;
use futures_util::{StreamExt, stream};
use platform::batch::{self, Again, Handler};
use platform::queue::{Queue, Received};
use platform::store::{Item, Key};
use rules::time::DAY;
use rules::{Error, Result};

use super::apply::Delivery;
use super::ordering::Turns;
use crate::dead_letters::{self, Failed, run_batch};
use crate::settings::Source;
use crate::stack::Stack;
use crate::webhooks::envelope::{self, Envelope};

const RECORD_LIMIT: Duration = Duration::from_secs(25);
/// Ten full records then stay well within Lambda's 1,024 file descriptors.
const CONCURRENT_EVENTS: usize = 16;
/// Outlasts a queue and its dead-letter queue.
const DONE_LIFE: Duration = Duration::from_secs(35 * DAY.as_secs());

pub async fn handle(stack: &Stack, event: SqsEvent) -> SqsBatchResponse {
    run_batch(stack, Queue::Events, event, RECORD_LIMIT, &Consumer { stack, turns: Turns::default() }).await
}

struct Consumer<'a> {
    stack: &'a Stack,
    turns: Turns,
}

impl Handler for Consumer<'_> {
    async fn handle(&self, record: &Received) -> Result<Again> {
        let mut envelope = batch::parse(&record.body, |envelope: &Envelope| envelope.v)?;
        let source = self.stack.settings.source(&envelope.source)?;
        let blob = envelope.own_blob();
        let body = match envelope.take_body(&*self.stack.blobs).await {
            Err(Error::Refused { .. }) if self.is_done(blob.as_deref()).await? => return Ok(None),
            body => body?,
        };
        let events = match envelope.place {
            Some(place) => vec![(place, body)],
            None => source.provider.layout.split(&body)?.into_iter().enumerate().collect(),
        };
        let events: Vec<_> =
            events.into_iter().map(|(place, body)| self.settle(record, source, &envelope, place, body)).collect();
        // Every event gets its try, even when an earlier one has hit a fault.
        let settled: Vec<_> = stream::iter(events).buffer_unordered(CONCURRENT_EVENTS).collect().await;
        settled.into_iter().collect::<Result<()>>()?;
        if let Some(blob) = blob {
            self.finish_with(&blob).await?;
        }
        Ok(None)
    }
}

fn done_key(blob: &str) -> Key {
    Key::new(format!("envelope#{blob}"), "done")
}

impl Consumer<'_> {
    /// Deletes a message's large body, so that no copy is out of erasure's reach. The mark comes first: it tells a
    /// redelivery that nothing is missing.
    async fn finish_with(&self, blob: &str) -> Result<()> {
        let mark = Item::new(&done_key(blob), &()).expiring(Some(self.stack.host.now() + DONE_LIFE));
        self.stack.store.put(mark).await?;
        self.stack.blobs.delete(blob).await
    }

    async fn is_done(&self, blob: Option<&str>) -> Result<bool> {
        let Some(blob) = blob else { return Ok(false) };
        Ok(self.stack.store.get(&done_key(blob)).await?.is_some())
    }

    async fn settle(
        &self,
        record: &Received,
        source: &Source,
        envelope: &Envelope,
        place: usize,
        body: Bytes,
    ) -> Result<()> {
        let stack = self.stack;
        let (event, refusal) = match Delivery::read(stack, source, envelope, place, &body) {
            Ok(mut delivery) => match delivery.apply(&self.turns).await {
                Err(refusal @ Error::Refused { .. }) => (Some(delivery.event), refusal),
                applied => return applied,
            },
            Err(refusal) => (None, refusal),
        };
        let mut failed = Failed::of(Queue::Events, record);
        (failed.source_hash, failed.event_id) = event.map(|event| (event.source_hash, event.event_id)).unzip();
        if source.provider.layout.batch.is_none() || envelope.place.is_some() {
            return dead_letters::keep(stack, failed, &refusal).await;
        }
        let mut alone = envelope.clone();
        alone.place = Some(place);
        let is_large = body.len() > envelope::MAX_INLINE_BODY_BYTES;
        failed.message = alone.seal(&*stack.blobs, body).await?;
        dead_letters::keep(stack, failed, &refusal).await?;
        if is_large {
            // The letter has made a copy of its own.
            stack.blobs.delete(&envelope::blob_key(&envelope.trace_id, Some(place))).await?;
        }
        Ok(())
    }
}
