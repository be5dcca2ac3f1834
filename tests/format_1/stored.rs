//! Opens a copy of stored.zip as a world, at the moment when 0.1.0 was killed.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use settlehook::local::data::Data;
use settlehook::sandbox::Sandbox;
use shared::providers::Headers;

use crate::world::World;
use crate::world::wires::FaultyTable;

const SETTINGS: &str = include_str!("settings.toml");

/// What generate.py sent to 0.1.0, and what it answered.
#[derive(Deserialize)]
pub struct Recorded {
    killed_at: Timestamp,
    /// API keys, by name.
    pub keys: Headers,
    /// By the path of the endpoint's URL.
    pub endpoint_secrets: Headers,
    pub webhooks: Vec<Webhook>,
    pub calls: Vec<Call>,
    pub answers: Vec<Read>,
}

#[derive(Deserialize)]
pub struct Webhook {
    pub source: String,
    pub headers: Headers,
    pub body_base64: String,
    /// False for Plaid's, which 0.1.0 did not deduplicate, and for those that became dead letters.
    pub has_claim: bool,
}

#[derive(Deserialize)]
pub struct Call {
    pub key: String,
    pub path: String,
    pub body: Value,
    pub idempotency_key: String,
    pub status: u16,
    pub json: Value,
}

#[derive(Deserialize)]
pub struct Read {
    pub key: String,
    pub path: String,
    pub status: u16,
    pub json: Option<Value>,
    /// In place of `json`, for a stored file.
    pub sha256: Option<String>,
}

pub struct Stored {
    pub world: World,
    pub recorded: Recorded,
    _folder: tempfile::TempDir,
}

impl Stored {
    pub async fn open() -> Self {
        let folder = tempfile::tempdir().unwrap();
        zip::ZipArchive::new(std::io::Cursor::new(include_bytes!("stored.zip"))).unwrap().extract(&folder).unwrap();
        let recorded = std::fs::read(folder.path().join("recorded.json")).unwrap();
        let recorded: Recorded = serde_json::from_slice(&recorded).unwrap();

        let mut world = World::seeded(SETTINGS, 1).await;
        tokio::time::advance(recorded.killed_at.duration_since(world.now()).unsigned_abs()).await;
        let data = Data::open(&folder.path().join("data"), "https://api.test", &world.stack().host).unwrap();
        take_over(&mut world, &data);
        Self { world, recorded, _folder: folder }
    }
}

/// Puts the data folder's table, queues, blobs, secrets and sandbox books in place of the world's own.
fn take_over(world: &mut World, data: &Data) {
    world.table = Arc::new(FaultyTable::new(data.table.clone()));
    world.queues = data.queues.clone();
    let blobs = data.folder.join("blobs");
    for blob in entries(&blobs).flat_map(|lifetime| entries(&lifetime)) {
        let key = blob.strip_prefix(&blobs).unwrap().to_str().unwrap().into();
        world.blobs.0.lock().unwrap().insert(key, std::fs::read(&blob).unwrap().into());
    }
    for secret in entries(&data.secrets.0) {
        world.secrets.set(secret.file_name().unwrap().to_str().unwrap(), &std::fs::read_to_string(&secret).unwrap());
    }
    world.deploy(SETTINGS);

    let platform = world.stack().platform.clone();
    for (source, sandbox) in &mut world.sandboxes {
        let journal = data.folder.join(format!("sandbox-{source}.jsonl"));
        let url = format!("https://hooks.test/webhooks/{source}");
        *sandbox = Sandbox::new(platform.clone(), source, url, Some(&journal)).unwrap();
        let sandbox = sandbox.clone();
        world.network.serve(&format!("{source}.test"), move |request| {
            let sandbox = sandbox.clone();
            async move { sandbox.handle(request).await.ok_or("the connection dropped".into()) }
        });
    }
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path())
}
