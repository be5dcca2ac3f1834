//! Keys fetched from a provider. The request names the key, so a stranger must not be able to cause many fetches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use rustls::pki_types::TrustAnchor;

use super::Failure;
use crate::error::{Cause, Error, OrTransient, Result};
use crate::platform::host::Host;
use crate::platform::http::{Request, Response};
use crate::platform::lock;
use crate::platform::secrets::Secret;
use crate::settings::Source;
use crate::text::excerpt;

const FRESH: SignedDuration = SignedDuration::from_hours(1);
/// How long a key stands in while its provider cannot be reached.
const STALE: SignedDuration = SignedDuration::from_hours(24);
const FETCH_TIMEOUT: Duration = Duration::from_secs(2);
const MAX_FETCHES: usize = 5;
const FETCH_PERIOD: SignedDuration = SignedDuration::from_secs(10);

#[derive(Default)]
struct SourceKeys {
    known: HashMap<String, (Timestamp, Secret)>,
    fetched_at: Vec<Timestamp>,
}

pub struct FetchedKeys {
    host: Host,
    sources: Mutex<HashMap<String, Arc<tokio::sync::Mutex<SourceKeys>>>>,
}

impl FetchedKeys {
    pub fn new(host: Host) -> Self {
        Self { host, sources: Mutex::default() }
    }

    pub fn roots(&self) -> &[TrustAnchor<'static>] {
        self.host.http.roots()
    }

    /// The key's id and text. `read` gives `None` when the provider says that there is no such key.
    pub async fn get(
        &self,
        source: &Source,
        id: &str,
        request: impl Future<Output = Result<http::Result<Request>>>,
        read: impl FnOnce(&Response) -> Result<Option<String>, Cause>,
    ) -> Result<(String, Secret)> {
        let slot = lock(&self.sources).entry(source.name.clone()).or_default().clone();
        let mut keys = slot.lock().await;
        let now = self.host.now();
        keys.known.retain(|_, (at, _)| now.duration_since(*at) < STALE);
        keys.fetched_at.retain(|at| now.duration_since(*at) < FETCH_PERIOD);
        let known = keys.known.get(id).cloned();
        let fetched = match &known {
            Some((at, key)) if now.duration_since(*at) < FRESH => return Ok((excerpt(id), key.clone())),
            _ if keys.fetched_at.len() >= MAX_FETCHES => {
                Err(Error::transient("fetching a key", "too many unknown keys"))
            }
            _ => {
                keys.fetched_at.push(now);
                self.fetch(request).await.and_then(|response| read(&response).or_transient("fetching a key"))
            }
        };
        match (fetched, known) {
            (Ok(Some(key)), _) => {
                let key = Secret::from(key);
                keys.known.insert(id.into(), (now, key.clone()));
                Ok((excerpt(id), key))
            }
            (Ok(None), _) => {
                keys.known.remove(id);
                Err(Failure::Untrusted("the provider has no key with the id that the request names").into())
            }
            (Err(_), Some((_, key))) => Ok((excerpt(id), key)),
            (Err(error), None) => Err(error),
        }
    }

    async fn fetch(&self, request: impl Future<Output = Result<http::Result<Request>>>) -> Result<Response> {
        let request = request.await?.or_transient("fetching a key")?;
        self.host.http.send_within(FETCH_TIMEOUT, request).await.or_transient("fetching a key")
    }
}
