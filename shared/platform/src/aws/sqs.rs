use std::collections::BTreeMap;
use std::time::Duration;

use async_trait::async_trait;
use aws_sdk_sqs::types::{MessageSystemAttributeName as Attribute, QueueAttributeName};
use rules::error::OrTransient;
use rules::text::label;
use rules::{Error, Result};

use super::Aws;
use crate::env;
use crate::queue::{Outgoing, Queue, Queues, Received};

pub struct Sqs {
    client: aws_sdk_sqs::Client,
    /// By the name of the variable that holds each.
    urls: BTreeMap<String, String>,
}

fn variable(queue: Queue, kind: &str) -> String {
    format!("SETTLEHOOK_{}_{kind}_URL", label(&queue).to_uppercase())
}

impl Sqs {
    /// A function is given only the queues that it uses.
    pub fn from_env(aws: &Aws) -> Self {
        Self::new(aws, env)
    }

    pub fn new(aws: &Aws, url_in: impl Fn(&str) -> Option<String>) -> Self {
        let variables = Queue::ALL.into_iter().flat_map(|queue| [variable(queue, "QUEUE"), variable(queue, "DLQ")]);
        let urls = variables.filter_map(|name| url_in(&name).map(|url| (name, url))).collect();
        Self { client: aws.sqs(), urls }
    }

    fn url(&self, queue: Queue, kind: &str) -> Result<&String> {
        let name = variable(queue, kind);
        self.urls.get(&name).ok_or_else(|| Error::transient("finding a queue", format!("{name} is not set")))
    }
}

fn whole_seconds(wait: Duration) -> i32 {
    i32::try_from(wait.as_millis().div_ceil(1000)).unwrap_or(i32::MAX)
}

#[async_trait]
impl Queues for Sqs {
    async fn send(&self, queue: Queue, message: Outgoing) -> Result<()> {
        let request = self
            .client
            .send_message()
            .queue_url(self.url(queue, "QUEUE")?)
            .message_body(message.body)
            .set_delay_seconds(Some(whole_seconds(message.delay)).filter(|seconds| *seconds > 0))
            .set_message_group_id(message.group)
            .set_message_deduplication_id(message.dedup_id);
        request.send().await.map(drop).or_transient("sending to SQS")
    }

    async fn backlog(&self, queue: Queue) -> Result<u64> {
        let name = QueueAttributeName::ApproximateNumberOfMessages;
        let request =
            self.client.get_queue_attributes().queue_url(self.url(queue, "QUEUE")?).attribute_names(name.clone());
        let output = request.send().await.or_transient("reading the backlog")?;
        let count = output.attributes().and_then(|attributes| attributes.get(&name)?.parse().ok());
        count.ok_or("SQS gave no count").or_transient("reading the backlog")
    }

    async fn hide(&self, queue: Queue, receipt: &str, wait: Duration) -> Result<()> {
        let request = self.client.change_message_visibility().queue_url(self.url(queue, "QUEUE")?);
        let request = request.receipt_handle(receipt).visibility_timeout(whole_seconds(wait));
        request.send().await.map(drop).or_transient("delaying a retry")
    }

    async fn receive_dead(&self, queue: Queue) -> Result<Vec<Received>> {
        let request = self
            .client
            .receive_message()
            .queue_url(self.url(queue, "DLQ")?)
            .max_number_of_messages(10)
            // With no wait, SQS asks only some of its servers and can miss a lone message.
            .wait_time_seconds(1)
            .message_system_attribute_names(Attribute::All);
        let output = request.send().await.or_transient("reading a dead-letter queue")?;
        let messages = output.messages.unwrap_or_default().into_iter().map(|message| {
            let mut attributes = message.attributes.unwrap_or_default();
            Received {
                id: message.message_id.unwrap_or_default(),
                receipt: message.receipt_handle.unwrap_or_default(),
                body: message.body.unwrap_or_default(),
                receives: attributes.get(&Attribute::ApproximateReceiveCount).and_then(|n| n.parse().ok()).unwrap_or(1),
                group: attributes.remove(&Attribute::MessageGroupId),
            }
        });
        Ok(messages.collect())
    }

    async fn delete_dead(&self, queue: Queue, receipt: &str) -> Result<()> {
        let request = self.client.delete_message().queue_url(self.url(queue, "DLQ")?).receipt_handle(receipt);
        request.send().await.map(drop).or_transient("deleting from a dead-letter queue")
    }
}
