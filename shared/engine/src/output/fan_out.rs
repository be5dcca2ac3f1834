//! Finds the endpoints that want an event, and queues it for the notifier.

use platform::queue::{Outgoing, Queue};
use platform::store::{FORMAT, Key};
use rules::error::OrTransient;
use rules::event_types::TypeFilter;
use rules::ids::EndpointId;
use rules::{Result, text};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::Outbound;
use crate::stack::Stack;

/// The deliveries queue's message: an event for some endpoints, or a pointer to one delivery.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Message {
    pub v: u32,
    pub key: Option<Key>,
    pub event: Option<Box<RawValue>>,
    #[serde(default)]
    pub subject: String,
    #[serde(default)]
    pub endpoints: Vec<EndpointId>,
}

pub async fn to_subscribers(stack: &Stack, event: &Outbound) -> Result<()> {
    let wants = |id: &EndpointId, filter: &TypeFilter| filter.passes(&event.kind) || event.also_to.as_ref() == Some(id);
    let wanting = stack.subscriptions.of(&stack.store, &event.client, wants).await?;
    if wanting.is_empty() { Ok(()) } else { to(stack, event, wanting).await }
}

pub(crate) async fn to(stack: &Stack, event: &Outbound, endpoints: Vec<EndpointId>) -> Result<()> {
    let raw = RawValue::from_string(event.message.clone()).or_transient("queueing a delivery")?;
    let message = Message { v: FORMAT, key: None, event: Some(raw), subject: event.subject.clone(), endpoints };
    stack
        .queues
        .send(Queue::Deliveries, Outgoing { group: Some(event.client.clone()), ..text::json(&message).into() })
        .await
}
