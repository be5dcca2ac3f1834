use axum::extract::State;
use serde::Deserialize;

use super::extract::{Id, Why};
use super::jobs::Part;
use super::{Answer, App, Body, Caller, Params, ok, raw};
use crate::reports::{breaks, record};
use crate::store::PageRequest;

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer {
    ok(record::list(&stack, caller.scope(), &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    ok(record::get(&stack, caller.scope(), &id).await?)
}

pub async fn file(State(stack): App, caller: Caller, Id(id): Id, Params(Part { part }): Params<Part>) -> Answer {
    raw(record::part(&stack, &record::get(&stack, caller.scope(), &id).await?.file_parts, part).await?)
}

pub async fn results(State(stack): App, caller: Caller, Id(id): Id, Params(Part { part }): Params<Part>) -> Answer {
    raw(record::part(&stack, &record::get(&stack, caller.scope(), &id).await?.result_parts, part).await?)
}

#[derive(Deserialize)]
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
) -> Answer {
    ok(breaks::list(&stack, caller.scope(), filter.state, filter.source.as_deref(), &page).await?)
}

pub async fn show_break(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    ok(breaks::get(&stack, caller.scope(), &id).await?)
}

pub async fn close_break(State(stack): App, caller: Caller, Id(id): Id, Body(why): Body<Why>) -> Answer {
    ok(breaks::close(&stack, caller.scope(), &id, why.reason.0, &caller.actor).await?)
}
