//! Calls a stack's API, local or deployed, in plain JSON. The commands read its answers into the API's types.

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use bytes::Bytes;
use http::Method;
use serde::Deserialize;
use serde_json::Value;
use shared::engine::idempotency::REPLAYED_HEADER;
use shared::formats::sheet::one_line;
use shared::platform::http::{Transport, is_loopback};
use shared::platform::secrets::{ExposeSecret, Secret};
use shared::platform::store::Page;
use shared::providers::Headers;
use shared::rules::error::Cause;
use shared::rules::wire::{Request, Response, form};
use shared::rules::{Code, Error};

/// Just past API Gateway's own.
const TIMEOUT: Duration = Duration::from_secs(35);

pub fn post(url: &str, headers: &Headers, body: Bytes) -> http::Result<Request> {
    let request = http::Request::post(url).header("content-type", "application/json");
    headers.iter().fold(request, |request, (name, value)| request.header(name, value)).body(body)
}

#[derive(Clone)]
pub struct Client {
    pub http: Arc<dyn Transport>,
    pub url: String,
    pub key: Secret,
    /// The client that a staff key acts for.
    pub acting_for: Option<String>,
}

/// What a POST with an `Idempotency-Key` was told.
pub struct Posted<T> {
    pub answer: T,
    /// The answer is an earlier call's, and this one has had no effect.
    pub is_replay: bool,
}

/// A JSON object's members as a query string. Nulls are left out.
fn query_string(query: &Value, client: Option<&str>) -> String {
    let members = query.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null());
    let members =
        members.map(|(name, value)| (name.as_str(), value.as_str().map_or_else(|| value.to_string(), Into::into)));
    form(members.chain(client.map(|client| ("client", client.into()))))
}

impl Client {
    /// The response as it is, whatever its status.
    pub async fn exchange(
        &self,
        method: Method,
        path: &str,
        query: &Value,
        body: Option<&Value>,
        idempotency_key: Option<&str>,
    ) -> anyhow::Result<Response> {
        let url =
            format!("{}{path}?{}", self.url.trim_end_matches('/'), query_string(query, self.acting_for.as_deref()));
        let uri: http::Uri =
            url.trim_end_matches('?').parse().map_err(|_| anyhow!("{}{path} is not a URL", self.url))?;
        if uri.scheme_str() != Some("https") && !is_loopback(&uri) {
            bail!("{} is not an https URL; the API key is sent in the clear only to this machine", self.url);
        }
        let request = http::Request::builder().method(method).uri(uri).header("content-type", "application/json");
        let request = request.header("authorization", format!("Bearer {}", self.key.expose_secret()));
        let request = idempotency_key.into_iter().fold(request, |request, key| request.header("idempotency-key", key));
        let sent =
            self.http.send_within(TIMEOUT, request.body(body.map(Value::to_string).unwrap_or_default().into())?).await;
        sent.map_err(|cause| unreachable(&self.url, cause))
    }

    pub async fn bytes(&self, method: Method, path: &str, query: &Value) -> anyhow::Result<Bytes> {
        successful(self.exchange(method, path, query, None, None).await?)
    }

    pub async fn call(
        &self,
        method: Method,
        path: &str,
        query: &Value,
        body: Option<&Value>,
        key: Option<&str>,
    ) -> anyhow::Result<Value> {
        Ok(serde_json::from_slice(&successful(self.exchange(method, path, query, body, key).await?)?)?)
    }

    pub async fn get(&self, path: &str, query: Value) -> anyhow::Result<Value> {
        self.call(Method::GET, path, &query, None, None).await
    }

    pub async fn post(&self, path: &str, body: Value) -> anyhow::Result<Value> {
        self.call(Method::POST, path, &Value::Null, Some(&body), None).await
    }

    pub async fn post_once(&self, path: &str, body: Value, idempotency_key: &str) -> anyhow::Result<Value> {
        Ok(self.post_keyed(path, body, idempotency_key).await?.answer)
    }

    pub async fn post_keyed(&self, path: &str, body: Value, idempotency_key: &str) -> anyhow::Result<Posted<Value>> {
        let response = self.exchange(Method::POST, path, &Value::Null, Some(&body), Some(idempotency_key)).await?;
        let is_replay = response.headers().contains_key(REPLAYED_HEADER);
        Ok(Posted { answer: serde_json::from_slice(&successful(response)?)?, is_replay })
    }

    /// Gives each page to `each` until it returns false. The cursor goes in a GET's query or a POST's body.
    pub async fn pages(
        &self,
        method: Method,
        path: &str,
        mut params: Value,
        mut each: impl FnMut(&mut Value) -> anyhow::Result<bool>,
    ) -> anyhow::Result<()> {
        loop {
            let mut page = if method == Method::GET {
                self.get(path, params.clone()).await?
            } else {
                self.post(path, params.clone()).await?
            };
            // Every route that works a page at a time has this member, whatever its answer's type.
            let cursor = page.as_object_mut().and_then(|page| page.remove("next_cursor")).unwrap_or_default();
            if !each(&mut page)? || cursor.is_null() {
                return Ok(());
            }
            params["cursor"] = cursor;
        }
    }

    /// Up to `limit` items of a list.
    pub async fn list(&self, path: &str, query: Value, limit: usize) -> anyhow::Result<Vec<Value>> {
        let mut items = Vec::new();
        let collect = |page: &mut Value| {
            let page: Page<Value> = serde_json::from_value(page.take()).context("the answer is not a list")?;
            items.extend(page.data);
            Ok(items.len() < limit)
        };
        self.pages(Method::GET, path, query, collect).await?;
        items.truncate(limit);
        Ok(items)
    }
}

pub fn unreachable(url: &str, cause: Cause) -> anyhow::Error {
    let cause = Error::transient("no answer", cause);
    anyhow!("{url}: {cause}\nStart a local stack with `settlehook dev`, or name another with --url.")
}

fn successful(response: Response) -> anyhow::Result<Bytes> {
    if response.status().is_success() {
        return Ok(response.into_body());
    }
    let refusal = serde_json::from_slice::<Refusal>(response.body());
    let refusal =
        refusal.map_err(|_| anyhow!("the server answered {}; is this the stack's ApiUrl?", response.status()))?;
    Err(refusal.into())
}

/// The API's error. Its code stays text, so that one from a newer stack is still shown with its message.
#[derive(Debug, Deserialize)]
pub struct Refusal {
    error: String,
    message: String,
}

impl Refusal {
    /// `None` if the API did not answer, or answered with a code that this release does not know.
    pub fn code_of(error: &anyhow::Error) -> Option<Code> {
        serde_json::from_value(error.downcast_ref::<Self>()?.error.as_str().into()).ok()
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", one_line(&self.error), one_line(&self.message))
    }
}

impl std::error::Error for Refusal {}
