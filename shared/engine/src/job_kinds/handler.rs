//! The user's own kinds: each file goes to their Lambda function or URL. docs/jobs.md has the protocol.

use std::time::Duration;

use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use platform::blobs::{Blobs, Link};
use platform::secrets::{CACHED, Secret};
use rules::error::OrTransient;
use rules::text::{check_name, excerpt, parse_json};
use rules::{Code, Error, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use crate::deliveries::signing;
use crate::jobs::kind::{Advance, JobKind, default_retries};
use crate::jobs::{Failure, Job};
use crate::sealing;
use crate::settings::{Handler, JobKindSettings};
use crate::stack::Stack;

/// In base64, this still fits Lambda's payload. A larger file is sent as a URL.
const MAX_INLINE_FILE_BYTES: u64 = 4 << 20;
const MAX_ANSWER_BYTES: usize = 32 << 10;
const MAX_EVENTS: usize = 10;
const LINK_LIFE: Duration = Duration::from_secs(900);

pub struct UserKind<'a>(pub &'a JobKindSettings);

/// The answer is the file's result, whole. These two of its members also mean something to us.
#[derive(Deserialize)]
struct Answer {
    #[serde(default)]
    events: Vec<Raised>,
    error: Option<Failure>,
}

#[derive(Deserialize)]
struct Raised {
    r#type: String,
    #[serde(default)]
    data: Value,
}

/// What signs calls to the kind's URL.
pub async fn secret(stack: &Stack, name: &str, settings: &JobKindSettings) -> Result<Secret> {
    match &settings.secret {
        Some(reference) => stack.secrets.get(reference, CACHED).await,
        None => sealing::derived(stack, &format!("job kind {name}")).await,
    }
}

async fn request_body(blobs: &dyn Blobs, job: &Job) -> Result<Value> {
    let mut body = json!({"job_id": job.id, "kind": job.kind, "client": job.client, "params": job.params, "idempotency_key": job.idempotency_key(), "file": null});
    if let Some(file) = job.file() {
        body["file"] =
            json!({"index": job.done, "name": file.name, "content_type": file.content_type, "size": file.size});
        match file.size {
            0 => body["file"]["content_base64"] = "".into(),
            1..=MAX_INLINE_FILE_BYTES => {
                body["file"]["content_base64"] = BASE64_STANDARD.encode(blobs.load(&file.blob).await?).into()
            }
            _ => body["file"]["url"] = blobs.link(&file.blob, Link::Get, LINK_LIFE)?.into(),
        }
    }
    Ok(body)
}

impl UserKind<'_> {
    async fn post(&self, stack: &Stack, job: &Job, url: &str, body: String) -> Result<Advance> {
        // A secret that is missing can be put right, so the file waits for it.
        let secret = secret(stack, &job.kind, self.0).await.or_transient("signing the call")?;
        let key = job.idempotency_key();
        let request = signing::signed_post(url, &key, stack.host.now(), &[secret], body.as_bytes())
            .or_transient("signing the call")?;
        let request = request
            .header("idempotency-key", &key)
            .header("x-job-id", job.id.as_str())
            .body(body.into())
            .or_transient("calling the handler")?;
        let response = stack.host.http.send(request).await.or_transient("calling the handler")?;
        match (response.status().as_u16(), read_answer(response.body())) {
            (200..300, answer) => answer,
            (status @ (401 | 403 | 408 | 409 | 425 | 429 | 500..), _) => {
                Err(Error::transient("calling the handler", format!("it answered {status}")))
            }
            (_, failed @ Ok(Advance::Failed(_))) => failed,
            (status, _) => Err(Code::HandlerFailed.because(format!("the handler answered {status}"))),
        }
    }
}

fn read_answer(body: &[u8]) -> Result<Advance> {
    if body.len() > MAX_ANSWER_BYTES {
        return Err(Code::HandlerFailed.because("the handler's answer is larger than 32 KiB"));
    }
    let result: Value = if body.is_empty() { Value::Null } else { parse_json(body, Code::HandlerFailed)? };
    let Answer { events, error } = if result.is_object() {
        parse_json(body, Code::HandlerFailed)?
    } else {
        Answer { events: Vec::new(), error: None }
    };
    if let Some(Failure { code, message }) = error {
        return Ok(Advance::Failed(Failure { code: excerpt(&code), message: excerpt(&message) }));
    }
    if events.len() > MAX_EVENTS || events.iter().any(|event| check_name("type", &event.r#type).is_err()) {
        return Err(Code::HandlerFailed
            .because(format!("a handler may raise {MAX_EVENTS} events a file, each with a plain name as its type")));
    }
    Ok(Advance::Done { result, events: events.into_iter().map(|event| (event.r#type, event.data)).collect() })
}

#[async_trait]
impl JobKind for UserKind<'_> {
    fn check(&self, stack: &Stack, _: &str, _: &Value, _: usize) -> Result<()> {
        match (&self.0.handler, &stack.aws) {
            (Handler::Lambda(_), None) => Err(Code::InvalidRequest
                .because("the local stack cannot call a lambda: handler; give the kind a loopback URL")),
            _ => Ok(()),
        }
    }

    async fn advance(&self, stack: &Stack, job: &Job) -> Result<Advance> {
        let body = request_body(&*stack.blobs, job).await?.to_string();
        match (&self.0.handler, &stack.aws) {
            (Handler::Url(url), _) => self.post(stack, job, url, body).await,
            (Handler::Lambda(function), Some(aws)) => read_answer(&aws.invoke(function, body).await?),
            (Handler::Lambda(_), None) => {
                Err(Code::InvalidSettings.because("the local stack cannot call a lambda: handler"))
            }
        }
    }

    fn result(&self, job: &Job, mut results: Vec<Value>) -> Value {
        if job.files.is_empty() {
            return results.pop().unwrap_or_default();
        }
        let files = job
            .files
            .iter()
            .zip(results)
            .map(|(file, result)| json!({"name": file.name, "result": result, "error": file.error}));
        json!({"files": files.collect::<Value>()})
    }

    fn timeout(&self) -> Duration {
        self.0.timeout()
    }

    fn retry_schedule(&self) -> Vec<Duration> {
        self.0.retry_schedule_s.as_ref().map_or_else(default_retries, |schedule| schedule.0.clone())
    }
}
