use axum::extract::State;
use engine::search::{self, Matches};
use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::answer::{Answer, ok};
use super::caller::Caller;
use super::extract::Params;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// One of settlehook's ids, a trace id, a reference, or a provider's id for an event or a payout.
    #[schemars(length(min = 1, max = search::MAX_QUERY_CHARS))]
    q: String,
}

pub async fn find(State(stack): App, caller: Caller, Params(Search { q }): Params<Search>) -> Answer<Matches> {
    ok(engine::search::find(&stack, caller.scope(), &q).await?)
}
