use axum::extract::State;
use engine::reports::record::{self, Report};
use engine::reports::{self, job};
use platform::store::Page;
use rules::ids::{BreakId, ReportId};
use rules::reports::breaks::{self, Break};
use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::answer::{Answer, RawAnswer, ok, raw};
use super::caller::Caller;
use super::extract::{Body, Id, Paged, Params, Reason, Why};
use super::jobs::Part;
use super::models::ApprovedReport;

pub async fn list(State(stack): App, caller: Caller, Paged(page): Paged) -> Answer<Page<Report>> {
    ok(record::list(&stack.store, caller.scope(), &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<ReportId>) -> Answer<Report> {
    ok(record::get(&stack.store, caller.scope(), &id).await?)
}

pub async fn approve(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Body(why): Body<Why>,
) -> Answer<ApprovedReport> {
    let report = record::get(&stack.store, caller.scope(), &id).await?;
    let (report, applied_by) = job::approve(&stack, report, &caller.actor, why.reason.0).await?;
    ok(ApprovedReport { report, applied_by })
}

pub async fn file(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Params(Part { part }): Params<Part>,
) -> RawAnswer {
    raw(record::part(&*stack.blobs, &record::get(&stack.store, caller.scope(), &id).await?.file_parts, part).await?)
}

pub async fn results(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Params(Part { part }): Params<Part>,
) -> RawAnswer {
    raw(record::part(&*stack.blobs, &record::get(&stack.store, caller.scope(), &id).await?.result_parts, part).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    #[serde(default)]
    state: breaks::State,
    source: Option<String>,
}

pub async fn list_breaks(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    Paged(page): Paged,
) -> Answer<Page<Break>> {
    let source = filter.source.as_deref().map(|name| stack.settings.stored_name(name));
    ok(reports::breaks::list(&stack.store, caller.scope(), filter.state, source, &page).await?)
}

pub async fn show_break(State(stack): App, caller: Caller, Id(id): Id<BreakId>) -> Answer<Break> {
    ok(reports::breaks::get(&stack.store, caller.scope(), &id).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloseBreak {
    reason: Reason,
    /// The break's `version` when you looked at it. If it has changed since, the call is refused.
    version: Option<u64>,
}

pub async fn close_break(
    State(stack): App,
    caller: Caller,
    Id(id): Id<BreakId>,
    Body(close): Body<CloseBreak>,
) -> Answer<Break> {
    let found = reports::breaks::get(&stack.store, caller.scope(), &id).await?;
    ok(reports::breaks::close(&stack.store, &stack.host, found, close.version, close.reason.0, &caller.actor).await?)
}
