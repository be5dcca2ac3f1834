use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, App, Caller, Params, ok};
use crate::find::Matches;

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// One of settlehook's ids, a trace id, a reference, or a provider's id for an event or a payout.
    #[schemars(length(min = 1, max = crate::find::MAX_QUERY_CHARS))]
    q: String,
}

pub async fn find(State(stack): App, caller: Caller, Params(Search { q }): Params<Search>) -> Answer<Matches> {
    ok(crate::find::find(&stack, caller.scope(), &q).await?)
}
