use axum::extract::State;
use serde_json::json;

use super::extract::{Id, Why};
use super::{Answer, App, Body, Caller, Params, ok};
use crate::dead_letters::{self, Filter, Redrive};
use crate::store::PageRequest;

pub async fn list(State(stack): App, caller: Caller, Params(filter): Params<Filter>, page: PageRequest) -> Answer {
    ok(dead_letters::list(&stack, caller.scope(), &filter, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    let (letter, item) = dead_letters::get(&stack, caller.scope(), &id).await?;
    let mut shown = json!(letter);
    shown["message"] = String::from_utf8_lossy(&item.body(&*stack.blobs).await?).into();
    ok(shown)
}

pub async fn redrive(State(stack): App, caller: Caller, Body(request): Body<Redrive>) -> Answer {
    ok(dead_letters::redrive(&stack, caller.scope(), &caller.actor, request).await?)
}

pub async fn discard(State(stack): App, caller: Caller, Id(id): Id, Body(why): Body<Why>) -> Answer {
    ok(dead_letters::discard(&stack, caller.scope(), &caller.actor, &id, &why.reason.0).await?)
}

pub async fn apply_as_new(State(stack): App, caller: Caller, Id(id): Id, Body(why): Body<Why>) -> Answer {
    ok(dead_letters::apply_as_new(&stack, caller.scope(), &caller.actor, &id, &why.reason.0).await?)
}
