//! Finds the endpoints that want an event, and queues it for the notifier.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use tokio::time::Instant;

use super::endpoints;
use crate::error::OrTransient;
use crate::ids::EndpointId;
use crate::output::{Outbound, TypeFilter};
use crate::platform::lock;
use crate::platform::queue::{Outgoing, Queue};
use crate::store::{FORMAT, Key};
use crate::{Result, Stack, text};

/// Long enough that a busy consumer seldom reads, and short enough that a registration can wait it out.
const CACHED_FOR: Duration = Duration::from_millis(250);

type Cached = Option<(Instant, Vec<(EndpointId, TypeFilter)>)>;

/// Each client's endpoints, as this instance last read them.
#[derive(Default)]
pub struct Subscriptions(Mutex<HashMap<String, Arc<tokio::sync::Mutex<Cached>>>>);

/// After this, no instance holds an older list, so every later event reaches a new endpoint.
pub(super) async fn outlast_caches() {
    tokio::time::sleep(CACHED_FOR).await;
}

/// The deliveries queue's message: an event for some endpoints, or a pointer to one delivery.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Message {
    pub v: u32,
    pub key: Option<Key>,
    pub event: Option<Box<RawValue>>,
    #[serde(default)]
    pub subject: String,
    #[serde(default)]
    pub endpoints: Vec<EndpointId>,
}

pub async fn to_subscribers(stack: &Stack, event: &Outbound) -> Result<()> {
    let (slot, asked_at) =
        (lock(&stack.subscriptions.0).entry(event.client.clone()).or_default().clone(), Instant::now());
    let mut cached = slot.lock().await;
    if cached.as_ref().is_none_or(|(read_at, _)| *read_at + CACHED_FOR <= asked_at) {
        *cached = Some((Instant::now(), endpoints::subscriptions(stack, &event.client).await?));
    }
    let wants =
        |(id, filter): &&(EndpointId, TypeFilter)| filter.passes(&event.kind) || event.also_to.as_ref() == Some(id);
    let wanting: Vec<_> = cached.iter().flat_map(|(_, all)| all).filter(wants).map(|(id, _)| id.clone()).collect();
    drop(cached);
    if wanting.is_empty() { Ok(()) } else { to(stack, event, wanting).await }
}

pub(super) async fn to(stack: &Stack, event: &Outbound, endpoints: Vec<EndpointId>) -> Result<()> {
    let raw = RawValue::from_string(event.message.clone()).or_transient("queueing a delivery")?;
    let message = Message { v: FORMAT, key: None, event: Some(raw), subject: event.subject.clone(), endpoints };
    stack
        .queues
        .send(Queue::Deliveries, Outgoing { group: Some(event.client.clone()), ..text::json(&message).into() })
        .await
}
