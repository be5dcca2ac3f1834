//! A *visit* is one request by someone who is signed in, and its way to the API.

use std::collections::BTreeMap;

use axum::body::{Body, to_bytes};
use axum::response::Response;
use bytes::Bytes;
use http::request::Parts;
use http::{Method, StatusCode};
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tower::ServiceExt;

use super::Console;
use super::session::Session;
use super::view::layout::{self, Page};
use crate::error::{Code, OrTransient, Result};
use crate::keys::{self, Access, ApiKey};
use crate::platform::http::form;
use crate::search::Findable;
use crate::text::{check_name, label};

const ROWS: &str = "50";

/// A query string or a form. What is absent reads as empty.
pub struct Fields(BTreeMap<String, String>);

impl Fields {
    pub fn parse(encoded: &[u8]) -> Self {
        Self(form_urlencoded::parse(encoded).into_owned().collect())
    }

    pub fn get(&self, name: &str) -> &str {
        self.0.get(name).map_or("", |value| value.trim())
    }

    pub fn optional(&self, name: &str) -> Option<&str> {
        Some(self.get(name)).filter(|value| !value.is_empty())
    }

    /// The same query with `name` changed, less the notice that belonged to the last action.
    pub fn with(&self, name: &str, value: &str) -> String {
        let kept = self.0.iter().filter(|(kept, _)| ![name, "cursor", "done"].contains(&kept.as_str()));
        let pairs = kept.map(|(name, value)| (name.as_str(), value.as_str())).chain([(name, value)]);
        format!("?{}", form(pairs.filter(|(_, value)| !value.is_empty())))
    }
}

pub struct Visit {
    console: Console,
    pub key: ApiKey,
    pub csrf: String,
    pub query: Fields,
    pub now: Timestamp,
}

impl Visit {
    /// `None` without a session, or when its key has expired or been revoked.
    pub async fn begin(console: &Console, request: &Parts) -> Result<Option<Self>> {
        let (stack, now) = (&console.stack, console.stack.host.now());
        let Some(Session { key_id, csrf, .. }) = Session::of(stack, request).await? else { return Ok(None) };
        let key = match keys::current(&stack.store, now, &key_id).await {
            Err(error) if error.code() == Code::Unauthorized => return Ok(None),
            key => key?,
        };
        let query = Fields::parse(request.uri.query().unwrap_or_default().as_bytes());
        Ok(Some(Self { console: console.clone(), key, csrf, query, now }))
    }

    /// Whether to offer something. The API decides whether it happens.
    pub fn may(&self, access: Access) -> bool {
        self.key.role.may(access)
    }

    pub fn respond(&self, response: Result<Response>) -> Response {
        response.unwrap_or_else(|error| layout::render(self, error.code().status(), Page::failure(&error)))
    }

    pub fn show(&self, page: Page) -> Response {
        layout::render(self, StatusCode::OK, page)
    }

    pub async fn bytes(&self, method: Method, target: &str, body: Body) -> Result<Bytes> {
        #[derive(Deserialize)]
        struct Refusal {
            error: Code,
            message: String,
        }
        let request = http::Request::builder().method(method).uri(target).extension(self.key.clone()).body(body);
        let request = request.map_err(|error| Code::InvalidRequest.because(error.to_string()))?;
        let Ok(response) = self.console.api.clone().oneshot(request).await;
        let is_success = response.status().is_success();
        let bytes = to_bytes(response.into_body(), usize::MAX).await.or_transient("reading the API's answer")?;
        if is_success {
            return Ok(bytes);
        }
        let Refusal { error, message } = serde_json::from_slice(&bytes).or_transient("reading the API's refusal")?;
        Err(error.because(message))
    }

    pub async fn call(&self, method: Method, target: &str, body: Option<Value>) -> Result<Value> {
        let body = body.map_or_else(Body::empty, |body| body.to_string().into());
        serde_json::from_slice(&self.bytes(method, target, body).await?).or_transient("reading the API's answer")
    }

    /// Empty parameters are left out.
    pub async fn get(&self, path: &str, query: &[(&str, &str)]) -> Result<Value> {
        let query = form(query.iter().copied().filter(|(_, value)| !value.is_empty()));
        self.call(Method::GET, &format!("{path}?{query}"), None).await
    }

    /// The page of a list that this visit's cursor asks for.
    pub async fn list(&self, path: &str, query: &[(&str, &str)]) -> Result<Value> {
        self.get(path, &[query, &[("limit", ROWS), ("cursor", self.query.get("cursor"))]].concat()).await
    }

    /// One thing with its timeline, as the search gives it.
    pub async fn find(&self, kind: Findable, id: &str) -> Result<Value> {
        let mut matches = self.get("/v1/find", &[("q", checked(id)?)]).await?;
        let mut matches = matches["data"].as_array_mut().into_iter().flatten();
        let found = matches.find(|found| found["id"] == id && found["kind"] == json!(kind)).map(Value::take);
        found.ok_or_else(|| Code::NotFound.because(format!("there is no {} {id}", label(&kind).replace('_', " "))))
    }
}

/// An id that is safe to put in a path.
pub fn checked(id: &str) -> Result<&str> {
    check_name("the id", id).map(|()| id).map_err(|error| Code::NotFound.because(error.to_string()))
}
