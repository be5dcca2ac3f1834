//! Reads secrets by their references. Values are cached briefly, so a rotation needs no deploy.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use rules::error::OrTransient;
use rules::secret_reference::{Reference, Service};
use rules::{Code, Error, Result};
pub use secrecy::{ExposeSecret, SecretString as Secret};

use crate::host::Host;
use crate::lock;

/// How old a cached value may be in ordinary use.
pub const CACHED: SignedDuration = SignedDuration::from_secs(60);
/// How old it may be once it has failed to match. This also bounds the reads that strangers can cause.
pub const RECENT: SignedDuration = SignedDuration::from_secs(2);
/// How long the last value stands in while the store cannot be reached.
const STALE: SignedDuration = SignedDuration::from_mins(15);
const READ_TIMEOUT: Duration = Duration::from_secs(2);

#[async_trait]
pub trait SecretStore: Send + Sync {
    async fn get(&self, service: Service, name: &str) -> Result<Option<Secret>>;

    async fn put(&self, service: Service, name: &str, value: &Secret) -> Result<()>;
}

#[derive(Default)]
struct Cached {
    value: Option<Secret>,
    read_at: Option<Timestamp>,
    tried_at: Option<Timestamp>,
    fault: Option<String>,
}

type Slot = Arc<tokio::sync::Mutex<Cached>>;

pub struct Secrets {
    store: Arc<dyn SecretStore>,
    host: Host,
    cache: Mutex<HashMap<(Service, String), Slot>>,
}

impl Secrets {
    pub fn new(store: Arc<dyn SecretStore>, host: Host) -> Self {
        Self { store, host, cache: Mutex::default() }
    }

    /// The value, read at most `max_age` ago. An empty or missing one is refused.
    pub async fn get(&self, reference: &Reference, max_age: SignedDuration) -> Result<Secret> {
        let value = match reference {
            Reference::Env(name) => std::env::var(name).ok().map(Secret::from),
            Reference::File(path) => read_file(path.as_ref())?,
            Reference::Stored(service, name) => self.stored(*service, name, max_age).await?,
        };
        // Editors and `echo` end a file with a newline that is no part of the secret.
        let value = value.as_ref().map(|value| value.expose_secret().trim_end()).filter(|value| !value.is_empty());
        value.map(Secret::from).ok_or_else(|| Code::SecretMissing.because(format!("{reference} is empty or missing")))
    }

    async fn stored(&self, service: Service, name: &str, max_age: SignedDuration) -> Result<Option<Secret>> {
        let slot = lock(&self.cache).entry((service, name.to_owned())).or_default().clone();
        let mut cached = slot.lock().await;
        let now = self.host.now();
        let older = |at: Option<Timestamp>, age| at.is_none_or(|at| now.duration_since(at) >= age);
        let max_age = if cached.value.is_some() { max_age } else { RECENT };
        if older(cached.read_at, max_age) && older(cached.tried_at, RECENT) {
            let read = tokio::time::timeout(READ_TIMEOUT, self.store.get(service, name)).await;
            match read.or_transient("waiting for the secret store").flatten() {
                Ok(value) => *cached = Cached { value, read_at: Some(now), tried_at: Some(now), fault: None },
                Err(error) => (cached.tried_at, cached.fault) = (Some(now), Some(format!("{name}: {error}"))),
            }
        }
        match &cached.fault {
            Some(fault) if max_age <= RECENT || older(cached.read_at, STALE) => {
                Err(Error::transient("reading a secret", fault.clone()))
            }
            _ => Ok(cached.value.clone()),
        }
    }
}

pub fn read_file(path: &std::path::Path) -> Result<Option<Secret>> {
    match std::fs::read_to_string(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(None),
        read => read.map(|text| Some(text.into())).or_transient("reading the file"),
    }
}
