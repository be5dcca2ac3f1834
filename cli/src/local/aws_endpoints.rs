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
use serde::Deserialize;
use serde_json::{Value, json};
use shared::platform::blobs::{Blobs, is_key};
use shared::platform::queue::{Outgoing, Queue, Queues, Received};
use shared::platform::secrets::{ExposeSecret, SecretStore};
use shared::rules::error::Cause;
use shared::rules::secret_reference::Service;
use shared::rules::wire::header;
use shared::rules::{Code, Result};
use shared::web::api::ApiError;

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

/// The members of SQS's, SSM's and Secrets Manager's requests that are read here.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "PascalCase")]
struct Input {
    name: String,
    secret_id: String,
    queue_url: String,
    receipt_handle: String,
    message_body: String,
    message_group_id: Option<String>,
    message_deduplication_id: Option<String>,
    max_number_of_messages: Option<usize>,
    delay_seconds: Option<u64>,
    wait_time_seconds: Option<u64>,
    visibility_timeout: Option<u64>,
}

async fn call(State(data): State<Arc<Data>>, headers: HeaderMap, body: Bytes) -> Response {
    let target = header(&headers, "x-amz-target").unwrap_or_default().to_owned();
    answer(&data, &target, headers, body).await.unwrap_or_else(|error| fault("InvalidRequest", error))
}

async fn answer(data: &Data, target: &str, headers: HeaderMap, body: Bytes) -> Result<Response, Cause> {
    let input = || serde_json::from_slice::<Input>(&body);
    match target.split_once('.').unwrap_or_default() {
        ("DynamoDB_20120810", _) => {
            let mut request = http::Request::new(body.clone());
            *request.headers_mut() = headers;
            data.table.answer(&request).map(|response| response.map(axum::body::Body::from))
        }
        ("AmazonSQS", action) => sqs(data, action, input()?).await.map(|output| reply(StatusCode::OK, output)),
        ("AmazonSSM", "GetParameter") => secret(data, &input()?.name, "ParameterNotFound").await,
        ("secretsmanager", "GetSecretValue") => secret(data, &input()?.secret_id, "ResourceNotFoundException").await,
        _ => Err(format!("the local stack does not serve {target}").into()),
    }
}

async fn secret(data: &Data, name: &str, missing: &str) -> Result<Response, Cause> {
    Ok(match data.secrets.get(Service::Ssm, name).await? {
        Some(value) => {
            let value = value.expose_secret();
            reply(StatusCode::OK, json!({"Parameter": {"Value": value}, "SecretString": value}))
        }
        None => fault(missing, format!("{name:?}")),
    })
}

/// Some SDKs check it.
fn checksum(body: &str) -> String {
    format!("{:x}", md5::compute(body))
}

async fn sqs(data: &Data, action: &str, input: Input) -> Result<Value, Cause> {
    let seconds = |given: Option<u64>| Duration::from_secs(given.unwrap_or(0).min(43_200));
    let name = input.queue_url;
    let addresses =
        Queue::ALL.into_iter().flat_map(|queue| [(queue, Address::Live(queue)), (queue, Address::Dead(queue))]);
    let mut addresses =
        addresses.filter(|(_, address)| name.trim_end_matches(".fifo").ends_with(&format!("/{}", address.name())));
    let (queue, address) =
        addresses.next().ok_or("the queue URL must end in /events, /work, /deliveries, /output or /ordered.fifo")?;
    let (queues, receipt) = (&data.queues, input.receipt_handle);
    Ok(match action {
        "SendMessage" => {
            let body = input.message_body;
            let output = json!({"MessageId": checksum(&body), "MD5OfMessageBody": checksum(&body)});
            let (group, dedup_id) = (input.message_group_id, input.message_deduplication_id);
            queues
                .send(queue, Outgoing { body, delay: seconds(input.delay_seconds), group, dedup_id })
                .await
                .map(|()| output)?
        }
        "ReceiveMessage" => {
            let limit = input.max_number_of_messages.unwrap_or(1).min(10);
            let deadline = tokio::time::Instant::now() + seconds(input.wait_time_seconds);
            let mut messages = queues.receive(address, limit).await?;
            while messages.is_empty() && tokio::time::Instant::now() < deadline {
                tokio::time::sleep(Duration::from_millis(100)).await;
                messages = queues.receive(address, limit).await?;
            }
            json!({"Messages": messages.into_iter().map(message).collect::<Value>()})
        }
        "DeleteMessage" => queues.delete(vec![receipt]).await.map(|()| json!({}))?,
        "ChangeMessageVisibility" => {
            queues.hide(queue, &receipt, seconds(input.visibility_timeout)).await.map(|()| json!({}))?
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
) -> Result<Bytes, ApiError> {
    let bytes = data.blobs.load(&key).await?;
    let range = header(&headers, "range").and_then(|range| range.strip_prefix("bytes=")?.split_once('-'));
    let bound = |text: &str, past: usize| {
        text.parse().map_or(bytes.len(), |at: usize| bytes.len().min(at.saturating_add(past)))
    };
    Ok(range.map_or(bytes.clone(), |(first, last)| bytes.slice(bound(first, 0)..bound(last, 1).max(bound(first, 0)))))
}

async fn delete_object(State(data): State<Arc<Data>>, Path((_, key)): Path<(String, String)>) -> Result<(), ApiError> {
    data.blobs.load(&key).await?;
    Ok(data.blobs.delete(&key).await?)
}

async fn put_object(
    State(data): State<Arc<Data>>,
    Path((_, key)): Path<(String, String)>,
    body: Bytes,
) -> Result<(), ApiError> {
    if !is_key(&key) {
        return Err(Code::InvalidRequest.because("that is not a blob's key").into());
    }
    Ok(data.blobs.put(&key, body).await?)
}
