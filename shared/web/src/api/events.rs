use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use engine::events::Event;
use engine::events::query::{self, Filter};
use engine::events::replay::{self, Replay, Replayed};
use engine::events::shadow::{self, Compared};
use platform::store::Page;
use rules::erasure::Erasure;
use rules::ids::SourceHash;
use rules::text;
use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::answer::{Answer, RawAnswer, ok, raw};
use super::caller::Caller;
use super::extract::{Body, Id, Paged, Params};
use super::models::{EventDetail, Injected};

/// A Lambda's answer is at most 6 MB, after it has been escaped a second time.
const MAX_ESCAPED_BODY_BYTES: usize = 5_700_000;

#[derive(Deserialize, JsonSchema)]
pub struct Mode {
    shadow: Option<bool>,
}

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    Paged(page): Paged,
) -> Answer<Page<Event>> {
    ok(query::list(&stack, caller.scope(), &filter, &page).await?)
}

pub async fn show(
    State(stack): App,
    caller: Caller,
    Id(id): Id<SourceHash>,
    Params(mode): Params<Mode>,
) -> Answer<EventDetail> {
    let (event, item) = query::get(&stack.store, caller.scope(), &id, mode.shadow).await?;
    let (body, decisions) = tokio::try_join!(item.body(&*stack.blobs), query::decisions(&stack.store, &event))?;
    let text =
        std::str::from_utf8(&body).ok().filter(|body| text::json(&text::json(body)).len() <= MAX_ESCAPED_BODY_BYTES);
    let body_base64 = text.is_none().then(|| BASE64_STANDARD.encode(&body));
    ok(EventDetail { body: text.filter(|_| event.erased.is_none()).map(Into::into), body_base64, decisions, event })
}

pub async fn body(State(stack): App, caller: Caller, Id(id): Id<SourceHash>, Params(mode): Params<Mode>) -> RawAnswer {
    let (event, item) = query::get(&stack.store, caller.scope(), &id, mode.shadow).await?;
    Erasure::check(&event.erased)?;
    raw(item.body(&*stack.blobs).await?)
}

pub async fn compare(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    Paged(page): Paged,
) -> Answer<Page<Compared>> {
    ok(shadow::compare(&stack, caller.scope(), filter, &page).await?)
}

pub async fn replay(State(stack): App, caller: Caller, Body(request): Body<Replay>) -> Answer<Replayed> {
    ok(replay::replay(&stack, caller.scope(), request).await?)
}

pub async fn inject_duplicate(State(stack): App, caller: Caller, Id(id): Id<SourceHash>) -> Answer<Injected, 202> {
    ok(Injected { trace_id: shadow::inject_duplicate(&stack, caller.scope(), &id).await? })
}
