//! Pings, and sending again what an endpoint missed.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use platform::pointer::Pointer;
use platform::store::{Item, PageRequest};
use rules::deliveries::{self, Delivery, PING, State};
use rules::ids::DeliveryId;
use rules::scope::Scope;
use rules::time::at_once;
use rules::{Code, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoint::Endpoint;
use super::event_data::PingedEndpoint;
use super::{delivery, endpoints};
use crate::idempotency;
use crate::output::{Outbound, fan_out};
use crate::stack::Stack;

const PINGS_PER_MINUTE: usize = 20;

/// Queues one attempt, even to a disabled endpoint. Returns the id of its delivery.
pub async fn ping(stack: &Stack, endpoint: &Endpoint) -> Result<DeliveryId> {
    endpoints::within_rate(&stack.store, "pings", &endpoint.client, PINGS_PER_MINUTE).await?;
    let id = idempotency::new_name(&stack.host, "msg");
    let data = PingedEndpoint { id: &endpoint.id };
    let event = Outbound::new(&id, PING, stack.host.now(), &endpoint.client, data).about(&endpoint.id);
    fan_out::to(stack, &event, vec![endpoint.id.clone()]).await.map(|()| deliveries::id_of(&endpoint.id, &id))
}

fn check_enabled(endpoint: &Endpoint) -> Result<()> {
    match endpoint.disabled {
        Some(_) => Err(Code::InvalidState.because(format!("endpoint {} is disabled; enable it first", endpoint.id))),
        None => Ok(()),
    }
}

/// Starts the delivery's schedule afresh. False if it changed meanwhile.
async fn restart(stack: &Stack, delivery: &mut Delivery, stored: &Item) -> Result<bool> {
    let now = stack.host.now();
    delivery.state = State::Pending;
    delivery.failures = 0;
    delivery.started_at = now;
    delivery.next_attempt_at = Some(at_once(now));
    let written = stack.store.write(&[delivery::next_write(delivery, stored, now)]).await?.is_written();
    Pointer::new(delivery::lane(delivery), stored.key()).wake_at(&stack.host, &*stack.queues, now).await;
    Ok(written)
}

pub async fn one(stack: &Stack, scope: Scope<'_>, id: &DeliveryId) -> Result<Delivery> {
    let (mut delivery, stored) = delivery::get(&stack.store, scope, id).await?;
    if delivery.erased {
        return Err(Code::Erased.because("the payload of this delivery has been erased"));
    }
    check_enabled(&endpoints::get(&stack.store, scope, &delivery.endpoint).await?)?;
    if !restart(stack, &mut delivery, &stored).await? {
        return Err(Code::InvalidState.because("the delivery is being attempted just now; look at it again"));
    }
    Ok(delivery)
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Resent {
    pub resent: usize,
    pub next_cursor: Option<String>,
}

/// Resends one page of what has not been delivered since `since`, oldest first.
pub async fn missed(stack: &Stack, endpoint: &Endpoint, since: Timestamp, cursor: Option<String>) -> Result<Resent> {
    check_enabled(endpoint)?;
    let listing = delivery::to_endpoint(&endpoint.id).during(Some(since), None).oldest_first();
    let page = stack.store.list(&listing, &PageRequest::full(cursor)).await?;
    let restarts = page.data.iter().map(|item| async move {
        let mut delivery: Delivery = item.doc()?;
        let is_missed = delivery.state != State::Delivered && delivery.r#type != PING && !delivery.erased;
        Ok(is_missed && restart(stack, &mut delivery, item).await?)
    });
    let restarted: Result<Vec<bool>> = stream::iter(restarts.collect::<Vec<_>>()).buffered(10).try_collect().await;
    Ok(Resent { resent: restarted?.into_iter().filter(|was| *was).count(), next_cursor: page.next_cursor })
}
