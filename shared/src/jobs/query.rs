//! Reading jobs. One whose time is up counts as gone, whether or not TTL has deleted it.

use super::commit::LIFE;
use super::{Job, Status, View};
use crate::Stack;
use crate::error::{Code, Result};
use crate::ids::JobId;
use crate::scope::Scope;
use crate::store::{Index, Item, Listing, Page, PageRequest};
use crate::text::label;

pub(super) fn partition(scope: Scope<'_>, status: Status) -> String {
    format!("jobs#{}#{}", scope.in_list_name(), label(&status))
}

fn is_live(stack: &Stack, job: &Job) -> bool {
    job.finished_at.is_none_or(|at| stack.host.now() < at + LIFE)
}

pub(super) async fn find(stack: &Stack, scope: Scope<'_>, id: &JobId) -> Result<Option<(Job, Item)>> {
    let found = stack.store.get_owned(&Job::key_of(id), scope, |job: &Job| Some(&job.client)).await?;
    Ok(found.filter(|(job, _)| is_live(stack, job)))
}

pub async fn get(stack: &Stack, scope: Scope<'_>, id: &JobId) -> Result<(Job, Item)> {
    find(stack, scope, id)
        .await?
        .ok_or_else(|| Code::NotFound.because(format!("there is no job {id}; jobs expire 7 days after they end")))
}

/// The job with its result, which `stored` holds.
pub async fn detail(stack: &Stack, job: &Job, stored: &Item) -> Result<View> {
    Ok(job.view(serde_json::from_slice(&stored.body(&*stack.blobs).await?).ok().as_ref()))
}

pub async fn list(stack: &Stack, scope: Scope<'_>, status: Option<Status>, page: &PageRequest) -> Result<Page<View>> {
    let statuses = Status::ALL.into_iter().filter(|each| status.is_none_or(|status| status == *each));
    let listing = Listing::new(Index::of(scope), statuses.map(|status| partition(scope, status)).collect());
    let jobs: Page<Job> = stack.store.list_docs(&listing, page).await?;
    Ok(jobs.filter_map(|job| is_live(stack, &job).then(|| job.view(None))))
}
