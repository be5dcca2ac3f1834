//! A virtual clock, seeded randomness, and stores that keep nothing on disk.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use serde_json::Value;
use shared::platform::blobs::{Blobs, Link};
use shared::platform::host::{Clock, Entropy};
use shared::platform::log::Log;
use shared::platform::secrets::{Secret, SecretStore};
use shared::rules::secret_reference::Service;
use shared::rules::{Error, Result};
use tokio::time::Instant;

/// The `now` of the signature vectors.
pub const START: Timestamp = Timestamp::constant(1_790_000_000, 0);

/// Follows tokio's clock, which jumps ahead whenever every task is waiting.
#[derive(Clone, Copy)]
pub struct VirtualClock {
    pub began: Instant,
    pub skew: SignedDuration,
}

impl Clock for VirtualClock {
    fn now(&self) -> Timestamp {
        START + self.began.elapsed() + self.skew
    }
}

impl dynoxide::storage_backend::Clock for VirtualClock {
    fn now_unix_secs(&self) -> u64 {
        self.now().as_second().unsigned_abs()
    }

    fn now_unix_secs_f64(&self) -> f64 {
        self.now_unix_secs() as f64
    }
}

pub struct Seeded(pub Mutex<fastrand::Rng>);

impl Entropy for Seeded {
    fn fill(&self, bytes: &mut [u8]) {
        self.0.lock().unwrap().fill(bytes);
    }
}

#[derive(Default)]
pub struct Lines(pub Mutex<Vec<String>>);

impl Log for Lines {
    fn write(&self, line: String) {
        self.0.lock().unwrap().push(line);
    }
}

impl Lines {
    pub fn of(&self, kind: &str) -> Vec<Value> {
        let lines = self.0.lock().unwrap();
        lines
            .iter()
            .filter_map(|line| serde_json::from_str::<Value>(line).ok())
            .filter(|line| line["log"] == kind)
            .collect()
    }

    pub fn text(&self) -> String {
        self.0.lock().unwrap().join("\n")
    }
}

#[derive(Default)]
pub struct MemoryBlobs(pub Mutex<HashMap<String, Bytes>>);

#[async_trait]
impl Blobs for MemoryBlobs {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        self.0.lock().unwrap().insert(key.into(), bytes);
        Ok(())
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        Ok(self.0.lock().unwrap().get(key).cloned())
    }

    async fn get_part(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        let bytes = self.get(key).await?.filter(|bytes| range.start < bytes.len() as u64);
        Ok(bytes.map(|bytes| bytes.slice(range.start as usize..bytes.len().min(range.end as usize))))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.0.lock().unwrap().remove(key);
        Ok(())
    }

    fn link(&self, key: &str, _: Link, _: Duration) -> Result<String> {
        Ok(format!("memory:{key}"))
    }
}

#[derive(Default)]
pub struct MemorySecrets {
    values: Mutex<HashMap<String, Secret>>,
    pub is_down: AtomicBool,
    pub reads: AtomicUsize,
}

impl MemorySecrets {
    pub fn set(&self, name: &str, value: &str) {
        self.values.lock().unwrap().insert(name.into(), value.into());
    }
}

#[async_trait]
impl SecretStore for MemorySecrets {
    async fn get(&self, _: Service, name: &str) -> Result<Option<Secret>> {
        self.reads.fetch_add(1, Relaxed);
        if self.is_down.load(Relaxed) {
            return Err(Error::transient("reading a secret", "the store is down"));
        }
        Ok(self.values.lock().unwrap().get(name).cloned())
    }

    async fn put(&self, _: Service, name: &str, value: &Secret) -> Result<()> {
        self.values.lock().unwrap().insert(name.into(), value.clone());
        Ok(())
    }
}
