//! Applies one delivery of one event.

use bytes::Bytes;
use serde_json::Value;

use super::decision::{AuditLine, Decided, Decision};
use super::ordering::{self, Admission, Turns};
use super::shadow::Projection;
use super::{Event, delivery_stats};
use crate::Stack;
use crate::error::{Code, Result};
use crate::metrics::Metric;
use crate::payouts::commit::Prepared;
use crate::payouts::webhook;
use crate::settings::Source;
use crate::store::{Condition, Contention, Item, Key, Outcome, Write};
use crate::text::{digest, label, sha256};

const CLAIM: usize = 0;
const BINDING: usize = 1;

pub(super) struct Delivery<'a> {
    pub stack: &'a Stack,
    pub source: &'a Source,
    pub event: &'a Event,
    /// Only for an event that speaks of a payout.
    pub json: Option<&'a Value>,
    pub body: &'a Bytes,
}

/// What an event does besides being recorded.
#[derive(Default)]
struct Effects {
    payout: Option<Prepared>,
    order: Option<Admission>,
}

impl Delivery<'_> {
    pub async fn apply(&self, turns: &Turns) -> Result<()> {
        let stack = self.stack;
        let _turn = turns.take(self.event).await;
        let mut contention = Contention::new(&stack.host);
        loop {
            let (event, effects) = self.plan().await?;
            let binding = self.binding();
            let is_bound = binding.is_some();
            let mut writes = vec![event.claim(&*stack.blobs, self.source, self.body, stack.host.now()).await?];
            writes.extend(binding);
            writes.extend(effects.payout.iter().flat_map(|prepared| prepared.writes.clone()));
            writes.extend(effects.order.iter().flat_map(|admission| admission.writes.clone()));
            match stack.store.write(&writes).await? {
                Outcome::Written => return self.hand_off(&event, effects, false).await,
                Outcome::Blocked(blocked) if is_bound && blocked.at(BINDING) => {
                    return Err(Code::Conflict.because("this signature has already come with another body"));
                }
                Outcome::Blocked(blocked) => match blocked.item(CLAIM) {
                    Some(claim) => return self.meet(&claim.doc()?).await,
                    // The payout or the account's cursor moved on since it was read.
                    None => contention.wait().await?,
                },
            }
        }
    }

    async fn plan(&self) -> Result<(Event, Effects)> {
        let mut event = self.event.clone();
        let payout = match self.json {
            Some(json) => webhook::prepare(self.stack, self.source, &event, json, self.body).await?,
            None => None,
        };
        if event.shadow {
            event.projected = Some(Projection::new(self.stack, payout.as_ref()));
            return Ok((event, Effects::default()));
        }
        if let Some(prepared) = &payout {
            (event.payout_id, event.expires_at) = (Some(prepared.payout.id.clone()), None);
        }
        let order = ordering::admit(self.stack, self.source, &mut event, self.body).await?;
        Ok((event, Effects { payout, order }))
    }

    /// Ties a signed header to this body, where the signature itself binds the body only weakly.
    fn binding(&self) -> Option<Write> {
        let value = self.event.headers.get(self.source.provider.layout.bound_header?)?;
        let key = Key::new(format!("binding#{}", digest(&[&self.source.name, value])), "body");
        let body = sha256(self.body);
        Some(Write::Put(
            Item::new(&key, &()).with_text("digest", body.clone()),
            Condition::AbsentOrEqual("digest", body),
        ))
    }

    /// Decides about a delivery whose event is already claimed.
    async fn meet(&self, claim: &Event) -> Result<()> {
        let (stack, event) = (self.stack, self.event);
        if claim.is_same_delivery(event) {
            return self.hand_off(claim, Effects::default(), true).await;
        }
        let decision = if claim.fingerprint == event.fingerprint { Decision::Duplicate } else { Decision::Conflict };
        let item = Decided::on(event, decision, event.received_at).item(event, claim.expires_at);
        if decision == Decision::Conflict {
            stack.store.put(item).await?;
            return Err(Code::Conflict.because("an event with this id was received before, with other business fields"));
        }
        delivery_stats::record_duplicate(stack, self.source, claim, event, item).await?;
        AuditLine { reason: Some(label(&Code::ReplayedEvent)), ..AuditLine::about(event, decision) }.write(&stack.host);
        Ok(())
    }

    async fn hand_off(&self, event: &Event, effects: Effects, redelivery: bool) -> Result<()> {
        let stack = self.stack;
        AuditLine { redelivery, ..AuditLine::about(event, event.match_decision) }.write(&stack.host);
        stack.host.measure(
            Metric::SecondsToEffect,
            stack.host.now().duration_since(event.received_at).as_secs().unsigned_abs(),
        );
        if let Some(prepared) = effects.payout {
            prepared.announce_and_wake(stack).await;
        }
        match (event.shadow, &event.sequence) {
            (true, _) => Ok(()),
            (false, Some(sequence)) => ordering::hand_off(stack, &event.source, sequence, effects.order).await,
            (false, None) => event.outbound(&*stack.blobs, self.body).await?.publish(stack, None).await,
        }
    }
}
