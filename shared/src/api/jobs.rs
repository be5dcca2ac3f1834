use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request, State};
use http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::extract::Id;
use super::operation::{Input, Operation};
use super::{Answer, App, Body, Caller, Params, RawAnswer, ok, raw};
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::ids::JobId;
use crate::jobs::kinds::{export, handler};
use crate::jobs::submit::{self, MAX_FILES, Submission};
use crate::jobs::uploads::{self, NewUpload, UploadLink};
use crate::jobs::{self, Job, Status, View, query};
use crate::keys::Access;
use crate::platform::http::header;
use crate::platform::secrets::ExposeSecret;
use crate::reports::job as reconcile;
use crate::store::{Item, Page, PageRequest};
use crate::text::{excerpt, parse_json};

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
impl<S: Send + Sync> FromRequest<S> for Submission {
    type Rejection = Error;

    async fn from_request(request: Request, state: &S) -> Result<Self> {
        if !header(request.headers(), "content-type").is_some_and(|kind| kind.starts_with("multipart/")) {
            return Body::from_request(request, state).await.map(|Body(submission)| submission);
        }
        let mut form = Multipart::from_request(request, state)
            .await
            .map_err(|error| Code::InvalidRequest.because(error.body_text()))?;
        let mut submission = Self::default();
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
                    return Err(Code::InvalidRequest.because(message));
                }
            }
            if submission.files.len() > MAX_FILES {
                break;
            }
        }
        Ok(submission)
    }
}

impl Input for Submission {
    fn describe(operation: &mut Operation) {
        let mut form = operation.body::<Self>();
        form["properties"]["files"] =
            json!({"type": "array", "maxItems": MAX_FILES, "items": {"type": "string", "format": "binary"}});
        operation.json["requestBody"]["content"]["multipart/form-data"] =
            json!({"schema": form, "encoding": {"params": {"contentType": "application/json"}}});
    }
}

fn access_to_run(kind: &str) -> Access {
    if kind == reconcile::KIND { Access::Reconcile } else { Access::Pay }
}

/// A `feed` key reads reconciliations and no other job.
async fn readable(stack: &Stack, caller: &Caller, id: &JobId) -> Result<(Job, Item)> {
    let (job, stored) = query::get(stack, caller.scope(), id).await?;
    caller.needs(if job.kind == reconcile::KIND { Access::ReadReports } else { Access::Read })?;
    Ok((job, stored))
}

pub async fn submit(State(stack): App, caller: Caller, submission: Submission) -> Answer<View, 202> {
    caller.needs(access_to_run(&submission.kind))?;
    if submission.kind == reconcile::KIND && submission.params.contains_key(reconcile::APPROVAL_PARAM) {
        return Err(Code::InvalidRequest.because("a report is approved with POST /v1/reports/{id}/approve"));
    }
    ok(submit::submit(&stack, &caller.client, Some(&caller.actor), submission).await?)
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
    page: PageRequest,
) -> Answer<Page<View>> {
    ok(query::list(&stack, caller.scope(), status, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<JobId>) -> Answer<View> {
    let (job, stored) = readable(&stack, &caller, &id).await?;
    ok(query::detail(&stack, &job, &stored).await?)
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
    raw(export::part(&stack, &job, &query::detail(&stack, &job, &stored).await?.result, part).await?)
}

pub async fn cancel(State(stack): App, caller: Caller, Id(id): Id<JobId>) -> Answer<View> {
    caller.needs(access_to_run(&query::get(&stack, caller.scope(), &id).await?.0.kind))?;
    ok(jobs::cancel(&stack, caller.scope(), &id).await?.view(None))
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct KindSecret {
    pub kind: String,
    pub secret: String,
}

/// The secrets that the stack has derived for kinds that name none.
pub async fn secrets(State(stack): App, page: PageRequest) -> Answer<Page<KindSecret>> {
    let mut data = Vec::new();
    for (name, kind) in stack.settings.jobs.iter().filter(|(_, kind)| kind.secret.is_none()) {
        data.push(KindSecret {
            kind: name.clone(),
            secret: handler::secret(&stack, name, kind).await?.expose_secret().into(),
        });
    }
    ok(page.cut(data)?)
}
