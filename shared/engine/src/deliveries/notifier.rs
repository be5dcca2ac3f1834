//! Posts deliveries. Each goes through lease, call and record, on its own, so that no endpoint waits for another.

use std::time::Duration;

use aws_lambda_events::sqs::{SqsBatchResponse, SqsEvent};
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::join_all;
use platform::batch::{self, Again, Handler};
use platform::egress::room::{Place, Room};
use platform::http::retry_after;
use platform::metrics::Metric;
use platform::queue::{Queue, Received};
use platform::store::{Item, Outcome, Write};
use rules::deliveries::{self, Attempt, Delivery, PING, State};
use rules::error::OrTransient;
use rules::event_types::ENDPOINT_DISABLED;
use rules::ids::EndpointId;
use rules::text::{derived_id, excerpt, parse_json};
use rules::{Code, Result};
use serde::Deserialize;
use serde_json::json;

use super::endpoint::{Disabled, Endpoint};
use super::event_data::DisabledEndpoint;
use super::signing::signed_post;
use super::{body, delivery, endpoints};
use crate::dead_letters::run_batch;
use crate::output::fan_out::Message;
use crate::output::{Outbound, Staged};
use crate::stack::Stack;

const RECORD_LIMIT: Duration = Duration::from_secs(50);
/// What a lease allows beyond the call's own timeout.
const LEASE_MARGIN: Duration = Duration::from_secs(15);
/// How long a delivery waits for a place, and then how long it is put off for. The wait and the longest call leave
/// half of a record's limit for the table.
const PATIENCE: Duration = Duration::from_secs(10);

pub async fn handle(stack: &Stack, event: SqsEvent) -> SqsBatchResponse {
    run_batch(stack, Queue::Deliveries, event, RECORD_LIMIT, &Notifier { stack, room: stack.egress.room() }).await
}

struct Notifier<'a> {
    stack: &'a Stack,
    room: &'a Room,
}

/// A delivery that is ours to attempt.
struct Leased {
    delivery: Delivery,
    stored: Item,
    endpoint: Endpoint,
    body: Bytes,
}

/// What is left to do once a delivery has been stored or taken up again.
enum Next {
    Attempt(Box<Leased>),
    Wait(Again),
}

impl Next {
    fn after(leased: Leased, has_place: bool) -> Self {
        if has_place && leased.delivery.state == State::Pending {
            Self::Attempt(Box::new(leased))
        } else {
            Self::Wait(leased.delivery.next_attempt_at)
        }
    }
}

#[derive(Deserialize)]
struct Head {
    id: String,
    r#type: String,
    client: String,
}

impl Handler for Notifier<'_> {
    async fn handle(&self, record: &Received) -> Result<Again> {
        let message = batch::parse(&record.body, |message: &Message| message.v)?;
        let (None, Some(event)) = (&message.key, &message.event) else {
            let key =
                message.key.ok_or_else(|| Code::MalformedMessage.because("the message has no event and no key"))?;
            // One that is gone was delivered and has expired, or its endpoint was deleted.
            let Some(item) = self.room.with_storage(self.stack.store.get(&key)).await? else { return Ok(None) };
            return self.resume(item).await;
        };
        let body = Bytes::copy_from_slice(event.get().as_bytes());
        let head: Head = parse_json(&body, Code::MalformedMessage)?;
        let begun =
            join_all(message.endpoints.iter().map(|endpoint| self.begin(endpoint, &head, &message.subject, &body)))
                .await;
        Ok(begun.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().min())
    }
}

