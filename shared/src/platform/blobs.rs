//! A *blob* is what is too large for a queue or an item. Its key is its lifetime and its digest, so writing one
//! twice is harmless and the bucket's lifecycle rules are all the clean-up there is.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;

use crate::error::{Code, Result};
use crate::text::{excerpt, sha256};

pub const DAY: Duration = Duration::from_secs(86_400);

/// The lifetimes that the bucket has a rule for, under the prefix `<days>d/`.
pub const LIFETIME_DAYS: [u32; 3] = [35, 100, 400];

/// Outlasts a queue and its dead-letter queue.
pub const IN_TRANSIT: Option<Duration> = Some(Duration::from_secs(30 * DAY.as_secs()));

/// What a signed URL lets its holder do.
#[derive(Debug, Clone, Copy)]
pub enum Link {
    Get,
    Put { size: u64 },
}

#[async_trait]
pub trait Blobs: Send + Sync {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()>;

    async fn get(&self, key: &str) -> Result<Option<Bytes>>;

    /// `None` also if the blob ends before `range` begins.
    async fn get_part(&self, key: &str, range: std::ops::Range<u64>) -> Result<Option<Bytes>>;

    /// Only for a job's file, whose key is its own.
    async fn delete(&self, key: &str) -> Result<()>;

    /// A URL that needs no other credentials for `life`.
    fn link(&self, key: &str, link: Link, life: Duration) -> Result<String>;

    /// Stores `bytes` for at least `lifetime`, or for good, and returns their key.
    async fn keep(&self, bytes: Bytes, lifetime: Option<Duration>) -> Result<String> {
        let days = lifetime.and_then(|lifetime| LIFETIME_DAYS.into_iter().find(|days| DAY * *days >= lifetime));
        let key = format!("{}/{}", days.map_or("kept".into(), |days| format!("{days}d")), sha256(&bytes));
        self.put(&key, bytes).await?;
        Ok(key)
    }

    async fn load(&self, key: &str) -> Result<Bytes> {
        let missing = || Code::BodyMissing.because(format!("the bucket has no object {}", excerpt(key)));
        if !is_key(key) {
            return Err(missing());
        }
        self.get(key).await?.ok_or_else(missing)
    }
}

/// Keys arrive in queue messages and become paths.
pub fn is_key(key: &str) -> bool {
    let plain = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    key.split_once('/').is_some_and(|(lifetime, digest)| plain(lifetime) && plain(digest))
}
