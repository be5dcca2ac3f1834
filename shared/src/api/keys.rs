use axum::extract::State;
use schemars::JsonSchema;
use serde::Serialize;

use super::extract::Id;
use super::{Answer, App, Body, Operator, ok};
use crate::deliveries::signing;
use crate::keys::{self, ApiKey, NewKey};
use crate::platform::secrets::{ExposeSecret, Secret};
use crate::store::{Key, Page, PageRequest};
use crate::text::{derived_id, sha256};
use crate::{Result, Stack, idempotency};

#[derive(Serialize, JsonSchema)]
pub struct MadeKey {
    #[serde(flatten)]
    made: ApiKey,
    /// Shown only this once.
    key: String,
}

pub async fn create(State(stack): App, caller: Operator, Body(new): Body<NewKey>) -> Answer<MadeKey, 201> {
    let secret = match signing::seeded(&stack, "API key").await? {
        Some(bytes) => format!("shk_{}", hex::encode(bytes)).into(),
        None => keys::generate(&stack.host),
    };
    let made = match made_earlier(&stack, &secret).await? {
        Some(made) => made,
        None => keys::register(&stack.store, &stack.host, &secret, new, Some(&caller.actor)).await?,
    };
    ok(MadeKey { made, key: secret.expose_secret().into() })
}

/// Registering it again would undo its revocation.
async fn made_earlier(stack: &Stack, secret: &Secret) -> Result<Option<ApiKey>> {
    if !idempotency::is_retry() {
        return Ok(None);
    }
    let id = derived_id("key", &[&sha256(secret.expose_secret().as_bytes())]);
    stack.store.get_doc(&Key::new(format!("key#{id}"), "key")).await
}

pub async fn list(State(stack): App, page: PageRequest) -> Answer<Page<ApiKey>> {
    ok(keys::list(&stack.store, &page).await?)
}

pub async fn revoke(State(stack): App, Id(id): Id) -> Answer<ApiKey> {
    ok(keys::revoke(&stack.store, stack.host.now(), &id).await?)
}
