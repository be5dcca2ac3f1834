use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, App, Caller, Params, ok};
use crate::search::{self, Matches};

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// One of settlehook's ids, a trace id, a reference, or a provider's id for an event or a payout.
    #[schemars(length(min = 1, max = search::MAX_QUERY_CHARS))]
    q: String,
}

pub async fn find(State(stack): App, caller: Caller, Params(Search { q }): Params<Search>) -> Answer<Matches> {
    ok(search::find(&stack, caller.scope(), &q).await?)
}
