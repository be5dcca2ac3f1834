use axum::extract::State;
use http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, answer, ok};
use crate::deliveries::delivery::{self, Delivery};
use crate::deliveries::endpoints::{self, Changes};
use crate::deliveries::resend;
use crate::platform::blobs::DAY;
use crate::settings::Between;
use crate::store::PageRequest;

pub async fn register(State(stack): App, caller: Caller, Body(new): Body<Changes>) -> Answer {
    answer(StatusCode::CREATED, endpoints::register(&stack, &caller.client, new).await?)
}

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer {
    ok(endpoints::list(&stack, caller.scope(), &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    ok(endpoints::show(&stack, &endpoints::get(&stack, caller.scope(), &id).await?).await?)
}

pub async fn update(State(stack): App, caller: Caller, Id(id): Id, Body(changes): Body<Changes>) -> Answer {
    ok(endpoints::update(&stack, endpoints::get(&stack, caller.scope(), &id).await?, changes).await?)
}

pub async fn delete(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    endpoints::delete(&stack, &endpoints::get(&stack, caller.scope(), &id).await?).await?;
    ok(json!({"id": id, "deleted": true}))
}

pub async fn ping(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    answer(
        StatusCode::ACCEPTED,
        json!({"delivery_id": resend::ping(&stack, &endpoints::get(&stack, caller.scope(), &id).await?).await?}),
    )
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rotate {
    overlap_s: Option<Between<0, 2_592_000>>,
}

pub async fn rotate(State(stack): App, caller: Caller, Id(id): Id, Body(Rotate { overlap_s }): Body<Rotate>) -> Answer {
    ok(endpoints::rotate(
        &stack,
        endpoints::get(&stack, caller.scope(), &id).await?,
        overlap_s.map_or(DAY, Between::seconds),
    )
    .await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Missed {
    since: Timestamp,
    cursor: Option<String>,
}

pub async fn recover(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Body(Missed { since, cursor }): Body<Missed>,
) -> Answer {
    ok(resend::missed(&stack, &endpoints::get(&stack, caller.scope(), &id).await?, since, cursor).await?)
}

#[derive(Deserialize)]
pub struct InState {
    state: Option<delivery::State>,
}

pub async fn deliveries(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Params(InState { state }): Params<InState>,
    page: PageRequest,
) -> Answer {
    let endpoint = endpoints::get(&stack, caller.scope(), &id).await?;
    let deliveries = stack.store.list_docs::<Delivery>(&delivery::to_endpoint(&endpoint.id), &page).await?;
    ok(deliveries.filter_map(|delivery| state.is_none_or(|state| state == delivery.state).then_some(delivery)))
}

pub async fn delivery(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    ok(delivery::get(&stack, caller.scope(), &id).await?.0)
}

pub async fn resend(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    answer(StatusCode::ACCEPTED, resend::one(&stack, caller.scope(), &id).await?)
}
