use axum::extract::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Id;
use super::{Answer, App, Body, Caller, Params, ok};
use crate::background::known_sources;
use crate::events::delivery_stats::{self, Stats};
use crate::scope::Scope;
use crate::store::{Page, PageRequest};
use crate::webhooks::stripe_api::{self, Backfill, Backfilled};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub name: String,
    /// Its first name, under which its events and payouts are stored and shown.
    pub renamed_from: Option<String>,
    pub provider: String,
    pub client: String,
    pub shadow: bool,
    pub ordered: bool,
    pub payouts: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Sources {
    #[serde(flatten)]
    pub page: Page<Source>,
    /// Sources that have events or payouts stored, and that the settings neither name nor retire. Only staff see them.
    #[serde(default)]
    pub missing: Vec<String>,
}

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer<Sources> {
    let missing = if caller.scope() == Scope::Everyone { known_sources::missing(&stack).await? } else { Vec::new() };
    let sources =
        stack.settings.sources.values().filter(|source| source.is_seen_by(caller.scope())).map(|source| Source {
            name: source.current_name().into(),
            renamed_from: source.renamed_to.is_some().then(|| source.name.clone()),
            provider: source.provider.name.clone(),
            client: source.client().into(),
            shadow: source.shadow,
            ordered: source.window().is_some(),
            payouts: source.payouts.is_some(),
        });
    ok(Sources { page: page.cut(sources.collect())?, missing })
}

#[derive(Deserialize, JsonSchema)]
pub struct Since {
    since: Option<Timestamp>,
}

pub async fn deliveries(
    State(stack): App,
    caller: Caller,
    Id(name): Id<String>,
    Params(Since { since }): Params<Since>,
) -> Answer<Stats> {
    ok(delivery_stats::stats(&stack, stack.settings.source_of(caller.scope(), &name)?, since).await?)
}

pub async fn backfill(
    State(stack): App,
    caller: Caller,
    Id(name): Id<String>,
    Body(period): Body<Backfill>,
) -> Answer<Backfilled> {
    ok(stripe_api::backfill(&stack, stack.settings.source_of(caller.scope(), &name)?, period).await?)
}
