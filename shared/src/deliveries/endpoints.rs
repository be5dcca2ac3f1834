//! Registering and changing endpoints.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::view::{View, WithSecret};
use super::{fan_out, signing};
use crate::error::{Code, Result};
use crate::ids::EndpointId;
use crate::money::Decimal;
use crate::output::TypeFilter;
use crate::platform::secrets::Secret;
use crate::scope::Scope;
use crate::store::{Condition, Contention, Index, Item, Key, Listing, Page, PageRequest, Range, Write};
use crate::text::check_text;
use crate::{Stack, idempotency};

const MAX_PER_CLIENT: usize = 200;
const CHANGES_PER_MINUTE: usize = 60;
const MAX_ROTATIONS_KEPT: usize = 20;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub id: EndpointId,
    pub client: String,
    pub url: String,
    pub events: TypeFilter,
    pub description: Option<String>,
    pub disabled: Option<Disabled>,
    pub created_at: Timestamp,
    pub version: u64,
    sealed_secret: String,
    /// Signs beside the current one until this time.
    previous_secret: Option<(String, Timestamp)>,
    /// The ids of the latest rotations, newest first, so that none is made twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    rotations: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Disabled {
    pub at: Timestamp,
    pub reason: String,
}

/// What a client sets. In an update, what is left out stays as it is.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub url: Option<String>,
    pub events: Option<TypeFilter>,
    pub description: Option<String>,
    pub enabled: Option<bool>,
}

fn key(id: &EndpointId) -> Key {
    Key::new(format!("endpoint#{id}"), "endpoint")
}

/// Counts are kept apart, so that busy deliveries do not fight with changes to the endpoint.
fn counts_key(id: &EndpointId) -> Key {
    Key::new(key(id).pk, "counts")
}

/// A copy of the filter, in the partition that a hand-off reads with one consistent query.
fn subscription_key(client: &str, id: &str) -> Key {
    Key::new(format!("subscriptions#{client}"), id)
}

pub(super) async fn subscriptions(stack: &Stack, client: &str) -> Result<Vec<(EndpointId, TypeFilter)>> {
    let items = stack.store.range(Range::prefixed(subscription_key(client, "").pk, "")).await?;
    items.iter().map(|item| Ok((item.key().sk.into(), item.doc()?))).collect()
}

impl Endpoint {
    /// Moves the endpoint to its next version.
    pub(super) fn writes(&mut self) -> Vec<Write> {
        let unchanged = Condition::Version(self.version);
        self.version += 1;
        let item = Item::new(&key(&self.id), self)
            .versioned(self.version)
            .listed(Index::All, "endpoints".into(), self.created_at, &self.id)
            .listed(Index::Client, format!("endpoints#{}", self.client), self.created_at, &self.id);
        let subscription = Item::new(&subscription_key(&self.client, &self.id), &self.events);
        vec![Write::Put(item, unchanged), Write::Put(subscription, Condition::Always)]
    }

    pub(super) async fn secrets(&self, stack: &Stack) -> Result<Vec<Secret>> {
        let mut secrets = vec![signing::unseal(stack, &self.id, &self.sealed_secret).await?];
        if let Some((previous, _)) = self.previous_secret.as_ref().filter(|(_, until)| stack.host.now() < *until) {
            // One sealed under a key that has since been lost must not stop the new one from signing.
            secrets.extend(signing::unseal(stack, &self.id, previous).await.ok());
        }
        Ok(secrets)
    }

    fn apply(&mut self, changes: &Changes, now: Timestamp) {
        self.url = changes.url.clone().unwrap_or(self.url.clone());
        self.events = changes.events.clone().unwrap_or(self.events.clone());
        self.description = changes.description.clone().or(self.description.take());
        match changes.enabled {
            Some(true) => self.disabled = None,
            Some(false) => {
                _ = self.disabled.get_or_insert(Disabled { at: now, reason: "switched off through the API".into() })
            }
            None => {}
        }
    }
}

