use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::layout::{Page, card, empty, facts, payload};
use crate::console::view::table::{column, figures, paged, table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, grouped, items, link, plain, sentence, text, time};
use crate::console::visit::Visit;
use crate::jobs::Status;
use crate::search::Findable;
use crate::text::label;

fn files_done(job: &Value) -> Markup {
    let progress = &job["progress"];
    html! {
        @if progress["total_files"] != 0 { (text(&progress["processed_files"])) " of " (text(&progress["total_files"])) }
        @if progress["failed_files"] != 0 { ", " (text(&progress["failed_files"])) " failed" }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let jobs = visit.list("/v1/jobs", &[("status", visit.query.get("status"))]).await?;
    let columns = [
        column("Kind", |job| html! { (link(Findable::Job, &job["id"], &job["kind"])) small { (code(&job["id"])) } }),
        column("Status", |job| badge(&job["status"])),
        figures("Files", files_done),
        column("Client", |job| text(&job["client"])),
        column("Submitted", |job| time(&job["created_at"])),
    ];
    let body = html! {
        (tabs(visit, "status", "All", Status::ALL.map(|status| label(&status))))
        (paged(visit, &jobs, &columns, empty("No jobs here", "Start one with `settlehook jobs submit`.")))
    };
    Ok(Page::of("Jobs", "Newest first. A job is kept for 7 days after it ends.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Job, id).await?;
    let job = &found["detail"];
    let details = facts([
        ("Id", code(&job["id"])),
        ("Client", text(&job["client"])),
        ("Key", text(&job["key"])),
        ("Parameters", text(&job["params"])),
        ("Files done", files_done(job)),
        ("Submitted", time(&job["created_at"])),
        ("Ended", time(&job["finished_at"])),
    ]);
    let columns = [
        column("Name", |file| html! { (text(&file["name"])) small { (text(&file["error"]["message"])) } }),
        column("Status", |file| badge(&file["status"])),
        figures("Bytes", |file| html! { (grouped(&plain(&file["size"]))) }),
    ];
    let body = html! {
        @if !job["error"].is_null() { p.notice.bad { (text(&job["error"]["code"])) ": " (text(&job["error"]["message"])) } }
        .split {
            div {
                @match &job["result"] {
                    Value::Null => {},
                    result if job["kind"] == "reconcile" => (super::reconciliation::result(result)),
                    result => (card("Result", payload(format!("{result:#}").as_bytes()))),
                }
                (timeline(&found))
            }
            div {
                (card("Details", details))
                @if !items(&job["files"]).is_empty() { (card("Files", table(items(&job["files"]), &columns))) }
            }
        }
    };
    Ok(Page::new("Jobs", sentence(&plain(&found["summary"])), badge(&job["status"]), body))
}
