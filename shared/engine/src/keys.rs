//! API keys. A key is random, so a plain digest is enough to store it by.

use jiff::Timestamp;
use platform::host::Host;
use platform::secrets::{ExposeSecret, Secret};
use platform::store::{Index, Item, Key, Listing, Page, PageRequest, Store};
use rules::access::{Actor, Role};
use rules::ids::{KeyId, Prefixed};
use rules::text::{check_name, check_text, sha256};
use rules::{Code, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

/// An API key, without its secret.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct ApiKey {
    #[serde(flatten)]
    pub actor: Actor,
    pub client: String,
    pub role: Role,
    pub created_at: Timestamp,
    pub expires_at: Option<Timestamp>,
    pub revoked_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewKey {
    pub client: String,
    pub role: Role,
    pub name: String,
    pub expires_at: Option<Timestamp>,
}

fn item_key(id: &KeyId) -> Key {
    Key::new(format!("key#{id}"), "key")
}

async fn save(store: &Store, key: &ApiKey, digest: &str) -> Result<()> {
    let item = Item::new(&item_key(&key.actor.id), key).with_text("digest", digest.into());
    store.put(item.listed(Index::All, "keys".into(), key.created_at, &key.actor.id)).await
}

pub fn generate(host: &Host) -> Secret {
    secret_from(&(host.random_id() + &host.random_id()))
}

pub fn secret_from(random: &str) -> Secret {
    format!("shk_{random}").into()
}

fn id_of(digest: &str) -> KeyId {
    KeyId::derived(&[digest])
}

/// The key with this secret, usable or not.
pub async fn find(store: &Store, secret: &Secret) -> Result<Option<ApiKey>> {
    store.get_doc(&item_key(&id_of(&sha256(secret.expose_secret().as_bytes())))).await
}

pub async fn register(
    store: &Store,
    host: &Host,
    secret: &Secret,
    new: NewKey,
    maker: Option<&Actor>,
) -> Result<ApiKey> {
    check_name("client", &new.client)?;
    check_text("name", &new.name, 100)?;
    if new.expires_at.is_some_and(|at| at <= host.now()) {
        return Err(Code::InvalidRequest.because("expires_at must be in the future"));
    }
    let digest = sha256(secret.expose_secret().as_bytes());
    let made_by = maker.into_iter().flat_map(|maker| [&maker.id].into_iter().chain(&maker.made_by)).cloned().collect();
    let key = ApiKey {
        actor: Actor { id: id_of(&digest), name: new.name, made_by },
        client: new.client,
        role: new.role,
        created_at: host.now(),
        expires_at: new.expires_at,
        revoked_at: None,
    };
    save(store, &key, &digest).await?;
    Ok(key)
}

pub async fn authenticate(store: &Store, now: Timestamp, presented: &str) -> Result<ApiKey> {
    let digest = sha256(presented.as_bytes());
    let item = store.get(&item_key(&id_of(&digest))).await?;
    let item = item.filter(|item| item.text("digest").unwrap_or_default().as_bytes().ct_eq(digest.as_bytes()).into());
    usable(item, now)
}

/// The key behind a console session, if it may still be used.
pub async fn current(store: &Store, now: Timestamp, id: &KeyId) -> Result<ApiKey> {
    usable(store.get(&item_key(id)).await?, now)
}

/// The role that `actor` acted in. A key keeps its role for good, even once it is revoked.
pub async fn role_of(store: &Store, actor: &Actor) -> Result<Option<Role>> {
    Ok(store.get_doc::<ApiKey>(&item_key(&actor.id)).await?.map(|key| key.role))
}

fn usable(item: Option<Item>, now: Timestamp) -> Result<ApiKey> {
    let key: ApiKey = item.ok_or_else(|| Code::Unauthorized.because("this stack knows no such API key"))?.doc()?;
    if key.revoked_at.is_some() || key.expires_at.is_some_and(|at| at <= now) {
        return Err(Code::Unauthorized.because("this API key has expired or been revoked; ask an admin for a new one"));
    }
    Ok(key)
}

pub async fn list(store: &Store, page: &PageRequest) -> Result<Page<ApiKey>> {
    store.list_docs(&Listing::new(Index::All, vec!["keys".into()]), page).await
}

pub async fn revoke(store: &Store, now: Timestamp, id: &KeyId) -> Result<ApiKey> {
    let item =
        store.get(&item_key(id)).await?.ok_or_else(|| Code::NotFound.because(format!("there is no key {id}")))?;
    let mut key: ApiKey = item.doc()?;
    key.revoked_at.get_or_insert(now);
    save(store, &key, item.text("digest").unwrap_or_default()).await?;
    Ok(key)
}
