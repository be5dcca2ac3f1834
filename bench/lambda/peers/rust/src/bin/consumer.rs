//! Stores each event once and hands it on, a record at a time, reporting failures by record.

use std::env;
use std::time::UNIX_EPOCH;

use aws_config::BehaviorVersion;
use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use aws_sdk_dynamodb::types::AttributeValue::{N, S};
use lambda_runtime::{Error, LambdaEvent, service_fn, tracing};
use serde::Deserialize;

const RETENTION_S: u64 = 90 * 86_400;

#[derive(Deserialize)]
struct Event {
    id: String,
    r#type: String,
}

struct Consumer {
    dynamodb: aws_sdk_dynamodb::Client,
    sqs: aws_sdk_sqs::Client,
    table: String,
    output: String,
}

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing::init_default_subscriber();
    let config = aws_config::load_defaults(BehaviorVersion::latest()).await;
    let consumer = &Consumer {
        dynamodb: aws_sdk_dynamodb::Client::new(&config),
        sqs: aws_sdk_sqs::Client::new(&config),
        table: env::var("TABLE")?,
        output: env::var("OUTPUT_QUEUE_URL")?,
    };
    lambda_runtime::run(service_fn(|batch: LambdaEvent<SqsEvent>| async move {
        let mut response = SqsBatchResponse::default();
        for record in batch.payload.records {
            let id = record.message_id.unwrap_or_default();
            if let Err(error) = consumer.apply(&id, record.body.unwrap_or_default()).await {
                tracing::error!(message_id = id, error, "failed");
                response.add_failure(id);
            }
        }
        Ok::<_, Error>(response)
    }))
    .await
}

impl Consumer {
    async fn apply(&self, message_id: &str, body: String) -> Result<(), Error> {
        let event: Event = serde_json::from_str(&body)?;
        let claim = self
            .dynamodb
            .put_item()
            .table_name(&self.table)
            .item("pk", S(format!("event#{}", event.id)))
            .item("type", S(event.r#type))
            .item("body", S(body.clone()))
            .item("message_id", S(message_id.into()))
            .item("expires_at", N((UNIX_EPOCH.elapsed()?.as_secs() + RETENTION_S).to_string()))
            // The message that made the claim may pass again, or a failed hand-off would lose the event.
            .condition_expression("attribute_not_exists(pk) OR message_id = :message")
            .expression_attribute_values(":message", S(message_id.into()));
        match claim.send().await.map_err(aws_sdk_dynamodb::Error::from) {
            Ok(_) => {
                self.sqs.send_message().queue_url(&self.output).message_body(body).send().await?;
                tracing::info!(event_id = event.id, decision = "NEW");
            }
            Err(aws_sdk_dynamodb::Error::ConditionalCheckFailedException(_)) => {
                tracing::info!(event_id = event.id, decision = "DUPLICATE");
            }
            Err(error) => return Err(error.into()),
        }
        Ok(())
    }
}
