//! Reading jobs. One whose time is up counts as gone, whether or not TTL has deleted it.

use platform::blobs::Blobs;
use platform::host::Host;
use platform::store::{Index, Item, Listing, Page, PageRequest, Store};
use rules::ids::JobId;
use rules::scope::Scope;
use rules::text::label;
use rules::{Code, Result};

use super::job::{Job, LIFE, Status};
use super::view::View;

pub(super) fn partition(scope: Scope<'_>, status: Status) -> String {
    format!("jobs#{}#{}", scope.in_list_name(), label(&status))
}

fn is_live(host: &Host, job: &Job) -> bool {
    job.finished_at.is_none_or(|at| host.now() < at + LIFE)
}

pub(super) async fn find(store: &Store, host: &Host, scope: Scope<'_>, id: &JobId) -> Result<Option<(Job, Item)>> {
    let found = store.get_owned(&Job::key_of(id), scope, |job: &Job| Some(&job.client)).await?;
    Ok(found.filter(|(job, _)| is_live(host, job)))
}

pub async fn get(store: &Store, host: &Host, scope: Scope<'_>, id: &JobId) -> Result<(Job, Item)> {
    find(store, host, scope, id)
        .await?
        .ok_or_else(|| Code::NotFound.because(format!("there is no job {id}; jobs expire 7 days after they end")))
}

/// The job with its result, which `stored` holds.
pub async fn detail(blobs: &dyn Blobs, job: &Job, stored: &Item) -> Result<View> {
    Ok(job.view(serde_json::from_slice(&stored.body(blobs).await?).ok().as_ref()))
}

pub async fn list(
    store: &Store,
    host: &Host,
    scope: Scope<'_>,
    status: Option<Status>,
    page: &PageRequest,
) -> Result<Page<View>> {
    let statuses = Status::ALL.into_iter().filter(|each| status.is_none_or(|status| status == *each));
    let listing = Listing::new(Index::of(scope), statuses.map(|status| partition(scope, status)).collect());
    let jobs: Page<Job> = store.list_docs(&listing, page).await?;
    Ok(jobs.filter_map(|job| is_live(host, &job).then(|| job.view(None))))
}
