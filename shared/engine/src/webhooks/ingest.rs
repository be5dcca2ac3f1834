//! `POST /webhooks/{source}`. It touches no table, and answers 2xx only once the queue has the request.

use std::net::IpAddr;
use std::sync::Mutex;

use bytes::Bytes;
use http::{Method, Response, StatusCode, header};
use jiff::{SignedDuration, Timestamp};
use platform::gateway::Sender;
use platform::lock;
use platform::queue::Queue;
use providers::schemes::Signed;
use rules::error::OrTransient;
use rules::events::decision::Decision;
use rules::ids::TraceId;
use rules::wire::Request;
use rules::{Code, Error, Result};
use serde_json::json;

use super::envelope::{Envelope, Origin};
use super::trace;
use super::verify::Verifier;
use crate::decision_log::AuditLine;
use crate::settings::Source;
use crate::stack::Platform;

/// What still fits Lambda's 6 MB payload once API Gateway has base64-encoded it.
pub const MAX_BODY_BYTES: usize = 4 << 20;
const BACKLOG_MAX_AGE: SignedDuration = SignedDuration::from_secs(1);

pub struct Ingest {
    platform: Platform,
    verifier: Verifier,
    backlog: Mutex<Option<(Timestamp, u64)>>,
}

impl Ingest {
    pub fn new(platform: Platform) -> Self {
        let verifier = Verifier::new(platform.host.clone(), platform.secrets.clone());
        Self { platform, verifier, backlog: Mutex::default() }
    }

    /// Opens the connection to SQS during init, when Lambda gives a function more CPU than it does later.
    pub async fn warm_up(&self) {
        // The first request meets, and reports, any fault that this one does.
        let _ = tokio::time::timeout(self.platform.settings.ingest.ack_timeout(), self.backlog()).await;
    }

    pub async fn handle(&self, request: Request) -> Response<String> {
        let trace_id = trace::mint(&self.platform.host, self.platform.host.now());
        let name = source_name(&request).to_owned();
        let source = self.platform.settings.source(&name);
        // A stranger's path is not worth logging.
        let known = source.is_ok().then_some(name.as_str());
        let accepted = match source {
            Ok(source) => self.accept(source, request, &trace_id).await,
            Err(unknown) => Err(unknown),
        };
        accepted.unwrap_or_else(|error| {
            let line = AuditLine { source: known, ..AuditLine::new(Some(&trace_id), Decision::Rejected) };
            line.because(&error).write(&self.platform.host);
            refusal(error.code(), &trace_id)
        })
    }

    async fn accept(&self, source: &Source, request: Request, trace_id: &TraceId) -> Result<Response<String>> {
        check_sender(source, &request)?;
        let (head, body) = request.into_parts();
        if head.method != Method::POST {
            return Err(Code::MethodNotAllowed.because(format!("the method is {}", head.method)));
        }
        if body.len() > MAX_BODY_BYTES {
            return Err(Code::TooLarge.because(format!("the body has {} bytes", body.len())));
        }
        let signed =
            Signed { path: head.uri.path(), headers: &head.headers, body: &body, now: self.platform.host.now() };
        if let Some(reply) = self.verifier.handshake(source, &signed).await? {
            let mut response = acknowledgement(source);
            response.headers_mut().extend([reply]);
            return Ok(response);
        }
        let verified = self.verifier.verify(source, &signed).await?;
        if source.provider.scheme.is_set_up_test(&body) {
            self.platform.host.log("set_up_test", json!({"source": source.name, "trace_id": trace_id}));
            return Ok(acknowledgement(source));
        }
        let mut envelope = Envelope::new(&self.platform.host, source, Origin::Webhook);
        envelope.trace_id = trace_id.clone();
        envelope.secret = Some(verified.by);
        envelope.headers = verified.headers;
        envelope.received_at = trace::received_at(trace_id).unwrap_or(envelope.received_at);
        let queued =
            tokio::time::timeout(self.platform.settings.ingest.ack_timeout(), self.enqueue(envelope, body)).await;
        queued
            .or_transient("waiting for the queue")
            .flatten()
            .map_err(|error| Code::SlowAck.because(error.to_string()))?;
        Ok(acknowledgement(source))
    }

    async fn enqueue(&self, envelope: Envelope, body: Bytes) -> Result<()> {
        if let Some(limit) = self.platform.settings.ingest.queue_maxsize {
            match self.backlog().await {
                Ok(backlog) if backlog > limit.0 => {
                    return Err(Error::transient(
                        "queueing",
                        format!("the backlog of {backlog} is over queue_maxsize"),
                    ));
                }
                Ok(_) => {}
                // Not knowing the backlog is no reason to turn a webhook away.
                Err(error) => self.platform.host.warn(&envelope.trace_id, &error),
            }
        }
        envelope.send(&self.platform, body).await
    }

    async fn backlog(&self) -> Result<u64> {
        let now = self.platform.host.now();
        let known = *lock(&self.backlog);
        if let Some((_, backlog)) = known.filter(|(at, _)| now.duration_since(*at) < BACKLOG_MAX_AGE) {
            return Ok(backlog);
        }
        let backlog = self.platform.queues.backlog(Queue::Events).await?;
        *lock(&self.backlog) = Some((now, backlog));
        Ok(backlog)
    }
}

/// Read from the end of the path, so that a stage or a custom domain's base path in front does no harm.
fn source_name(request: &Request) -> &str {
    request.uri().path().trim_end_matches('/').rsplit_once("/webhooks/").map_or("", |(_, name)| name)
}

/// Goes by the address that API Gateway saw. `X-Forwarded-For` is the sender's own claim.
fn check_sender(source: &Source, request: &Request) -> Result<()> {
    let Some(networks) = &source.sender_networks else { return Ok(()) };
    let sender = request.extensions().get::<Sender>().map_or("", |sender| &sender.0);
    if sender.parse().is_ok_and(|ip: IpAddr| networks.iter().any(|network| network.contains(&ip.to_canonical()))) {
        return Ok(());
    }
    Err(Code::ForbiddenSender.because(format!("{sender:?} is outside sender_networks")))
}

fn acknowledgement(source: &Source) -> Response<String> {
    let ack = source.provider.ack;
    response(ack.status, ack.content_type, ack.body.into())
}

/// The sender may be a stranger, so the cause stays in the log, under the trace id.
fn refusal(code: Code, trace_id: &TraceId) -> Response<String> {
    let (code, message) = match code {
        Code::BadSignature => (code, "the signature or its timestamp is not valid; `settlehook verify` says why"),
        Code::UnknownSource => (code, "no source has this name; post to /webhooks/{source}"),
        Code::TooLarge => (code, "the body is larger than 4 MiB"),
        Code::ForbiddenSender => (code, "this source does not take webhooks from your address"),
        Code::MethodNotAllowed => (code, "send webhooks with POST"),
        _ => (Code::SlowAck, "the webhook could not be accepted just now; send it again"),
    };
    response(
        code.status(),
        "application/json",
        json!({"error": code, "message": message, "trace_id": trace_id}).to_string(),
    )
}

fn response(status: StatusCode, content_type: &'static str, body: String) -> Response<String> {
    let mut response = Response::new(body);
    *response.status_mut() = status;
    response.headers_mut().insert(header::CONTENT_TYPE, header::HeaderValue::from_static(content_type));
    response
}
