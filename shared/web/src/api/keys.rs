use axum::extract::State;
use engine::keys::{self, ApiKey, NewKey};
use engine::{idempotency, sealing};
use platform::secrets::ExposeSecret;
use platform::store::Page;
use rules::ids::KeyId;

use super::App;
use super::answer::{Answer, ok};
use super::caller::Operator;
use super::extract::{Body, Id, Paged};
use super::models::MadeKey;

pub async fn create(State(stack): App, caller: Operator, Body(new): Body<NewKey>) -> Answer<MadeKey, 201> {
    let secret = match sealing::seeded(&stack, "API key").await? {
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

pub async fn list(State(stack): App, Paged(page): Paged) -> Answer<Page<ApiKey>> {
    ok(keys::list(&stack.store, &page).await?)
}

pub async fn revoke(State(stack): App, Id(id): Id<KeyId>) -> Answer<ApiKey> {
    ok(keys::revoke(&stack.store, stack.host.now(), &id).await?)
}
