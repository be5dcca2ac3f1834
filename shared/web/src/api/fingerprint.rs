//! Tells whether two tries are one request. What an HTTP library may vary between them does not count: a form's
//! boundary, the order of fields, and the white space and escapes of JSON.

use std::collections::BTreeMap;

use axum::extract::{DefaultBodyLimit, FromRequest, Multipart, Request};
use bytes::Bytes;
use http::header::CONTENT_TYPE;
use http::request::Parts;
use rules::text::sha256;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use super::MAX_BODY_BYTES;

/// The path, the query and the body in normal form.
pub async fn of(parts: &Parts, body: &Bytes) -> Value {
    let query: BTreeMap<_, _> = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes()).collect();
    let body = form(parts, body).await.unwrap_or_else(|| document(if body.is_empty() { b"{}" } else { body }));
    json!([parts.uri.path(), query, body])
}

/// `None` unless the body is a whole multipart form.
async fn form(parts: &Parts, body: &Bytes) -> Option<Value> {
    let request = Request::builder().header(CONTENT_TYPE, parts.headers.get(CONTENT_TYPE)?);
    let mut request = request.body(body.clone().into()).ok()?;
    DefaultBodyLimit::disable().apply(&mut request);
    let mut form = Multipart::from_request(request, &()).await.ok()?;
    let mut fields = BTreeMap::<String, Vec<Value>>::new();
    while let Some(field) = form.next_field().await.ok()? {
        let name = field.name().unwrap_or_default().into();
        let labels = json!([field.file_name(), field.content_type()]);
        fields.entry(name).or_default().push(json!([labels, sha256(&field.bytes().await.ok()?)]));
    }
    Some(json!({"form": fields}))
}

fn document(bytes: &[u8]) -> Value {
    // Reading it as a `Value` first bounds its depth.
    let is_json = bytes.len() <= MAX_BODY_BYTES && serde_json::from_slice::<Value>(bytes).is_ok();
    match serde_json::from_slice(bytes) {
        Ok(raw) if is_json => json!({"json": normal(raw)}),
        _ => json!({"bytes": sha256(bytes)}),
    }
}

/// Numbers stay as they were written, since two long ones can be one float.
fn normal(raw: &RawValue) -> Value {
    if let Ok(members) = serde_json::from_str::<BTreeMap<String, &RawValue>>(raw.get()) {
        return members.into_iter().map(|(name, value)| (name, normal(value))).collect();
    }
    if let Ok(items) = serde_json::from_str::<Vec<&RawValue>>(raw.get()) {
        return items.into_iter().map(normal).collect();
    }
    serde_json::from_str::<String>(raw.get()).map_or_else(|_| raw.get().into(), |text| format!("\"{text}").into())
}
