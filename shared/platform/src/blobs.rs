//! A *blob* is what is too large for a queue or an item. Its key is its lifetime and its digest, so writing one
//! twice is harmless and the bucket's lifecycle rules are all the clean-up there is.
//!
//! Equal bytes share a blob, so deleting one could rob another item. What can be erased is therefore kept for an
//! *owner*, whose name is part of the digest.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use rules::text::{digest, excerpt, sha256};
use rules::time::DAY;
use rules::{Code, Result};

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

    /// Only for a blob that nothing else shares. One that is not there is no error.
    async fn delete(&self, key: &str) -> Result<()>;

    /// A URL that needs no other credentials for `life`.
    fn link(&self, key: &str, link: Link, life: Duration) -> Result<String>;

    /// Stores `bytes` for at least `lifetime`, or for good, and returns their key.
    async fn keep(&self, bytes: Bytes, lifetime: Option<Duration>) -> Result<String> {
        let key = key_for(&sha256(&bytes), lifetime);
        self.put(&key, bytes).await.map(|()| key)
    }

    /// The same, in a blob that no other owner shares.
    async fn keep_for(&self, owner: &str, bytes: Bytes, lifetime: Option<Duration>) -> Result<String> {
        let key = key_for(&digest(&[owner, &sha256(&bytes)]), lifetime);
        self.put(&key, bytes).await.map(|()| key)
    }

    /// Deletes the bytes with this SHA-256 that were kept for `owner`, for whatever lifetime.
    async fn forget(&self, owner: &str, sha256: &str) -> Result<()> {
        for lifetime in LIFETIME_DAYS.map(|days| Some(DAY * days)).into_iter().chain([None]) {
            self.delete(&key_for(&digest(&[owner, sha256]), lifetime)).await?;
        }
        Ok(())
    }

    async fn load(&self, key: &str) -> Result<Bytes> {
        let missing = || Code::BodyMissing.because(format!("the bucket has no object {}", excerpt(key)));
        if !is_key(key) {
            return Err(missing());
        }
        self.get(key).await?.ok_or_else(missing)
    }
}

pub fn key_for(digest: &str, lifetime: Option<Duration>) -> String {
    let days = lifetime.and_then(|lifetime| LIFETIME_DAYS.into_iter().find(|days| DAY * *days >= lifetime));
    format!("{}/{digest}", days.map_or("kept".into(), |days| format!("{days}d")))
}

pub fn is_kept_for_good(key: &str) -> bool {
    key.starts_with(&key_for("", None))
}

/// Keys arrive in queue messages and become paths.
pub fn is_key(key: &str) -> bool {
    let plain = |part: &str| !part.is_empty() && part.bytes().all(|byte| byte.is_ascii_alphanumeric());
    key.split_once('/').is_some_and(|(lifetime, digest)| plain(lifetime) && plain(digest))
}
