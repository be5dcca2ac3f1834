//! Puts a call in the audit trail.

use axum::extract::MatchedPath;
use axum::response::Response;
use engine::Stack;
use engine::audit::{self, Intent};
use engine::idempotency::REPLAYED_HEADER;
use engine::keys::ApiKey;
use http::request::Parts;
use rules::Result;
use rules::error::OrTransient;
use serde::Deserialize;
use serde_json::Value;

use super::MAX_BODY_BYTES;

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

/// Runs `work` between the record of `intent` and the record of how it ended.
pub async fn with_record(stack: &Stack, intent: Intent, work: impl Future<Output = Response>) -> Result<Response> {
    #[derive(Default, Deserialize)]
    struct Made {
        id: Option<String>,
    }
    let mut record = audit::begin(&stack.store, &stack.host, intent).await?;
    let (head, body) = work.await.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.or_transient("reading an answer")?;
    record.status = Some(head.status.as_u16());
    record.error = head.extensions.get().copied();
    record.replayed = head.headers.contains_key(REPLAYED_HEADER);
    if matches!(head.status.as_u16(), 201 | 202) && !record.replayed {
        record.made = serde_json::from_slice::<Made>(&body).unwrap_or_default().id;
    }
    audit::finish(&stack.store, &stack.host, &record).await;
    Ok(Response::from_parts(head, body.into()))
}
