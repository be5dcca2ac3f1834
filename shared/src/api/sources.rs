use axum::extract::State;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, ok};
use crate::events::delivery_stats;
use crate::store::Page;
use crate::webhooks::stripe_api::{self, Backfill};

pub async fn list(State(stack): App, caller: Caller) -> Answer {
    let sources = stack.settings.sources.values().filter(|source| source.is_seen_by(caller.scope())).map(|source| {
        json!({
            "name": source.name,
            "provider": source.provider.name,
            "client": source.client(),
            "shadow": source.shadow,
            "ordered": source.window().is_some(),
            "payouts": source.payouts.is_some(),
        })
    });
    ok(Page { data: sources.collect(), next_cursor: None })
}

#[derive(Deserialize)]
pub struct Since {
    since: Option<Timestamp>,
}

pub async fn deliveries(
    State(stack): App,
    caller: Caller,
    Id(name): Id,
    Params(Since { since }): Params<Since>,
) -> Answer {
    ok(delivery_stats::stats(&stack, stack.settings.source_of(caller.scope(), &name)?, since).await?)
}

pub async fn backfill(State(stack): App, caller: Caller, Id(name): Id, Body(period): Body<Backfill>) -> Answer {
    ok(stripe_api::backfill(&stack, stack.settings.source_of(caller.scope(), &name)?, period).await?)
}
