//! Which events each of a client's endpoints wants, cached briefly for the hand-off.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use platform::lock;
use platform::store::{Key, Range, Store};
use rules::Result;
use rules::event_types::TypeFilter;
use rules::ids::EndpointId;
use tokio::time::Instant;

/// A copy of the filter, in the partition that a hand-off reads with one consistent query.
pub(crate) fn subscription_key(client: &str, id: &str) -> Key {
    Key::new(format!("subscriptions#{client}"), id)
}

/// Long enough that a busy consumer seldom reads, and short enough that a registration can wait it out.
const CACHED_FOR: Duration = Duration::from_millis(250);

type Cached = Option<(Instant, Vec<(EndpointId, TypeFilter)>)>;

/// Each client's endpoints, as this instance last read them.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Cached>>>>);

/// The client's endpoints as they are now, each with its filter.
pub(crate) async fn read(store: &Store, client: &str) -> Result<Vec<(EndpointId, TypeFilter)>> {
    let items = store.range(Range::prefixed(subscription_key(client, "").pk, "")).await?;
    items.iter().map(|item| Ok((item.key().sk.into(), item.doc()?))).collect()
}

impl Subscriptions {
    /// The client's endpoints that `wants` picks by their filters.
    pub async fn of(
        &self,
        store: &Store,
        client: &str,
        wants: impl Fn(&EndpointId, &TypeFilter) -> bool,
    ) -> Result<Vec<EndpointId>> {
        let (slot, asked_at) = (lock(&self.0).entry(client.into()).or_default().clone(), Instant::now());
        let mut cached = slot.lock().await;
        if cached.as_ref().is_none_or(|(read_at, _)| *read_at + CACHED_FOR <= asked_at) {
            *cached = Some((Instant::now(), read(store, client).await?));
        }
        let all = cached.iter().flat_map(|(_, all)| all);
        Ok(all.filter(|(id, filter)| wants(id, filter)).map(|(id, _)| id.clone()).collect())
    }
}

/// After this, no instance holds an older list, so every later event reaches a new endpoint.
pub(crate) async fn outlast_caches() {
    tokio::time::sleep(CACHED_FOR).await;
}
