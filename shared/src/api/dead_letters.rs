use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::{Id, Why};
use super::{Answer, App, Body, Caller, Params, ok};
use crate::dead_letters::{self, Filter, Letter, Redrive, Redriven};
use crate::ids::LetterId;
use crate::store::{Page, PageRequest};

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    page: PageRequest,
) -> Answer<Page<Letter>> {
    ok(dead_letters::list(&stack, caller.scope(), &filter, &page).await?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct DeadLetterDetail {
    #[serde(flatten)]
    pub letter: Letter,
    /// The queue message, whole. Empty once it has been erased.
    pub message: String,
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<LetterId>) -> Answer<DeadLetterDetail> {
    let (letter, item) = dead_letters::get(&stack, caller.scope(), &id).await?;
    ok(DeadLetterDetail { letter, message: String::from_utf8_lossy(&item.body(&*stack.blobs).await?).into() })
}

pub async fn redrive(State(stack): App, caller: Caller, Body(request): Body<Redrive>) -> Answer<Redriven> {
    ok(dead_letters::redrive(&stack, caller.scope(), &caller.actor, request).await?)
}

pub async fn discard(State(stack): App, caller: Caller, Id(id): Id<LetterId>, Body(why): Body<Why>) -> Answer<Letter> {
    ok(dead_letters::discard(&stack, caller.scope(), &caller.actor, &id, &why.reason.0).await?)
}

pub async fn apply_as_new(
    State(stack): App,
    caller: Caller,
    Id(id): Id<LetterId>,
    Body(why): Body<Why>,
) -> Answer<Letter> {
    ok(dead_letters::apply_as_new(&stack, caller.scope(), &caller.actor, &id, &why.reason.0).await?)
}
