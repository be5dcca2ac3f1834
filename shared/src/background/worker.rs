//! Does what a pointer names. It never sends to its own queue: Lambda would cut such a chain after some laps.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};

use super::batch::{self, Again, Handler};
use super::pointer::Pointer;
use crate::events::ordering;
use crate::platform::queue::{Queue, Received};
use crate::reports::breaks;
use crate::store::due::Kind;
use crate::{Code, Result, Stack, jobs, output, payouts};

const RECORD_LIMIT: Duration = Duration::from_secs(50);

pub async fn handle(stack: &Stack, event: SqsEvent) -> SqsBatchResponse {
    batch::run(stack, Queue::Work, event, RECORD_LIMIT, &Worker(stack)).await
}

struct Worker<'a>(&'a Stack);

impl Handler for Worker<'_> {
    async fn handle(&self, record: &Received) -> Result<Again> {
        let Pointer { lane, key, .. } = batch::parse(&record.body, |pointer: &Pointer| pointer.v)?;
        match lane.kind {
            Kind::Payout => payouts::check::run(self.0, &key).await.map(|()| None),
            Kind::Outbox => output::publish_overdue(self.0, &key).await.map(|()| None),
            Kind::Break => breaks::recheck(self.0, &key).await.map(|()| None),
            Kind::Job => jobs::run::run(self.0, &key).await,
            Kind::Delivery => Err(Code::MalformedMessage.because("a delivery belongs on the deliveries queue")),
            Kind::Order => ordering::advance_due(self.0, &key).await.map(|()| None),
        }
    }
}
