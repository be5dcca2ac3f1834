//! Folders that stand in for the bucket and for the secret stores.

use std::io::{ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use shared::platform::blobs::{Blobs, LIFETIME_DAYS, Link};
use shared::platform::host::Host;
use shared::platform::secrets::{ExposeSecret, Secret, SecretStore, read_file};
use shared::rules::error::OrTransient;
use shared::rules::secret_reference::Service;
use shared::rules::time::DAY;
use shared::rules::{Result, text};

/// Writes a file that only its owner can read, so that a crash leaves the old content or the new.
pub fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

pub struct BlobFolder {
    folder: PathBuf,
    url: String,
    /// Signs links. It lasts as long as the process.
    link_key: String,
    pub(super) host: Host,
}

impl BlobFolder {
    pub fn new(folder: PathBuf, url: &str, host: &Host) -> Self {
        Self { folder, url: url.into(), link_key: host.random_id(), host: host.clone() }
    }

    pub(super) fn link_token(&self, key: &str, link: Link, until: i64) -> String {
        text::digest(&[key, &format!("{link:?} {until}"), &self.link_key])
    }

    /// Does what the bucket's lifecycle rules do.
    pub fn expire(&self) -> std::io::Result<()> {
        for days in LIFETIME_DAYS {
            for file in std::fs::read_dir(self.folder.join(format!("{days}d"))).into_iter().flatten() {
                let file = file?;
                if file.metadata()?.modified()?.elapsed().is_ok_and(|age| age > DAY * days) {
                    std::fs::remove_file(file.path())?;
                }
            }
        }
        Ok(())
    }
}

#[async_trait]
impl Blobs for BlobFolder {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        write_whole(&self.folder.join(key), &bytes).or_transient("writing a blob")
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match std::fs::read(self.folder.join(key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(|bytes| Some(bytes.into())).or_transient("reading a blob"),
        }
    }

    async fn get_part(&self, key: &str, range: std::ops::Range<u64>) -> Result<Option<Bytes>> {
        let Ok(mut file) = std::fs::File::open(self.folder.join(key)) else { return self.get(key).await };
        let mut part = Vec::new();
        file.seek(SeekFrom::Start(range.start))
            .and_then(|_| file.take(range.end - range.start).read_to_end(&mut part))
            .or_transient("reading a blob")?;
        Ok((!part.is_empty()).then(|| part.into()))
    }

    async fn delete(&self, key: &str) -> Result<()> {
        match std::fs::remove_file(self.folder.join(key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            removed => removed.or_transient("deleting a blob"),
        }
    }

    fn link(&self, key: &str, link: Link, life: Duration) -> Result<String> {
        let until = (self.host.now() + life).as_second();
        Ok(format!("{}/local/blobs/{key}?until={until}&token={}", self.url, self.link_token(key, link, until)))
    }
}

/// `ssm:NAME` and `secretsmanager:NAME` are the file NAME here, with any `/` or `:` in it as `_`.
pub struct SecretFolder(pub PathBuf);

impl SecretFolder {
    fn path(&self, name: &str) -> PathBuf {
        self.0.join(name.replace(['/', '\\', ':'], "_"))
    }
}

#[async_trait]
impl SecretStore for SecretFolder {
    async fn get(&self, _: Service, name: &str) -> Result<Option<Secret>> {
        read_file(&self.path(name))
    }

    async fn put(&self, _: Service, name: &str, value: &Secret) -> Result<()> {
        write_whole(&self.path(name), value.expose_secret().as_bytes()).or_transient("writing a secret")
    }
}
