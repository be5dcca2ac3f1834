use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Id, Reason, Why};
use super::jobs::Part;
use super::{Answer, App, Body, Caller, Params, RawAnswer, ok, raw};
use crate::ids::{BreakId, ReportId};
use crate::jobs;
use crate::reports::breaks::{self, Break};
use crate::reports::job;
use crate::reports::record::{self, Report};
use crate::store::{Page, PageRequest};

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer<Page<Report>> {
    ok(record::list(&stack, caller.scope(), &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<ReportId>) -> Answer<Report> {
    ok(record::get(&stack, caller.scope(), &id).await?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct ApprovedReport {
    #[serde(flatten)]
    pub report: Report,
    /// The job that applies its lines.
    pub applied_by: jobs::View,
}

pub async fn approve(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Body(why): Body<Why>,
) -> Answer<ApprovedReport> {
    let report = record::get(&stack, caller.scope(), &id).await?;
    let (report, applied_by) = job::approve(&stack, report, &caller.actor, why.reason.0).await?;
    ok(ApprovedReport { report, applied_by })
}

pub async fn file(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Params(Part { part }): Params<Part>,
) -> RawAnswer {
    raw(record::part(&stack, &record::get(&stack, caller.scope(), &id).await?.file_parts, part).await?)
}

pub async fn results(
    State(stack): App,
    caller: Caller,
    Id(id): Id<ReportId>,
    Params(Part { part }): Params<Part>,
) -> RawAnswer {
    raw(record::part(&stack, &record::get(&stack, caller.scope(), &id).await?.result_parts, part).await?)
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
    page: PageRequest,
) -> Answer<Page<Break>> {
    let source = filter.source.as_deref().map(|name| stack.settings.stored_name(name));
    ok(breaks::list(&stack, caller.scope(), filter.state, source, &page).await?)
}

pub async fn show_break(State(stack): App, caller: Caller, Id(id): Id<BreakId>) -> Answer<Break> {
    ok(breaks::get(&stack, caller.scope(), &id).await?)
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
    let found = breaks::get(&stack, caller.scope(), &id).await?;
    ok(found.close(&stack, close.version, close.reason.0, &caller.actor).await?)
}
