//! Keys fetched from a provider. The request names the key, so a stranger must not be able to cause many fetches.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use platform::host::Host;
use platform::lock;
use platform::secrets::{CACHED, ExposeSecret, Secret, Secrets};
use providers::schemes::{Failure, KeyFetch};
use rules::error::OrTransient;
use rules::{Error, Result};

use crate::settings::Source;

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
    secrets: Arc<Secrets>,
    sources: Mutex<HashMap<String, Arc<tokio::sync::Mutex<SourceKeys>>>>,
}

impl FetchedKeys {
    pub fn new(host: Host, secrets: Arc<Secrets>) -> Self {
        Self { host, secrets, sources: Mutex::default() }
    }

    /// The key's text.
    pub async fn get(&self, source: &Source, fetch: &dyn KeyFetch) -> Result<Secret> {
        let id = fetch.id();
        let slot = lock(&self.sources).entry(source.name.clone()).or_default().clone();
        let mut keys = slot.lock().await;
        let now = self.host.now();
        keys.known.retain(|_, (at, _)| now.duration_since(*at) < STALE);
        keys.fetched_at.retain(|at| now.duration_since(*at) < FETCH_PERIOD);
        let known = keys.known.get(id).cloned();
        let fetched = match &known {
            Some((at, key)) if now.duration_since(*at) < FRESH => return Ok(key.clone()),
            _ if keys.fetched_at.len() >= MAX_FETCHES => {
                Err(Error::transient("fetching a key", "too many unknown keys"))
            }
            _ => {
                keys.fetched_at.push(now);
                self.ask(fetch).await
            }
        };
        match (fetched, known) {
            (Ok(Some(key)), _) => {
                let key = Secret::from(key);
                keys.known.insert(id.into(), (now, key.clone()));
                Ok(key)
            }
            (Ok(None), _) => {
                keys.known.remove(id);
                Err(Failure::Untrusted("the provider has no key with the id that the request names").into())
            }
            (Err(_), Some((_, key))) => Ok(key),
            (Err(error), None) => Err(error),
        }
    }

    /// `None` when the provider says that there is no such key.
    async fn ask(&self, fetch: &dyn KeyFetch) -> Result<Option<String>> {
        const FETCHING: &str = "fetching a key";
        let credential = match fetch.credential() {
            Some(reference) => Some(self.secrets.get(reference, CACHED).await?),
            None => None,
        };
        let request = fetch.request(credential.as_ref().map(ExposeSecret::expose_secret)).or_transient(FETCHING)?;
        let answer = self.host.http.send_within(FETCH_TIMEOUT, request).await.or_transient(FETCHING)?;
        fetch.read_answer(&answer, self.host.http.roots()).or_transient(FETCHING)
    }
}
