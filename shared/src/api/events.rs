use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, RawAnswer, ok, raw};
use crate::erasure::Erasure;
use crate::events::Event;
use crate::events::decision::Decided;
use crate::events::query::{self, Filter};
use crate::events::replay::{self, Replay, Replayed};
use crate::events::shadow::{self, Compared};
use crate::ids::{SourceHash, TraceId};
use crate::store::{Page, PageRequest};
use crate::text;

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
    page: PageRequest,
) -> Answer<Page<Event>> {
    ok(query::list(&stack, caller.scope(), &filter, &page).await?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct EventDetail {
    #[serde(flatten)]
    pub event: Event,
    pub decisions: Vec<Decided>,
    /// Null if it has been erased, or is in `body_base64`.
    pub body: Option<String>,
    /// The body, where it is not UTF-8 or is too large to escape.
    #[serde(skip_serializing_if = "Option::is_none")]
    body_base64: Option<String>,
}

pub async fn show(
    State(stack): App,
    caller: Caller,
    Id(id): Id<SourceHash>,
    Params(mode): Params<Mode>,
) -> Answer<EventDetail> {
    let (event, item) = query::get(&stack, caller.scope(), &id, mode.shadow).await?;
    let (body, decisions) = tokio::try_join!(item.body(&*stack.blobs), query::decisions(&stack, &event))?;
    let text =
        std::str::from_utf8(&body).ok().filter(|body| text::json(&text::json(body)).len() <= MAX_ESCAPED_BODY_BYTES);
    let body_base64 = text.is_none().then(|| BASE64_STANDARD.encode(&body));
    ok(EventDetail { body: text.filter(|_| event.erased.is_none()).map(Into::into), body_base64, decisions, event })
}

pub async fn body(State(stack): App, caller: Caller, Id(id): Id<SourceHash>, Params(mode): Params<Mode>) -> RawAnswer {
    let (event, item) = query::get(&stack, caller.scope(), &id, mode.shadow).await?;
    Erasure::check(&event.erased)?;
    raw(item.body(&*stack.blobs).await?)
}

pub async fn compare(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    page: PageRequest,
) -> Answer<Page<Compared>> {
    ok(shadow::compare(&stack, caller.scope(), filter, &page).await?)
}

pub async fn replay(State(stack): App, caller: Caller, Body(request): Body<Replay>) -> Answer<Replayed> {
    ok(replay::replay(&stack, caller.scope(), request).await?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Injected {
    pub trace_id: TraceId,
}

pub async fn inject_duplicate(State(stack): App, caller: Caller, Id(id): Id<SourceHash>) -> Answer<Injected, 202> {
    ok(Injected { trace_id: shadow::inject_duplicate(&stack, caller.scope(), &id).await? })
}
