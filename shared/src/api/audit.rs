use axum::extract::{MatchedPath, State};
use http::request::Parts;
use serde_json::Value;

use super::{Answer, App, Caller, MAX_BODY_BYTES, Params, ok};
use crate::audit::{self, Filter, Intent, Record};
use crate::keys::ApiKey;
use crate::store::{Page, PageRequest};

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    page: PageRequest,
) -> Answer<Page<Record>> {
    ok(audit::list(&stack, caller.scope(), &filter, &page).await?)
}

/// What a request asks for. Only three named fields of its body are kept.
pub fn intent(key: &ApiKey, client: String, parts: &Parts, body: &[u8]) -> Intent {
    let body: Value =
        (body.len() <= MAX_BODY_BYTES).then(|| serde_json::from_slice(body).ok()).flatten().unwrap_or_default();
    let route = parts.extensions.get().map_or("", MatchedPath::as_str);
    Intent {
        actor: key.actor.clone(),
        role: key.role,
        client,
        action: format!("{} {route}", parts.method),
        target: parts.uri.path().into(),
        source: body["source"].as_str().map(Into::into),
        reason: body["reason"].as_str().map(Into::into),
        dry_run: body["dry_run"] == true,
    }
}
