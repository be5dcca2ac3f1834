use axum::extract::State;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::StatusCode;
use serde::Deserialize;
use serde_json::json;

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, answer, ok, raw};
use crate::events::query::{self, Filter};
use crate::events::replay::{self, Replay};
use crate::events::shadow;
use crate::store::PageRequest;
use crate::text;

/// A Lambda's answer is at most 6 MB, after it has been escaped a second time.
const MAX_ESCAPED_BODY_BYTES: usize = 5_700_000;

#[derive(Deserialize)]
pub struct Mode {
    shadow: Option<bool>,
}

pub async fn list(State(stack): App, caller: Caller, Params(filter): Params<Filter>, page: PageRequest) -> Answer {
    ok(query::list(&stack, caller.scope(), &filter, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id, Params(mode): Params<Mode>) -> Answer {
    let (event, item) = query::get(&stack, caller.scope(), &id, mode.shadow).await?;
    let (body, decisions) = tokio::try_join!(item.body(&*stack.blobs), query::decisions(&stack, &event))?;
    let mut shown = json!(event);
    shown["decisions"] = json!(decisions);
    match std::str::from_utf8(&body).ok().filter(|body| text::json(&text::json(body)).len() <= MAX_ESCAPED_BODY_BYTES) {
        Some(body) => shown["body"] = body.into(),
        None => (shown["body"], shown["body_base64"]) = (json!(null), BASE64_STANDARD.encode(&body).into()),
    }
    ok(shown)
}

pub async fn body(State(stack): App, caller: Caller, Id(id): Id, Params(mode): Params<Mode>) -> Answer {
    let (_, item) = query::get(&stack, caller.scope(), &id, mode.shadow).await?;
    raw(item.body(&*stack.blobs).await?)
}

pub async fn compare(State(stack): App, caller: Caller, Params(filter): Params<Filter>, page: PageRequest) -> Answer {
    ok(shadow::compare(&stack, caller.scope(), filter, &page).await?)
}

pub async fn replay(State(stack): App, caller: Caller, Body(request): Body<Replay>) -> Answer {
    ok(replay::replay(&stack, caller.scope(), request).await?)
}

pub async fn inject_duplicate(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    answer(StatusCode::ACCEPTED, json!({"trace_id": shadow::inject_duplicate(&stack, caller.scope(), &id).await?}))
}
