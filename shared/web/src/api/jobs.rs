use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request, State};
use engine::Stack;
use engine::job_kinds::{self, export, handler};
use engine::jobs::submit::{self, MAX_FILES, Submission};
use engine::jobs::uploads::{self, NewUpload, UploadLink};
use engine::jobs::{self, Job, Status, View, query};
use engine::reports::job;
use http::StatusCode;
use platform::secrets::ExposeSecret;
use platform::store::{Item, Page};
use rules::ids::JobId;
use rules::jobs::{RECONCILE, access_to_read, access_to_run};
use rules::text::{excerpt, parse_json};
use rules::wire::header;
use rules::{Code, Error, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::App;
use super::answer::{Answer, ApiError, RawAnswer, ok, raw};
use super::caller::Caller;
use super::extract::{Body, Id, Paged, Params};
use super::models::KindSecret;
use super::operation::{Input, Operation};

/// What still fits Lambda's payload in base64.
pub const MAX_SUBMISSION_BYTES: usize = 4200 << 10;

fn unreadable(error: MultipartError) -> Error {
    match error.status() {
        StatusCode::PAYLOAD_TOO_LARGE => {
            Code::TooLarge.because("the form is larger than 4 MiB; send large files through POST /v1/uploads")
        }
        _ => Code::InvalidRequest.because(error.body_text()),
    }
}

/// A multipart form, or JSON where there are no files to attach.
pub struct Submitted(Submission);

impl<S: Send + Sync> FromRequest<S> for Submitted {
    type Rejection = ApiError;

    async fn from_request(request: Request, state: &S) -> Result<Self, ApiError> {
        if !header(request.headers(), "content-type").is_some_and(|kind| kind.starts_with("multipart/")) {
            return Body::from_request(request, state).await.map(|Body(submission)| Self(submission));
        }
        let mut form = Multipart::from_request(request, state)
            .await
            .map_err(|error| Code::InvalidRequest.because(error.body_text()))?;
        let mut submission = Submission::default();
        while let Some(field) = form.next_field().await.map_err(unreadable)? {
            let name = field.name().unwrap_or_default().to_owned();
            let (file_name, content_type) =
                (field.file_name().unwrap_or("file").to_owned(), field.content_type().map(Into::into));
            let bytes = field.bytes().await.map_err(unreadable)?;
            let text = || Some(String::from_utf8_lossy(&bytes).trim().to_owned()).filter(|text| !text.is_empty());
            match name.as_str() {
                "kind" => submission.kind = text().unwrap_or_default(),
                "key" => submission.key = text(),
                "endpoint" => submission.endpoint = text().map(Into::into),
                "uploads" => submission.uploads.extend(text().map(Into::into)),
                "params" if text().is_none() => {}
                "params" => {
                    submission.params = parse_json(&bytes, Code::InvalidRequest)
                        .map_err(|error| Code::InvalidRequest.because(format!("params: {error}")))?
                }
                "files" | "files[]" => submission
                    .files
                    .push((NewUpload { name: file_name, size: bytes.len() as u64, content_type }, bytes)),
                _ => {
                    let message = format!(
                        "unknown field {:?}; expected kind, params, key, endpoint, files or uploads",
                        excerpt(&name)
                    );
                    return Err(Code::InvalidRequest.because(message).into());
                }
            }
            if submission.files.len() > MAX_FILES {
                break;
            }
        }
        Ok(Self(submission))
    }
}

impl Input for Submitted {
    fn describe(operation: &mut Operation) {
        let mut form = operation.body::<Submission>();
        form["properties"]["files"] =
            json!({"type": "array", "maxItems": MAX_FILES, "items": {"type": "string", "format": "binary"}});
        operation.json["requestBody"]["content"]["multipart/form-data"] =
            json!({"schema": form, "encoding": {"params": {"contentType": "application/json"}}});
    }
}

async fn readable(stack: &Stack, caller: &Caller, id: &JobId) -> Result<(Job, Item)> {
    let (job, stored) = query::get(&stack.store, &stack.host, caller.scope(), id).await?;
    caller.needs(access_to_read(&job.kind))?;
    Ok((job, stored))
}

pub async fn submit(State(stack): App, caller: Caller, Submitted(submission): Submitted) -> Answer<View, 202> {
    caller.needs(access_to_run(&submission.kind))?;
    if submission.kind == RECONCILE && submission.params.contains_key(job::APPROVAL_PARAM) {
        return Err(Code::InvalidRequest.because("a report is approved with POST /v1/reports/{id}/approve").into());
    }
    let kind = job_kinds::named(&stack, &submission.kind)?;
    ok(submit::submit(&stack, &*kind, &caller.client, Some(&caller.actor), submission).await?)
}

pub async fn upload(State(stack): App, caller: Caller, Body(new): Body<NewUpload>) -> Answer<UploadLink, 201> {
    ok(uploads::begin(&stack, &caller.client, new).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct InStatus {
    status: Option<Status>,
}

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(InStatus { status }): Params<InStatus>,
    Paged(page): Paged,
) -> Answer<Page<View>> {
    ok(query::list(&stack.store, &stack.host, caller.scope(), status, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<JobId>) -> Answer<View> {
    let (job, stored) = readable(&stack, &caller, &id).await?;
    ok(query::detail(&*stack.blobs, &job, &stored).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Part {
    #[serde(default)]
    pub part: usize,
}

pub async fn output(
    State(stack): App,
    caller: Caller,
    Id(id): Id<JobId>,
    Params(Part { part }): Params<Part>,
) -> RawAnswer {
    let (job, stored) = readable(&stack, &caller, &id).await?;
    raw(export::part(&*stack.blobs, &job, &query::detail(&*stack.blobs, &job, &stored).await?.result, part).await?)
}

pub async fn cancel(State(stack): App, caller: Caller, Id(id): Id<JobId>) -> Answer<View> {
    caller.needs(access_to_run(&query::get(&stack.store, &stack.host, caller.scope(), &id).await?.0.kind))?;
    ok(jobs::cancel(&stack, caller.scope(), &id).await?.view(None))
}

/// The secrets that the stack has derived for kinds that name none.
pub async fn secrets(State(stack): App, Paged(page): Paged) -> Answer<Page<KindSecret>> {
    let mut data = Vec::new();
    for (name, kind) in stack.settings.jobs.iter().filter(|(_, kind)| kind.secret.is_none()) {
        data.push(KindSecret {
            kind: name.clone(),
            secret: handler::secret(&stack, name, kind).await?.expose_secret().into(),
        });
    }
    ok(page.cut(data)?)
}
