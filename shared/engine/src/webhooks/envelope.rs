//! The message that carries one verified request from ingest to the consumer.

use std::sync::LazyLock;

use base64::Engine;
use base64::engine::{Simd, general_purpose};
use bytes::Bytes;
use jiff::Timestamp;
use platform::blobs::{Blobs, IN_TRANSIT, key_for};
use platform::host::Host;
use platform::queue::Queue;
use platform::store::FORMAT;
use providers::Headers;
use providers::layout::Arrival;
use rules::ids::TraceId;
use rules::{Code, Result, text};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::trace;
use crate::settings::Source;
use crate::stack::Platform;

/// Leaves room for base64 and the other fields within SQS's 1 MiB.
pub const MAX_INLINE_BODY_BYTES: usize = 700 << 10;

static BASE64: LazyLock<Simd> = LazyLock::new(|| Simd::standard(general_purpose::PAD));

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[default]
    Webhook,
    /// Pulled from the provider's API.
    Backfill,
    /// A copy of a stored event, sent to prove that it has no second effect.
    Drill,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Envelope {
    pub v: u32,
    pub trace_id: TraceId,
    pub source: String,
    pub received_at: Timestamp,
    pub origin: Origin,
    /// Fixed on receipt: what was accepted in shadow mode stays without effect after the source goes live.
    pub shadow: bool,
    /// The reference of the secret or key that matched.
    pub secret: Option<String>,
    pub headers: Headers,
    /// Set when the body is one event cut out of a batch: its place in the request.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub place: Option<usize>,
    /// An operator has ruled that this conflicting event is a different one.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub as_new: bool,
    /// Base64, since SQS refuses some characters that JSON allows.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    body_ref: Option<String>,
}

/// Where a large body travels. No other message shares the blob, so it can be deleted when this one is done.
pub fn blob_key(trace_id: &TraceId, place: Option<usize>) -> String {
    let place = place.map(|place| place.to_string()).unwrap_or_default();
    key_for(&text::digest(&["envelope", trace_id, &place]), IN_TRANSIT)
}

impl Envelope {
    pub fn new(host: &Host, source: &Source, origin: Origin) -> Self {
        let received_at = host.now();
        Self {
            v: FORMAT,
            trace_id: trace::mint(host, received_at),
            source: source.name.clone(),
            received_at,
            origin,
            shadow: source.shadow,
            secret: None,
            headers: Headers::new(),
            place: None,
            as_new: false,
            body: None,
            body_ref: None,
        }
    }

    pub fn arrival(&self) -> Arrival<'_> {
        Arrival { trace_id: &self.trace_id, headers: &self.headers, is_format_1: self.v == 1 }
    }

    /// The queue message that carries `body`.
    pub async fn seal(mut self, blobs: &dyn Blobs, body: Bytes) -> Result<String> {
        self.body = None;
        self.body_ref = None;
        if body.len() > MAX_INLINE_BODY_BYTES {
            let key = blob_key(&self.trace_id, self.place);
            blobs.put(&key, body).await?;
            self.body_ref = Some(key);
            return Ok(text::json(&self));
        }
        // Base64 needs no escaping, so the body joins as the last field without being searched for any.
        let mut message = text::json(&self);
        message.pop();
        message.push_str(r#","body":""#);
        message.reserve(body.len().div_ceil(3) * 4 + 2);
        BASE64.encode_string(body, &mut message);
        Ok(message + r#""}"#)
    }

    pub async fn send(self, platform: &Platform, body: Bytes) -> Result<()> {
        platform.queues.send(Queue::Events, self.seal(&*platform.blobs, body).await?.into()).await
    }

    /// The blob that is this message's alone. A dead letter's is the letter's, and one of format 1 may be shared.
    pub fn own_blob(&self) -> Option<String> {
        self.body_ref.clone().filter(|key| *key == blob_key(&self.trace_id, self.place))
    }

    pub async fn take_body(&mut self, blobs: &dyn Blobs) -> Result<Bytes> {
        if let Some(key) = self.body_ref.take() {
            return blobs.load(&key).await;
        }
        let body = self.body.take().and_then(|body| BASE64.decode(body).ok());
        body.map(Bytes::from).ok_or_else(|| Code::MalformedMessage.because("the envelope has no base64 body"))
    }
}
