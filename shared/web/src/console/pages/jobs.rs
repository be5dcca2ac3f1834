use engine::jobs::{FileView, Status, View as Job};
use engine::reports::job::Reconciled;
use engine::search::{Findable, Thing};
use maud::{Markup, html};
use rules::Result;
use rules::jobs::RECONCILE;
use rules::text::label;
use serde::Deserialize;

use super::reconciliation;
use crate::console::view::layout::{Page, card, empty, facts, payload};
use crate::console::view::table::{Table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, grouped, link, listed, optional, sentence, text, time};
use crate::console::visit::{Visit, missing};

fn files_done(job: &Job) -> Markup {
    let progress = &job.progress;
    html! {
        @if progress.total_files != 0 { (progress.processed_files) " of " (progress.total_files) }
        @if progress.failed_files != 0 { ", " (progress.failed_files) " failed" }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let jobs = visit.list("/v1/jobs", &[("status", visit.query.get("status"))]).await?;
    let table = Table::<Job>::new()
        .column("Kind", |job| html! { (link(Findable::Job, &job.id, &job.kind)) small { (code(&job.id)) } })
        .column("Status", |job| badge(&job.status))
        .figures("Files", files_done)
        .column("Client", |job| text(&job.client))
        .column("Submitted", |job| time(&job.created_at));
    let body = html! {
        (tabs(visit, "status", "All", Status::ALL.map(|status| label(&status))))
        (table.paged(visit, &jobs, empty("No jobs here", "Start one with `settlehook jobs submit`.")))
    };
    Ok(Page::of("Jobs", "Newest first. A job is kept for 7 days after it ends.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Job, id).await?;
    let Thing::Job(job) = &found.detail else { return Err(missing(Findable::Job, id)) };
    let details = facts([
        ("Id", code(&job.id)),
        ("Client", text(&job.client)),
        ("Key", optional(&job.key, text)),
        ("Parameters", listed(&job.params)),
        ("Files done", files_done(job)),
        ("Submitted", time(&job.created_at)),
        ("Ended", optional(&job.finished_at, time)),
    ]);
    let table = Table::<FileView>::new()
        .column("Name", |file| html! { (file.name) small { (optional(&file.error, |error| text(&error.message))) } })
        .column("Status", |file| badge(&file.status))
        .figures("Bytes", |file| text(&grouped(&file.size.to_string())));
    let body = html! {
        @if let Some(error) = &job.error { p.notice.bad { (error.code) ": " (error.message) } }
        .split {
            div {
                @if !job.result.is_null() { (result(job)) }
                (timeline(&found))
            }
            div {
                (card("Details", details))
                @if !job.files.is_empty() { (card("Files", table.of(&job.files))) }
            }
        }
    };
    Ok(Page::new("Jobs", sentence(&found.summary), badge(&job.status), body))
}

fn result(job: &Job) -> Markup {
    if job.kind == RECONCILE
        && let Ok(reconciled) = Reconciled::deserialize(&job.result)
    {
        return reconciliation::result(&reconciled);
    }
    card("Result", payload(format!("{:#}", job.result).as_bytes()))
}
