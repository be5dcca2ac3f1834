//! Runs an SQS batch, and makes a dead letter of each record that trying again would not help.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use platform::batch::{self, Again, Handler};
use platform::queue::{Queue, Received};
use rules::{Error, Result};

use super::intake::{Failed, keep};
use crate::stack::Stack;

pub async fn run_batch(
    stack: &Stack,
    queue: Queue,
    event: SqsEvent,
    limit: Duration,
    handler: &impl Handler,
) -> SqsBatchResponse {
    batch::run(&stack.host, &*stack.queues, queue, event, limit, &Keeping { stack, queue, handler }).await
}

struct Keeping<'a, H> {
    stack: &'a Stack,
    queue: Queue,
    handler: &'a H,
}

impl<H: Handler> Handler for Keeping<'_, H> {
    async fn handle(&self, record: &Received) -> Result<Again> {
        match self.handler.handle(record).await {
            Err(lasting @ (Error::Refused { .. } | Error::Corrupt { .. })) => {
                keep(self.stack, Failed::of(self.queue, record), &lasting).await.map(|()| None)
            }
            handled => handled,
        }
    }
}