pub(super) async fn find(stack: &Stack, id: &EndpointId) -> Result<Option<Endpoint>> {
    stack.store.get_doc(&key(id)).await
}

pub async fn get(stack: &Stack, scope: Scope<'_>, id: &EndpointId) -> Result<Endpoint> {
    let endpoint = find(stack, id).await?.filter(|endpoint| scope.covers(&endpoint.client));
    endpoint.ok_or_else(|| Code::NotFound.because(format!("there is no endpoint {id}")))
}

pub async fn show(stack: &Stack, endpoint: &Endpoint) -> Result<View> {
    endpoint.view(stack.store.get(&counts_key(&endpoint.id)).await?.as_ref())
}

pub async fn list(stack: &Stack, scope: Scope<'_>, page: &PageRequest) -> Result<Page<View>> {
    let Page { data, next_cursor } =
        stack.store.list_docs::<Endpoint>(&Listing::owned("endpoints", scope), page).await?;
    let counts =
        stack.store.get_many(&data.iter().map(|endpoint| counts_key(&endpoint.id)).collect::<Vec<_>>()).await?;
    let view = |endpoint: &Endpoint| endpoint.view(counts.iter().find(|item| item.key() == counts_key(&endpoint.id)));
    Ok(Page { data: data.iter().map(view).collect::<Result<_>>()?, next_cursor })
}

pub(super) async fn within_rate(stack: &Stack, what: &str, client: &str, per_minute: usize) -> Result<()> {
    if stack.store.take_turn(&format!("{what}/{client}"), per_minute, Duration::from_secs(60)).await? {
        return Ok(());
    }
    Err(Code::RateLimited.because(format!("a client may make {per_minute} {what} a minute; wait and try again")))
}

async fn check(stack: &Stack, client: &str, changes: &Changes) -> Result<()> {
    changes.description.iter().try_for_each(|text| check_text("description", text, 200))?;
    within_rate(stack, "changes to endpoints", client, CHANGES_PER_MINUTE).await?;
    match &changes.url {
        Some(url) => stack.egress.check(url).await,
        None => Ok(()),
    }
}

/// The answer holds the secret, which is never shown again.
pub async fn register(stack: &Stack, client: &str, new: Changes) -> Result<WithSecret> {
    let url = new.url.clone().ok_or_else(|| Code::InvalidRequest.because("an endpoint needs a url"))?;
    check(stack, client, &new).await?;
    let id = idempotency::new_id::<EndpointId>(&stack.host);
    let (secret, created_at) = (signing::generate(stack).await?, stack.host.now());
    let mut endpoint = Endpoint {
        sealed_secret: signing::seal(stack, &id, &secret).await?,
        id,
        client: client.into(),
        url,
        events: TypeFilter::default(),
        description: None,
        disabled: None,
        created_at,
        version: 0,
        previous_secret: None,
        rotations: Vec::new(),
    };
    endpoint.apply(&new, created_at);
    let endpoint = insert(stack, endpoint).await?;
    fan_out::outlast_caches().await;
    Ok(endpoint.view(None)?.with_secret(&secret))
}

/// Stores a new endpoint, unless an earlier try has.
async fn insert(stack: &Stack, mut endpoint: Endpoint) -> Result<Endpoint> {
    let (writes, mut contention) = (endpoint.writes(), Contention::new(&stack.host));
    loop {
        if let Some(stored) = find(stack, &endpoint.id).await? {
            return Ok(stored);
        }
        let place = take_place(stack, &endpoint.client).await?;
        if stack.store.write(&[writes.as_slice(), &[place]].concat()).await?.is_written() {
            return Ok(endpoint);
        }
        contention.wait().await?;
    }
}

