use axum::extract::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, ok};
use crate::events::delivery_stats::{self, Stats};
use crate::store::Page;
use crate::webhooks::stripe_api::{self, Backfill, Backfilled};

#[derive(Serialize, JsonSchema)]
pub struct Source {
    name: String,
    provider: String,
    client: String,
    shadow: bool,
    ordered: bool,
    payouts: bool,
}

pub async fn list(State(stack): App, caller: Caller) -> Answer<Page<Source>> {
    let sources =
        stack.settings.sources.values().filter(|source| source.is_seen_by(caller.scope())).map(|source| Source {
            name: source.name.clone(),
            provider: source.provider.name.clone(),
            client: source.client().into(),
            shadow: source.shadow,
            ordered: source.window().is_some(),
            payouts: source.payouts.is_some(),
        });
    ok(Page { data: sources.collect(), next_cursor: None })
}

#[derive(Deserialize, JsonSchema)]
pub struct Since {
    since: Option<Timestamp>,
}

pub async fn deliveries(
    State(stack): App,
    caller: Caller,
    Id(name): Id,
    Params(Since { since }): Params<Since>,
) -> Answer<Stats> {
    ok(delivery_stats::stats(&stack, stack.settings.source_of(caller.scope(), &name)?, since).await?)
}

pub async fn backfill(
    State(stack): App,
    caller: Caller,
    Id(name): Id,
    Body(period): Body<Backfill>,
) -> Answer<Backfilled> {
    ok(stripe_api::backfill(&stack, stack.settings.source_of(caller.scope(), &name)?, period).await?)
}
