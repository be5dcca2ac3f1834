use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::extract::Id;
use super::{Answer, App, Body, Operator, ok};
use crate::deliveries::signing;
use crate::idempotency;
use crate::ids::KeyId;
use crate::keys::{self, ApiKey, NewKey};
use crate::platform::secrets::ExposeSecret;
use crate::store::{Page, PageRequest};

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct MadeKey {
    #[serde(flatten)]
    pub made: ApiKey,
    /// Shown only this once.
    pub key: String,
}

pub async fn create(State(stack): App, caller: Operator, Body(new): Body<NewKey>) -> Answer<MadeKey, 201> {
    let secret = match signing::seeded(&stack, "API key").await? {
        Some(bytes) => keys::secret_from(&hex::encode(bytes)),
        None => keys::generate(&stack.host),
    };
    // Registering it again would undo its revocation.
    let earlier = if idempotency::is_retry() { keys::find(&stack.store, &secret).await? } else { None };
    let made = match earlier {
        Some(made) => made,
        None => keys::register(&stack.store, &stack.host, &secret, new, Some(&caller.actor)).await?,
    };
    ok(MadeKey { made, key: secret.expose_secret().into() })
}

pub async fn list(State(stack): App, page: PageRequest) -> Answer<Page<ApiKey>> {
    ok(keys::list(&stack.store, &page).await?)
}

pub async fn revoke(State(stack): App, Id(id): Id<KeyId>) -> Answer<ApiKey> {
    ok(keys::revoke(&stack.store, stack.host.now(), &id).await?)
}
