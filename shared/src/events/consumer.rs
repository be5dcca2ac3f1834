//! Opens each envelope of a batch and applies its events, each on its own.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use bytes::Bytes;
use futures_util::{StreamExt, stream};

use super::Event;
use super::apply::Delivery;
use super::ordering::Turns;
use crate::background::batch::{self, Again, Handler};
use crate::dead_letters::{self, Failed};
use crate::payouts::webhook;
use crate::platform::queue::{Queue, Received};
use crate::settings::Source;
use crate::webhooks::envelope::Envelope;
use crate::{Error, Result, Stack};

const RECORD_LIMIT: Duration = Duration::from_secs(25);
/// Ten full records then stay well within Lambda's 1,024 file descriptors.
const CONCURRENT_EVENTS: usize = 16;

pub async fn handle(stack: &Stack, event: SqsEvent) -> SqsBatchResponse {
    batch::run(stack, Queue::Events, event, RECORD_LIMIT, &Consumer { stack, turns: Turns::default() }).await
}

struct Consumer<'a> {
    stack: &'a Stack,
    turns: Turns,
}

impl Handler for Consumer<'_> {
    async fn handle(&self, record: &Received) -> Result<Again> {
        let mut envelope = batch::parse(&record.body, |envelope: &Envelope| envelope.v)?;
        let source = self.stack.settings.source(&envelope.source)?;
        let body = envelope.take_body(&*self.stack.blobs).await?;
        let events = match envelope.place {
            Some(place) => vec![(place, body)],
            None => source.provider.layout.split(&body)?.into_iter().enumerate().collect(),
        };
        let events: Vec<_> =
            events.into_iter().map(|(place, body)| self.settle(record, source, &envelope, place, body)).collect();
        // Every event gets its try, even when an earlier one has hit a fault.
        let settled: Vec<_> = stream::iter(events).buffer_unordered(CONCURRENT_EVENTS).collect().await;
        settled.into_iter().collect::<Result<()>>().map(|()| None)
    }
}

impl Consumer<'_> {
    async fn settle(
        &self,
        record: &Received,
        source: &Source,
        envelope: &Envelope,
        place: usize,
        body: Bytes,
    ) -> Result<()> {
        let stack = self.stack;
        let (event, refusal) = match source.provider.layout.read(source, envelope, &body) {
            Ok(reading) => {
                let event = Event::new(source, envelope, place, &reading, stack.host.now());
                // Parsed JSON is several times the size of its text, and a whole batch waits on the table at once.
                let json = Some(reading.json).filter(|json| webhook::speaks_of_a_payout(source, json));
                let delivery = Delivery { stack, source, event: &event, json: json.as_ref(), body: &body };
                match delivery.apply(&self.turns).await {
                    Err(refusal @ Error::Refused { .. }) => (Some(event), refusal),
                    applied => return applied,
                }
            }
            Err(refusal) => (None, refusal),
        };
        let mut failed = Failed::of(Queue::Events, record);
        (failed.source_hash, failed.event_id) = event.map(|event| (event.source_hash, event.event_id)).unzip();
        if source.provider.layout.batch.is_some() {
            let mut alone = envelope.clone();
            alone.place = Some(place);
            failed.message = alone.seal(&*stack.blobs, body).await?;
        }
        dead_letters::keep(stack, failed, &refusal).await
    }
}