impl Notifier<'_> {
    /// Leases the delivery. It is put off instead if it found no place, and held if its endpoint is disabled.
    fn lease(&self, delivery: &mut Delivery, endpoint: &Endpoint, has_place: bool) {
        let lease = self.stack.settings.deliveries.timeout_s.seconds() + LEASE_MARGIN;
        delivery.next_attempt_at = Some(self.stack.host.now() + if has_place { lease } else { PATIENCE });
        if endpoint.disabled.is_some() && delivery.r#type != PING {
            delivery.rest(State::Held);
        }
    }

    async fn place(&self, client: &str, endpoint: &EndpointId) -> Option<Place<'_>> {
        tokio::time::timeout(PATIENCE, self.room.enter(client, endpoint)).await.ok()
    }

    async fn begin(&self, endpoint: &EndpointId, event: &Head, subject: &str, body: &Bytes) -> Result<Again> {
        let place = self.place(&event.client, endpoint).await;
        let storing = self.store(endpoint, event, subject, body, place.is_some()).boxed();
        self.go_on(self.room.with_storage(storing).await?).await
    }

    async fn resume(&self, item: Item) -> Result<Again> {
        let delivery: Delivery = item.doc()?;
        let is_due = delivery.is_due(self.stack.host.now());
        let place = if is_due { self.place(&delivery.client, &delivery.endpoint).await } else { None };
        self.go_on(self.room.with_storage(self.take_up(item, place.is_some()).boxed()).await?).await
    }

    async fn go_on(&self, next: Next) -> Result<Again> {
        let leased = match next {
            Next::Attempt(leased) => *leased,
            Next::Wait(again) => return Ok(again),
        };
        let (attempt, asked_wait) = self.post(&leased.delivery, &leased.endpoint, &leased.body).await?;
        self.room.with_storage(self.record(leased, attempt, asked_wait).boxed()).await
    }

    async fn store(
        &self,
        endpoint: &EndpointId,
        event: &Head,
        subject: &str,
        body: &Bytes,
        has_place: bool,
    ) -> Result<Next> {
        let stack = self.stack;
        let Some(endpoint) = endpoints::find(&stack.store, endpoint).await? else { return Ok(Next::Wait(None)) };
        let now = stack.host.now();
        let mut delivery = Delivery {
            id: deliveries::id_of(&endpoint.id, &event.id),
            endpoint: endpoint.id.clone(),
            client: event.client.clone(),
            event_id: event.id.clone(),
            r#type: event.r#type.clone(),
            subject: subject.into(),
            state: State::Pending,
            attempts: Vec::new(),
            started_at: now,
            failures: 0,
            next_attempt_at: None,
            created_at: now,
            version: 0,
            erased: false,
        };
        self.lease(&mut delivery, &endpoint, has_place);
        let (item, absent) = delivery::next_item(&mut delivery, now);
        let stored = body::attach(&*stack.blobs, &delivery.id, item, body).await?;
        let Outcome::Blocked(blocked) = stack.store.write(&[Write::Put(stored.clone(), absent)]).await? else {
            return Ok(Next::after(Leased { delivery, stored, endpoint, body: body.clone() }, has_place));
        };
        let existing = blocked.item(&stored.key());
        body::take_back(&*stack.blobs, &delivery.id, &stored, existing).await?;
        let Some(existing) = existing else { return Ok(Next::Wait(None)) };
        self.take_up(existing.clone(), has_place).await
    }

    async fn take_up(&self, stored: Item, has_place: bool) -> Result<Next> {
        let stack = self.stack;
        let mut delivery: Delivery = stored.doc()?;
        if !delivery.is_due(stack.host.now()) && !delivery.is_set_aside() {
            return Ok(Next::Wait(None));
        }
        let Some(endpoint) = endpoints::find(&stack.store, &delivery.endpoint).await? else {
            if stored.blob().is_some() {
                body::forget(&*stack.blobs, &delivery.id).await?;
            }
            return stack.store.delete(stored.key()).await.map(|()| Next::Wait(None));
        };
        if delivery.is_set_aside() {
            let look_again = delivery::next_write(&mut delivery, &stored, stack.host.now());
            return stack.store.write(&[look_again]).await.map(|_| Next::Wait(None));
        }
        self.lease(&mut delivery, &endpoint, has_place);
        if !stack.store.write(&[delivery::next_write(&mut delivery, &stored, stack.host.now())]).await?.is_written() {
            return Ok(Next::Wait(None));
        }
        let body = body::reopen(&*stack.blobs, &delivery.id, &stored).await?;
        Ok(Next::after(Leased { delivery, stored, endpoint, body }, has_place))
    }

    async fn record(&self, leased: Leased, attempt: Attempt, asked_wait: Duration) -> Result<Again> {
        let Leased { mut delivery, stored, endpoint, body } = leased;
        let (stack, settings) = (self.stack, &self.stack.settings.deliveries);
        let wait =
            settings.retry_schedule_s.0.get(delivery.failures).map(|wait| stack.host.jitter(*wait).max(asked_wait));
        let (now, succeeded) = (stack.host.now(), attempt.succeeded());
        let line = json!({"delivery_id": delivery.id, "endpoint": endpoint.id, "status": attempt.status, "duration_ms": attempt.duration_ms});
        stack.host.log("delivery", line);
        stack.host.measure(Metric::DeliveryAttempts, 1);
        // A 4xx is the endpoint's own word, and says nothing of our side.
        stack.host.measure(Metric::DeliveryFailures, attempt.status.is_none_or(|status| status >= 500).into());
        let disabling = self.reason_to_disable(&delivery, &attempt).await?;
        delivery.record(attempt, wait.map(|wait| now + wait));
        if let Some(reason) = disabling.filter(|_| endpoint.disabled.is_none()) {
            delivery.rest(State::Held);
            self.disable(endpoint, reason).await?;
        }
        if succeeded {
            body::let_expire(&*stack.blobs, &delivery.id, &stored, &body).await?;
        }
        let record = [delivery::next_write(&mut delivery, &stored, now)];
        let (recorded, counted) = tokio::join!(
            stack.store.write(&record),
            endpoints::count(&stack.store, &stack.host, &delivery.endpoint, succeeded)
        );
        counted.unwrap_or_else(|error| stack.host.warn(&delivery.id, &error));
        let Outcome::Blocked(blocked) = recorded? else { return Ok(delivery.next_attempt_at) };
        // If it was resent meanwhile, that run goes on in our place.
        body::take_back(&*stack.blobs, &delivery.id, &stored, blocked.item(&stored.key())).await.map(|()| None)
    }

    /// The attempt, and how long the endpoint asked us to wait.
    async fn post(&self, delivery: &Delivery, endpoint: &Endpoint, body: &Bytes) -> Result<(Attempt, Duration)> {
        let (stack, secrets) = (self.stack, endpoint.secrets(self.stack).await?);
        let at = stack.host.now();
        let request = signed_post(&endpoint.url, &delivery.event_id, at, &secrets, body)?;
        let request = request.header("x-event-type", &delivery.r#type).header("x-delivery-id", delivery.id.as_str());
        let request =
            if delivery.r#type.starts_with("job.") { request.header("x-job-id", &delivery.subject) } else { request };
        let request = request.body(body.clone()).or_transient("building a delivery")?;
        let answer = stack
            .egress
            .send_within(stack.settings.deliveries.timeout_s.seconds(), request)
            .await
            .or_transient("posting");
        let now = stack.host.now();
        let attempt = Attempt {
            at,
            status: answer.as_ref().ok().map(|response| response.status().as_u16()),
            duration_ms: now.duration_since(at).as_millis().try_into().unwrap_or(0),
            error: answer.as_ref().err().map(|error| excerpt(&error.to_string())),
        };
        Ok((attempt, answer.ok().and_then(|response| retry_after(&response, now)).unwrap_or_default()))
    }

    async fn reason_to_disable(&self, delivery: &Delivery, attempt: &Attempt) -> Result<Option<String>> {
        let patience = self.stack.settings.deliveries.disable_after_s.seconds();
        if attempt.status == Some(410) {
            return Ok(Some("it answered 410 Gone".into()));
        }
        if attempt.succeeded() || delivery.failures == 0 || attempt.at < delivery.started_at + patience {
            return Ok(None);
        }
        let last_success = endpoints::last_success(&self.stack.store, &delivery.endpoint).await?;
        Ok((last_success < Some(delivery.started_at))
            .then(|| format!("every attempt since {} has failed", delivery.started_at)))
    }

    /// The event is left for the sweep to publish, since it would come back to this function's own queue.
    async fn disable(&self, mut endpoint: Endpoint, reason: String) -> Result<()> {
        let (now, id) = (self.stack.host.now(), derived_id("msg", &[&endpoint.id, &endpoint.version.to_string()]));
        let data = DisabledEndpoint { id: &endpoint.id, url: &endpoint.url, reason: &reason };
        let event = Outbound::new(&id, ENDPOINT_DISABLED, now, &endpoint.client, data).about(&endpoint.id);
        endpoint.disabled = Some(Disabled { at: now, reason });
        let mut writes = endpoint.writes();
        writes.extend(Staged::new("endpoints", [event]).write(now));
        // If the endpoint has changed since it was read, that change stands.
        self.stack.store.write(&writes).await.map(drop)
    }
}
