//! An *erasure* removes a payload from every item and blob that holds it, and leaves its digest in its place.
//!
//! Everything is checked before anything is changed, so that an event that has yet to take effect is not lost. The
//! claim changes last, and each step can be repeated, so an erasure that was cut off is finished by running it again.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dead_letters::Letter;
use crate::deliveries::delivery::{self, Delivery};
use crate::error::{Code, Result};
use crate::events::Event;
use crate::ids::{LetterId, PayoutId, SourceHash, TraceId};
use crate::keys::Actor;
use crate::payouts::erase::Timeline;
use crate::payouts::{Funds, State};
use crate::platform::queue::Queue;
use crate::scope::Scope;
use crate::store::Item;
use crate::text::label;
use crate::webhooks::envelope;
use crate::{Stack, dead_letters, deliveries, events, payouts};

/// What stands in the place of an erased payload.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Erasure {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: String,
    /// SHA-256 of the bytes that were erased.
    pub digest: String,
}

impl Erasure {
    /// Refuses whatever needs a payload that is gone.
    pub fn check(erased: &Option<Self>) -> Result<()> {
        erased.as_ref().map_or(Ok(()), |it| Err(Code::Erased.because(format!("the payload was erased at {}", it.at))))
    }
}

/// An operator's request to erase.
pub struct Order {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: String,
    pub abandon_deliveries: bool,
}

impl Order {
    pub(crate) fn of(&self, digest: String) -> Erasure {
        Erasure { at: self.at, by: self.by.clone(), reason: self.reason.clone(), digest }
    }
}

/// How many copies this call erased.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Erased {
    pub events: usize,
    pub observations: usize,
    pub deliveries: usize,
    pub dead_letters: usize,
}

/// Where events' payloads are stored, besides in payouts.
#[derive(Default)]
struct Copies {
    claims: Vec<(Event, Item)>,
    deliveries: Vec<(Delivery, Item)>,
    letters: Vec<(Letter, Item)>,
    /// The trace ids of the requests that brought the events.
    traces: BTreeSet<TraceId>,
}

impl Copies {
    async fn of(stack: &Stack, scope: Scope<'_>, source_hashes: &[SourceHash]) -> Result<Self> {
        let (mut copies, mut subjects) = (Self::default(), BTreeSet::new());
        for source_hash in source_hashes {
            let claims = events::erase::claims(stack, scope, source_hash).await?;
            if claims.is_empty() {
                return Err(Code::NotFound.because(format!("there is no event {source_hash}")));
            }
            for (event, _) in &claims {
                copies.traces.extend(events::query::decisions(stack, event).await?.into_iter().map(|it| it.trace_id));
            }
            subjects.insert(source_hash.to_string());
            copies.claims.extend(claims);
            copies.deliveries.extend(deliveries::erase::holding(stack, source_hash).await?);
        }
        subjects.extend(copies.traces.iter().map(TraceId::to_string));
        copies.letters = dead_letters::erase::about(stack, subjects).await?;
        Ok(copies)
    }

    async fn check(&self, stack: &Stack, order: &Order) -> Result<()> {
        for (event, _) in &self.claims {
            events::erase::check_published(stack, event).await?;
        }
        self.letters.iter().try_for_each(|(letter, _)| dead_letters::erase::check_closed(letter))?;
        let in_letters = self.traces_of_letters();
        let checks = self.traces.iter().filter(|trace| !in_letters.contains(trace));
        let checks: Vec<_> = checks.map(|trace| check_envelope_done(stack, trace)).collect();
        stream::iter(checks).buffer_unordered(10).try_collect::<()>().await?;
        match self.deliveries.iter().find(|(it, _)| it.state != delivery::State::Delivered && !order.abandon_deliveries)
        {
            Some((Delivery { id, state, .. }, _)) => Err(Code::InvalidState.because(format!(
                "delivery {id} is {}; have it delivered first, or give it up with abandon_deliveries",
                label(state)
            ))),
            None => Ok(()),
        }
    }

    /// The requests whose envelopes became dead letters, and so may have left their large bodies behind.
    fn traces_of_letters(&self) -> BTreeSet<&TraceId> {
        let envelopes = self.letters.iter().filter(|(letter, _)| letter.queue == Queue::Events);
        envelopes.filter_map(|(letter, _)| letter.about.trace_id.as_ref()).collect()
    }

    async fn erase(self, stack: &Stack, order: &Order, observations: usize) -> Result<Erased> {
        for trace_id in self.traces_of_letters() {
            stack.blobs.delete(&envelope::blob_key(trace_id, None)).await?;
        }
        let mut erased = Erased { observations, deliveries: self.deliveries.len(), ..Erased::default() };
        for (delivery, item) in self.deliveries {
            deliveries::erase::erase(stack, delivery, &item).await?;
        }
        for (letter, item) in self.letters {
            erased.dead_letters += usize::from(dead_letters::erase::erase(stack, letter, &item, order).await?);
        }
        for (event, item) in self.claims {
            erased.events += usize::from(events::erase::erase(stack, event, &item, order).await?);
        }
        Ok(erased)
    }
}

/// The consumer deletes an envelope's large body when it is done. Until then the body is needed.
async fn check_envelope_done(stack: &Stack, trace_id: &TraceId) -> Result<()> {
    if stack.blobs.get_part(&envelope::blob_key(trace_id, None), 0..1).await?.is_some() {
        return Err(Code::InvalidState.because(format!("request {trace_id} is still being handed on; try again soon")));
    }
    Ok(())
}

pub async fn event(stack: &Stack, scope: Scope<'_>, source_hash: &SourceHash, order: &Order) -> Result<Erased> {
    let copies = Copies::of(stack, scope, std::slice::from_ref(source_hash)).await?;
    copies.check(stack, order).await?;
    let mut observations = 0;
    if let Some(id) = copies.claims.iter().find_map(|(event, _)| event.payout_id.as_ref()) {
        observations = Timeline::of(stack, id).await?.erase(stack, Some(source_hash), order).await?;
    }
    copies.erase(stack, order, observations).await
}

/// Erases every raw payload in a payout's timeline, and the events that brought them.
pub async fn payout(stack: &Stack, scope: Scope<'_>, id: &PayoutId, order: &Order) -> Result<Erased> {
    let payout = payouts::query::get(stack, scope, id).await?;
    if payout.funds == Funds::Reserved || payout.state == State::Review {
        return Err(
            Code::InvalidState.because("the payout is still open, and its evidence may be needed to resolve it")
        );
    }
    let timeline = Timeline::of(stack, id).await?;
    let copies = Copies::of(stack, Scope::Everyone, &timeline.events()).await?;
    copies.check(stack, order).await?;
    let observations = timeline.erase(stack, None, order).await?;
    copies.erase(stack, order, observations).await
}

/// For a message that never became an event.
pub async fn letter(stack: &Stack, scope: Scope<'_>, id: &LetterId, order: &Order) -> Result<Erased> {
    let copies = Copies { letters: vec![dead_letters::get(stack, scope, id).await?], ..Copies::default() };
    copies.check(stack, order).await?;
    copies.erase(stack, order, 0).await
}
