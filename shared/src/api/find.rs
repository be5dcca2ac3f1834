use axum::extract::State;
use serde::Deserialize;

use super::{Answer, App, Caller, Params, ok};

#[derive(Deserialize)]
pub struct Search {
    q: String,
}

pub async fn find(State(stack): App, caller: Caller, Params(Search { q }): Params<Search>) -> Answer {
    ok(crate::find::find(&stack, caller.scope(), &q).await?)
}
