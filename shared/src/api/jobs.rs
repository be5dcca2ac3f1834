use axum::extract::multipart::MultipartError;
use axum::extract::{FromRequest, Multipart, Request, State};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, answer, ok, raw};
use crate::error::{Code, Error, Result};
use crate::jobs::kinds::{export, handler};
use crate::jobs::submit::{self, MAX_FILES, Submission};
use crate::jobs::uploads::{self, NewUpload};
use crate::jobs::{self, Status, query};
use crate::keys::Access;
use crate::platform::http::header;
use crate::platform::secrets::ExposeSecret;
use crate::store::{Page, PageRequest};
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
                "endpoint" => submission.endpoint = text(),
                "uploads" => submission.uploads.extend(text()),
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

pub async fn submit(State(stack): App, caller: Caller, submission: Submission) -> Answer {
    if submission.kind == "reconcile" {
        caller.needs(Access::Operate)?;
    }
    answer(StatusCode::ACCEPTED, submit::submit(&stack, &caller.client, Some(&caller.actor), submission).await?)
}

pub async fn upload(State(stack): App, caller: Caller, Body(new): Body<NewUpload>) -> Answer {
    answer(StatusCode::CREATED, uploads::begin(&stack, &caller.client, new).await?)
}

#[derive(Deserialize)]
pub struct InStatus {
    status: Option<Status>,
}

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(InStatus { status }): Params<InStatus>,
    page: PageRequest,
) -> Answer {
    ok(query::list(&stack, caller.scope(), status, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    let (job, stored) = query::get(&stack, caller.scope(), &id).await?;
    ok(query::detail(&stack, &job, &stored).await?)
}

#[derive(Deserialize)]
pub struct Part {
    #[serde(default)]
    pub part: usize,
}

pub async fn output(State(stack): App, caller: Caller, Id(id): Id, Params(Part { part }): Params<Part>) -> Answer {
    let (job, stored) = query::get(&stack, caller.scope(), &id).await?;
    raw(export::part(&stack, &job, &query::detail(&stack, &job, &stored).await?["result"], part).await?)
}

pub async fn cancel(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    if query::get(&stack, caller.scope(), &id).await?.0.kind == "reconcile" {
        caller.needs(Access::Operate)?;
    }
    ok(jobs::cancel(&stack, caller.scope(), &id).await?.view(None))
}

/// The secrets that the stack has derived for kinds that name none.
pub async fn secrets(State(stack): App) -> Answer {
    let mut data = Vec::new();
    for (name, kind) in stack.settings.jobs.iter().filter(|(_, kind)| kind.secret.is_none()) {
        data.push(json!({"kind": name, "secret": handler::secret(&stack, name, kind).await?.expose_secret()}));
    }
    ok(Page { data, next_cursor: None })
}
