//! Taking a job.

use bytes::Bytes;
use futures_util::future::try_join_all;
use platform::blobs::Blobs;
use platform::host::Host;
use platform::pointer::Pointer;
use platform::store::due::{Lane, Work};
use platform::store::{Condition, Contention, Item, Key, Write};
use rules::access::Actor;
use rules::ids::{EndpointId, JobId, UploadId};
use rules::scope::Scope;
use rules::text::{self, check_name, check_text, digest};
use rules::time::{DAY, at_once};
use rules::{Code, Result};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::commit::Change;
use super::job::{File, Job, Status};
use super::kind::JobKind;
use super::query;
use super::uploads::{self, NewUpload};
use super::view::View;
use crate::deliveries::endpoints;
use crate::idempotency;
use crate::stack::Stack;

/// With its other writes, a job's last change still fits one transaction.
pub const MAX_FILES: usize = 40;
const MAX_PARAMS_BYTES: usize = 16 << 10;

#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    pub kind: String,
    #[serde(default)]
    pub params: serde_json::Map<String, Value>,
    /// Names the work in business terms, so that asking for it again runs nothing.
    pub key: Option<String>,
    pub endpoint: Option<EndpointId>,
    #[serde(default)]
    pub uploads: Vec<UploadId>,
    #[serde(skip)]
    pub files: Vec<(NewUpload, Bytes)>,
}

/// The item that says which job has a business key.
struct KeyClaim {
    key: Key,
    version: u64,
}

enum BusinessKey {
    NotGiven,
    Free(KeyClaim),
    HeldBy(Box<View>),
}

/// Answers with the new job, or with the one that has its key unless that one failed or was cancelled.
pub async fn submit(
    stack: &Stack,
    kind: &dyn JobKind,
    client: &str,
    by: Option<&Actor>,
    mut submission: Submission,
) -> Result<View> {
    // One id for every try, because a write that seemed to fail may have been applied, or may yet be.
    let id = idempotency::new_id::<JobId>(&stack.host);
    if idempotency::is_retry()
        && let Some((job, stored)) = query::find(&stack.store, &stack.host, Scope::Everyone, &id).await?
    {
        return query::detail(&*stack.blobs, &job, &stored).await;
    }
    let params = check(stack, kind, client, &mut submission).await?;
    let content = kind.keys_by_content().then(|| {
        let files: Vec<_> = submission.files.iter().map(|(_, bytes)| text::sha256(bytes)).collect();
        text::json(&(&params, files, &submission.uploads))
    });
    let (mut contention, mut attached) = (Contention::new(&stack.host), None);
    loop {
        let claim = match claim_key(stack, client, by, &submission, content.as_deref()).await? {
            BusinessKey::NotGiven => None,
            BusinessKey::Free(claim) => Some(claim),
            BusinessKey::HeldBy(job) => return Ok(*job),
        };
        let mut files = match &attached {
            Some(files) => Vec::clone(files),
            None => attached
                .insert(store_files(&stack.host, &*stack.blobs, std::mem::take(&mut submission.files)).await?)
                .clone(),
        };
        let uploaded =
            try_join_all(submission.uploads.iter().map(|id| uploads::take(&stack.store, &*stack.blobs, client, id)))
                .await?;
        let (uploaded, writes): (Vec<_>, Vec<_>) = uploaded.into_iter().unzip();
        files.extend(uploaded);
        let now = stack.host.now();
        let mut change = Change::of(&Job {
            id: id.clone(),
            client: client.into(),
            kind: submission.kind.clone(),
            key: submission.key.clone(),
            params: params.clone(),
            endpoint: submission.endpoint.clone(),
            submitted_by: by.cloned(),
            status: Status::Pending,
            files,
            done: 0,
            checkpoint: Value::Null,
            tries: 0,
            error: None,
            due_at: Some(at_once(now)),
            created_at: now,
            finished_at: None,
            version: 0,
        });
        change.writes = writes;
        change.writes.extend(claim.map(|KeyClaim { key, version }| {
            // It outlives any job that it can point at.
            let item = Item::new(&key, &change.job.id).versioned(version + 1).expiring(Some(now + DAY * 60));
            Write::Put(item, Condition::Version(version))
        }));
        change.raise(stack, "created");
        if let Some(job) = change.commit(stack).await? {
            Pointer::new(Lane::new(Work::Job, &job.kind), Job::key_of(&job.id))
                .wake_at(&stack.host, &*stack.queues, now)
                .await;
            return Ok(job.view(None));
        }
        contention.wait().await?;
        if let Some((job, stored)) = query::find(&stack.store, &stack.host, Scope::Everyone, &id).await? {
            return query::detail(&*stack.blobs, &job, &stored).await;
        }
    }
}

async fn check(stack: &Stack, kind: &dyn JobKind, client: &str, submission: &mut Submission) -> Result<Value> {
    let params = Value::Object(std::mem::take(&mut submission.params));
    let files = submission.files.len() + submission.uploads.len();
    if files > MAX_FILES || text::json(&params).len() > MAX_PARAMS_BYTES {
        return Err(Code::TooLarge.because(format!("a job takes at most {MAX_FILES} files and 16 KiB of params")));
    }
    if submission.uploads.iter().collect::<std::collections::BTreeSet<_>>().len() < submission.uploads.len() {
        return Err(Code::InvalidRequest.because("uploads names one upload twice"));
    }
    submission.key.iter().try_for_each(|key| check_text("key", key, 255))?;
    kind.check(stack, client, &params, files)?;
    if let Some(id) = &submission.endpoint {
        check_name("endpoint", id)?;
        endpoints::get(&stack.store, Scope::Client(client), id).await?;
    }
    Ok(params)
}

async fn claim_key(
    stack: &Stack,
    client: &str,
    by: Option<&Actor>,
    submission: &Submission,
    content: Option<&str>,
) -> Result<BusinessKey> {
    let Some(name) = &submission.key else { return Ok(BusinessKey::NotGiven) };
    let key =
        Key::new(format!("job_key#{}", digest(&[client, &submission.kind, name, content.unwrap_or_default()])), "job");
    // What a file counts for depends on who sent it, so one key's job never stands in for another's, or for ours.
    let stands_in = |job: &Job| {
        let is_trusted = job.submitted_by.as_ref().is_none_or(|first| by.is_some_and(|by| by.id == first.id));
        !matches!(job.status, Status::Failed | Status::Cancelled) && (content.is_none() || is_trusted)
    };
    let Some(item) = stack.store.get(&key).await? else { return Ok(BusinessKey::Free(KeyClaim { key, version: 0 })) };
    match query::find(&stack.store, &stack.host, Scope::Everyone, &item.doc()?).await? {
        Some((job, stored)) if stands_in(&job) => {
            query::detail(&*stack.blobs, &job, &stored).await.map(|job| BusinessKey::HeldBy(job.into()))
        }
        _ => Ok(BusinessKey::Free(KeyClaim { key, version: item.number("version")?.try_into().unwrap_or(0) })),
    }
}

async fn store_files(host: &Host, blobs: &dyn Blobs, files: Vec<(NewUpload, Bytes)>) -> Result<Vec<File>> {
    try_join_all(files.into_iter().map(|(new, bytes)| async {
        let file = uploads::place(host, new)?;
        blobs.put(&file.blob, bytes).await.map(|()| file)
    }))
    .await
}