/// The write that takes one of the client's free places, and is blocked if others have taken them all meanwhile.
///
/// The counter counts registrations and only rises. Nothing but its rise since the endpoints were counted matters, so
/// it need not know of deletions, or of endpoints that are older than it is.
async fn take_place(stack: &Stack, client: &str) -> Result<Write> {
    const COUNT: &str = "registrations";
    let key = Key::new(format!("registrations#{client}"), "count");
    let before = stack.store.get(&key).await?.map_or(Ok(Decimal::ZERO), |counter| counter.number(COUNT))?;
    let free = MAX_PER_CLIENT.saturating_sub(subscriptions(stack, client).await?.len());
    if free == 0 {
        let message = format!("a client may have {MAX_PER_CLIENT} endpoints; delete one first");
        return Err(Code::InvalidState.because(message));
    }
    let has_room = Condition::AbsentOrAtMost(COUNT, before + Decimal::from(free - 1));
    Ok(Write::Add(Item::new(&key, &()), vec![(COUNT, Decimal::ONE)], has_room))
}

async fn change(stack: &Stack, mut endpoint: Endpoint, edit: impl Fn(&mut Endpoint)) -> Result<View> {
    let mut contention = Contention::new(&stack.host);
    loop {
        edit(&mut endpoint);
        if stack.store.write(&endpoint.writes()).await?.is_written() {
            return show(stack, &endpoint).await;
        }
        contention.wait().await?;
        endpoint = get(stack, Scope::Everyone, &endpoint.id).await?;
    }
}

pub async fn update(stack: &Stack, endpoint: Endpoint, changes: Changes) -> Result<View> {
    check(stack, &endpoint.client, &changes).await?;
    let view = change(stack, endpoint, |endpoint| endpoint.apply(&changes, stack.host.now())).await?;
    fan_out::outlast_caches().await;
    Ok(view)
}

/// The old secret signs beside the new one for `overlap`.
pub async fn rotate(stack: &Stack, endpoint: Endpoint, overlap: Duration) -> Result<WithSecret> {
    check(stack, &endpoint.client, &Changes::default()).await?;
    let (secret, until) = (signing::generate(stack).await?, stack.host.now() + overlap);
    let rotation = idempotency::new_name(&stack.host, "rot");
    let sealed = signing::seal(stack, &endpoint.id, &secret).await?;
    let swap = |endpoint: &mut Endpoint| {
        // A write that seemed to fail may have been applied, and a second swap would drop the old secret.
        if !endpoint.rotations.contains(&rotation) {
            endpoint.rotations.insert(0, rotation.clone());
            endpoint.rotations.truncate(MAX_ROTATIONS_KEPT);
            endpoint.previous_secret = Some((std::mem::replace(&mut endpoint.sealed_secret, sealed.clone()), until));
        }
    };
    Ok(change(stack, endpoint, swap).await?.with_secret(&secret))
}

pub async fn delete(stack: &Stack, endpoint: &Endpoint) -> Result<()> {
    let keys = [key(&endpoint.id), counts_key(&endpoint.id), subscription_key(&endpoint.client, &endpoint.id)];
    stack.store.write(&keys.map(|key| Write::Delete(key, Condition::Always))).await.map(drop)
}

/// The counts are for people to read. A crash or a lost reply can leave one out by one.
pub(super) async fn count(stack: &Stack, id: &EndpointId, succeeded: bool) -> Result<()> {
    let item = Item::new(&counts_key(id), &());
    let (item, name) = if succeeded {
        (item.with_text("last_success_at", stack.host.now().to_string()), "successes")
    } else {
        (item, "failures")
    };
    stack.store.write(&[Write::Add(item, vec![(name, Decimal::ONE)], Condition::Always)]).await.map(drop)
}

pub(super) async fn last_success(stack: &Stack, id: &EndpointId) -> Result<Option<Timestamp>> {
    Ok(stack.store.get(&counts_key(id)).await?.and_then(|item| item.text("last_success_at")?.parse().ok()))
}
