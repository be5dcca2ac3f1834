//! A claim that a delivery has met, and whether it is for the same event.

use bytes::Bytes;
use jiff::Timestamp;
use platform::store::{Condition, Item, Write};
use rules::text::{json, sha256};
use rules::time::DAY;
use rules::{Error, Result};

use super::event::Event;
use crate::settings::Source;
use crate::stack::Stack;
use crate::webhooks::envelope::Origin;

pub(super) struct Claim {
    pub event: Event,
    pub item: Item,
    /// Whether it states what the delivery does.
    pub agrees: bool,
}

impl Claim {
    pub async fn met_by(stack: &Stack, source: &Source, item: Item, delivery: &Event, body: &[u8]) -> Result<Self> {
        let mut claim = Self { event: item.doc()?, item, agrees: true };
        if claim.event.is_same_delivery(delivery) {
            return Ok(claim);
        }
        let layout = &source.provider.layout;
        claim.agrees = match claim.body(stack).await? {
            Some(first) if first == body => true,
            Some(first) => {
                let is_pulled = [claim.event.origin, delivery.origin].contains(&Origin::Backfill);
                layout
                    .assertion(&source.registration, &first)
                    .agrees_with(&layout.assertion(&source.registration, body), is_pulled)
            }
            None => agrees_without_its_body(source, &claim.event, delivery, body),
        };
        Ok(claim)
    }

    /// `None` if it has been erased or has expired.
    pub async fn body(&self, stack: &Stack) -> Result<Option<Bytes>> {
        if self.event.erased.is_some() {
            return Ok(None);
        }
        match self.item.body(&*stack.blobs).await {
            Err(Error::Refused { .. }) => Ok(None),
            body => body.map(Some),
        }
    }

    pub fn has_lapsed_for(&self, delivery: &Event) -> Result<bool> {
        Ok(!Event::is_claimed(&self.item, delivery.received_at)?)
    }

    /// Keeps this claim for as long as one that is set apart from it, whose retry would otherwise find this key free.
    /// False if the claim has changed since it was read.
    pub async fn outlast(&self, stack: &Stack, source: &Source, later: Option<Timestamp>) -> Result<bool> {
        let Some((_, later)) = self.event.expires_at.zip(later).filter(|(ours, later)| ours < later) else {
            return Ok(true);
        };
        // With a day to spare, a burst of such events writes this once.
        let event = Event { expires_at: Some(later + DAY), ..self.event.clone() };
        let mut item = self.item.clone().with_text("doc", json(&event)).expiring(event.expires_at);
        if item.blob().is_some()
            && let Some(body) = self.body(stack).await?
        {
            item = item.with_body_for(&event.key(), &*stack.blobs, body, Some(source.retention() + DAY)).await?;
        }
        let unchanged = Condition::AbsentOrEqual("doc", self.item.text("doc").unwrap_or_default().into());
        Ok(stack.store.write(&[Write::Put(item, unchanged)]).await?.is_written())
    }
}

/// Digests settle most cases. The fingerprint has the last word only where a retry may be worded differently and
/// nothing finer is left, because it cannot see every difference.
fn agrees_without_its_body(source: &Source, claim: &Event, delivery: &Event, body: &[u8]) -> bool {
    let layout = &source.provider.layout;
    let assertion = layout.assertion(&source.registration, body);
    let is_same_bytes = claim.erased.as_ref().is_some_and(|erasure| erasure.digest == sha256(body));
    if is_same_bytes || claim.statement_digest == Some(assertion.digest()) {
        return true;
    }
    let digest_decides = layout.composes_identity() && claim.statement_digest.is_some();
    !digest_decides
        && assertion.varies_by_delivery()
        && claim.event_id == delivery.event_id
        && claim.fingerprint == delivery.fingerprint
}
