use axum::extract::State;
use http::StatusCode;
use serde_json::json;

use super::extract::Id;
use super::{Answer, App, Body, Caller, answer, ok};
use crate::keys::{self, NewKey};
use crate::platform::secrets::ExposeSecret;
use crate::store::PageRequest;

pub async fn create(State(stack): App, caller: Caller, Body(new): Body<NewKey>) -> Answer {
    let secret = keys::generate(&stack.host);
    let mut made = json!(keys::register(&stack.store, &stack.host, &secret, new, Some(&caller.actor)).await?);
    made["key"] = secret.expose_secret().into();
    answer(StatusCode::CREATED, made)
}

pub async fn list(State(stack): App, page: PageRequest) -> Answer {
    ok(keys::list(&stack.store, &page).await?)
}

pub async fn revoke(State(stack): App, Id(id): Id) -> Answer {
    ok(keys::revoke(&stack.store, stack.host.now(), &id).await?)
}
