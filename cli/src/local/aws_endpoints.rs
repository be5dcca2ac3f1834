//! The local stack behind AWS's own wire protocols, for `sam local` and for the user's consumer of the output queue.
//! It serves the calls that they make and no others, and asks for no credentials.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, Path, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};
use shared::error::Cause;
use shared::platform::blobs::{Blobs, is_key};
use shared::platform::http::header;
use shared::platform::queue::{Outgoing, Queue, Queues, Received};
use shared::platform::secrets::{ExposeSecret, SecretStore, Service};

use super::data::Data;
use super::queues::Address;

pub fn router(data: Arc<Data>) -> Router {
    let router = Router::new()
        .route("/", post(call))
        .route("/{bucket}/{*key}", get(get_object).put(put_object).delete(delete_object));
    router.layer(DefaultBodyLimit::max(16 << 20)).with_state(data)
}

fn reply(status: StatusCode, body: Value) -> Response {
    (status, [("content-type", "application/x-amz-json-1.0")], body.to_string()).into_response()
}

fn fault(kind: &str, message: impl ToString) -> Response {
    reply(StatusCode::BAD_REQUEST, json!({"__type": kind, "message": message.to_string()}))
}

async fn call(State(data): State<Arc<Data>>, headers: HeaderMap, body: Bytes) -> Response {
    let target = header(&headers, "x-amz-target").unwrap_or_default().to_owned();
    let input = || serde_json::from_slice::<Value>(&body).unwrap_or_default();
    let answered = match target.split_once('.').unwrap_or_default() {
        ("DynamoDB_20120810", _) => {
            let mut request = http::Request::new(body.clone());
            *request.headers_mut() = headers;
            data.table.answer(&request).map(|response| response.map(axum::body::Body::from))
        }
        ("AmazonSQS", action) => sqs(&data, action, &input()).await.map(|output| reply(StatusCode::OK, output)),
        ("AmazonSSM", "GetParameter") => secret(&data, &input()["Name"], "ParameterNotFound").await,
        ("secretsmanager", "GetSecretValue") => secret(&data, &input()["SecretId"], "ResourceNotFoundException").await,
        _ => Err(format!("the local stack does not serve {target}").into()),
    };
    answered.unwrap_or_else(|error| fault("InvalidRequest", error))
}

async fn secret(data: &Data, name: &Value, missing: &str) -> Result<Response, Cause> {
    Ok(match data.secrets.get(Service::Ssm, name.as_str().unwrap_or_default()).await? {
        Some(value) => {
            let value = value.expose_secret();
            reply(StatusCode::OK, json!({"Parameter": {"Value": value}, "SecretString": value}))
        }
        None => fault(missing, name),
    })
}

/// Some SDKs check it.
fn checksum(body: &str) -> String {
    format!("{:x}", md5::compute(body))
}

async fn sqs(data: &Data, action: &str, input: &Value) -> Result<Value, Cause> {
    let text = |name: &str| input[name].as_str().map(String::from);
    let seconds = |name: &str| Duration::from_secs(input[name].as_u64().unwrap_or(0).min(43_200));
    let name = text("QueueUrl").unwrap_or_default();
    let addresses =
        Queue::ALL.into_iter().flat_map(|queue| [(queue, Address::Live(queue)), (queue, Address::Dead(queue))]);
    let mut addresses =
        addresses.filter(|(_, address)| name.trim_end_matches(".fifo").ends_with(&format!("/{}", address.name())));
    let (queue, address) =
        addresses.next().ok_or("the queue URL must end in /events, /work, /deliveries, /output or /ordered.fifo")?;
    let (queues, receipt) = (&data.queues, text("ReceiptHandle").unwrap_or_default());
    Ok(match action {
        "SendMessage" => {
            let body = text("MessageBody").unwrap_or_default();
            let output = json!({"MessageId": checksum(&body), "MD5OfMessageBody": checksum(&body)});
            let (group, dedup_id) = (text("MessageGroupId"), text("MessageDeduplicationId"));
            queues
                .send(queue, Outgoing { body, delay: seconds("DelaySeconds"), group, dedup_id })
                .await
                .map(|()| output)?
        }
        "ReceiveMessage" => {
            let limit = input["MaxNumberOfMessages"].as_u64().unwrap_or(1).min(10) as usize;
            let deadline = tokio::time::Instant::now() + seconds("WaitTimeSeconds");
            let mut messages = queues.receive(address, limit).await?;
            while messages.is_empty() && tokio::time::Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(100)).await;
                messages = queues.receive(address, limit).await?;
            }
            json!({"Messages": messages.into_iter().map(message).collect::<Value>()})
        }
        "DeleteMessage" => queues.delete(vec![receipt]).await.map(|()| json!({}))?,
        "ChangeMessageVisibility" => {
            queues.hide(queue, &receipt, seconds("VisibilityTimeout")).await.map(|()| json!({}))?
        }
        "GetQueueAttributes" => {
            json!({"Attributes": {"ApproximateNumberOfMessages": queues.backlog(queue).await?.to_string()}})
        }
        _ => return Err(format!("the local stack does not serve {action}").into()),
    })
}

fn message(Received { id, receipt, body, receives, group }: Received) -> Value {
    let mut attributes = json!({"ApproximateReceiveCount": receives.to_string()});
    if let Some(group) = group {
        attributes["MessageGroupId"] = group.into();
    }
    json!({"MessageId": id, "ReceiptHandle": receipt, "MD5OfBody": checksum(&body), "Body": body, "Attributes": attributes})
}

async fn get_object(
    State(data): State<Arc<Data>>,
    Path((_, key)): Path<(String, String)>,
    headers: HeaderMap,
) -> shared::Result<Bytes> {
    let bytes = data.blobs.load(&key).await?;
    let range = header(&headers, "range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
    let bound = |text: &str, past: usize| {
        text.parse().map_or(bytes.len(), |at: usize| bytes.len().min(at.saturating_add(past)))
    };
    Ok(range.map_or(bytes.clone(), |(first, last)| bytes.slice(bound(first, 0)..bound(last, 1).max(bound(first, 0)))))
}

async fn delete_object(State(data): State<Arc<Data>>, Path((_, key)): Path<(String, String)>) -> shared::Result<()> {
    data.blobs.load(&key).await?;
    data.blobs.delete(&key).await
}

async fn put_object(
    State(data): State<Arc<Data>>,
    Path((_, key)): Path<(String, String)>,
    body: Bytes,
) -> shared::Result<()> {
    if !is_key(&key) {
        return Err(shared::Code::InvalidRequest.because("that is not a blob's key"));
    }
    data.blobs.put(&key, body).await
}
