//! Folders that stand in for the bucket and for the secret stores.

use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use async_trait::async_trait;
use bytes::Bytes;
use shared::Result;
use shared::error::OrTransient;
use shared::platform::blobs::{Blobs, DAY, LIFETIME_DAYS};
use shared::platform::secrets::{ExposeSecret, Secret, SecretStore, Service, read_file};

/// Writes a file that only its owner can read, so that a crash leaves the old content or the new.
pub fn write_whole(path: &Path, bytes: &[u8]) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(Path::new("."));
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(bytes)?;
    file.persist(path).map(drop).map_err(|failure| failure.error)
}

pub struct BlobFolder(pub PathBuf);

impl BlobFolder {
    /// Does what the bucket's lifecycle rules do.
    pub fn expire(&self) -> std::io::Result<()> {
        for days in LIFETIME_DAYS {
            for file in std::fs::read_dir(self.0.join(format!("{days}d"))).into_iter().flatten() {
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
        write_whole(&self.0.join(key), &bytes).or_transient("writing a blob")
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        match std::fs::read(self.0.join(key)) {
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
            read => read.map(|bytes| Some(bytes.into())).or_transient("reading a blob"),
        }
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
