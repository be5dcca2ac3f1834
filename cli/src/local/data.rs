//! The data folder, and the stack that runs on it.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, bail};
use shared::engine::keys::{self, NewKey};
use shared::engine::settings::Settings;
use shared::engine::{Platform, Stack};
use shared::platform::aws::Aws;
use shared::platform::host::Host;
use shared::platform::http::Transport;
use shared::platform::secrets::{ExposeSecret, Secret, SecretStore, Secrets, read_file};
use shared::platform::store::{FORMAT, PageRequest, Store};
use shared::rules::access::Role;
use shared::rules::secret_reference::Reference;

use super::files::{BlobFolder, SecretFolder, write_whole};
use super::queues::LocalQueues;
use super::table::{self, Table};

pub const DEFAULT_FOLDER: &str = ".settlehook";
pub const ADMIN_KEY_FILE: &str = "admin-key";
const ADMIN_KEY_NAME: &str = "local admin";

pub struct Data {
    pub folder: PathBuf,
    pub table: Table,
    pub queues: Arc<LocalQueues>,
    pub blobs: Arc<BlobFolder>,
    pub secrets: Arc<SecretFolder>,
    deployment: String,
    /// Two stacks on one folder would each take the other's messages for abandoned.
    _lock: File,
}

pub fn secret_folder(folder: &Path) -> SecretFolder {
    SecretFolder(folder.join("secrets"))
}

/// The file's text, which is made on first use.
fn remembered(path: &Path, make: impl FnOnce() -> Secret) -> anyhow::Result<Secret> {
    if let Some(text) = read_file(path)? {
        return Ok(text.expose_secret().trim().into());
    }
    let text = make();
    write_whole(path, text.expose_secret().as_bytes())?;
    Ok(text)
}

/// A store whose SDK client sends through `transport`.
pub fn store_on(transport: Arc<dyn Transport>, host: &Host) -> Store {
    Store::new(&Aws::stand_in(table::ENDPOINT, Host { http: transport, ..host.clone() }), table::NAME.into())
}

impl Data {
    /// `url` is where the stack is served.
    pub fn open(folder: &Path, url: &str, host: &Host) -> anyhow::Result<Self> {
        std::fs::create_dir_all(folder).with_context(|| format!("cannot make the data folder {}", folder.display()))?;
        let lock = File::create(folder.join("lock"))?;
        if lock.try_lock().is_err() {
            bail!(
                "another `settlehook dev` is using {}; stop it, or choose another folder with --data",
                folder.display()
            );
        }
        let format = remembered(&folder.join("format"), || FORMAT.to_string().into())?;
        if !format.expose_secret().parse().is_ok_and(|format: u32| format <= FORMAT) {
            bail!(
                "{} was written by a newer settlehook; upgrade, or choose another folder with --data",
                folder.display()
            );
        }
        // From here on it holds items that an older release must not open.
        write_whole(&folder.join("format"), FORMAT.to_string().as_bytes())?;
        let deployment = remembered(&folder.join("deployment"), || format!("local-{}", host.random_id()).into())?;
        remembered(&secret_folder(folder).0.join(Stack::SEALING_KEY_NAME), || keys::generate(host))?;
        Ok(Self {
            folder: folder.into(),
            table: Table::open(&folder.join("table.sqlite"))?,
            queues: Arc::new(LocalQueues::open(&folder.join("queues.sqlite"), host.clock.clone())?),
            blobs: Arc::new(BlobFolder::new(folder.join("blobs"), url, host)),
            secrets: Arc::new(secret_folder(folder)),
            deployment: deployment.expose_secret().into(),
            _lock: lock,
        })
    }

    pub fn stack(&self, settings: Arc<Settings>, host: Host) -> Stack {
        let store = store_on(Arc::new(self.table.clone()), &host);
        let secrets = Arc::new(Secrets::new(self.secrets.clone(), host.clone()));
        let platform = Platform { settings, host, secrets, queues: self.queues.clone(), blobs: self.blobs.clone() };
        Stack::new(platform, store, self.deployment.clone())
    }

    /// Makes the webhook secrets that would be in AWS's stores, so that `settlehook send` works at once.
    pub async fn make_missing_secrets(&self, settings: &Settings, host: &Host) -> anyhow::Result<()> {
        for reference in settings.sources.values().flat_map(|source| &source.secrets) {
            if let Reference::Stored(service, name) = reference
                && self.secrets.get(*service, name).await?.is_none()
            {
                // Hex digits are valid for the providers that decode a secret as hex or as base64.
                self.secrets.put(*service, name, &host.random_id().repeat(2).into()).await?;
            }
        }
        Ok(())
    }

    /// Makes `given`, or the folder's own key, the stack's admin key in place of any earlier one.
    pub async fn install_admin_key(&self, stack: &Stack, given: Option<Secret>) -> anyhow::Result<Secret> {
        let secret =
            given.map_or_else(|| remembered(&self.folder.join(ADMIN_KEY_FILE), || keys::generate(&stack.host)), Ok)?;
        let new = NewKey { client: "default".into(), role: Role::Admin, name: ADMIN_KEY_NAME.into(), expires_at: None };
        let id = keys::register(&stack.store, &stack.host, &secret, new, None).await?.actor.id;
        let mut cursor = None;
        loop {
            let page = keys::list(&stack.store, &PageRequest::full(cursor)).await?;
            for key in page.data.iter().filter(|key| key.actor.made_by.is_empty() && key.actor.id != id) {
                keys::revoke(&stack.store, stack.host.now(), &key.actor.id).await?;
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                return Ok(secret);
            }
        }
    }
}
