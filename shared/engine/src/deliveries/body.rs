//! Where a delivery's body is when it is too large for its item.
//!
//! Each delivery has a blob of its own. It does not expire until the delivery has succeeded, and then moves to where it
//! expires just after the delivery does. The move comes before the record of the success, so that a crash cannot leave
//! the first blob behind, and so a reader looks in both places.
//!
//! In format 1, all of an event's deliveries name one blob. It is read, and only an erasure of the event deletes it.

use bytes::Bytes;
use platform::blobs::{Blobs, key_for};
use platform::store::{Item, MAX_INLINE_BODY_BYTES};
use rules::Result;
use rules::deliveries::{Delivery, State};
use rules::ids::DeliveryId;

use super::delivery::DELIVERED_LIFE;

/// The notifier's role may delete only keys that begin as a delivery's id does.
fn name(id: &DeliveryId) -> String {
    id.replace('_', "")
}

fn undelivered_key(id: &DeliveryId) -> String {
    key_for(&name(id), None)
}

fn delivered_key(id: &DeliveryId) -> String {
    key_for(&name(id), Some(DELIVERED_LIFE))
}

/// Not if its body is small, erased, or of format 1.
fn names_own_blob(item: &Item, id: &DeliveryId) -> bool {
    item.blob() == Some(&undelivered_key(id))
}

pub async fn attach(blobs: &dyn Blobs, id: &DeliveryId, item: Item, body: &Bytes) -> Result<Item> {
    if body.len() <= MAX_INLINE_BODY_BYTES {
        return item.with_body(blobs, body.clone(), None).await;
    }
    blobs.put(&undelivered_key(id), body.clone()).await?;
    Ok(item.with_blob(undelivered_key(id)))
}

/// The body of a delivery that is to be attempted. If it has succeeded before, its body stops expiring again.
pub async fn reopen(blobs: &dyn Blobs, id: &DeliveryId, stored: &Item) -> Result<Bytes> {
    if !names_own_blob(stored, id) {
        return stored.body(blobs).await;
    }
    if let Some(body) = blobs.get(&undelivered_key(id)).await? {
        return Ok(body);
    }
    let body = blobs.load(&delivered_key(id)).await?;
    blobs.put(&undelivered_key(id), body.clone()).await?;
    Ok(body)
}

pub async fn let_expire(blobs: &dyn Blobs, id: &DeliveryId, stored: &Item, body: &Bytes) -> Result<()> {
    if !names_own_blob(stored, id) {
        return Ok(());
    }
    blobs.put(&delivered_key(id), body.clone()).await?;
    blobs.delete(&undelivered_key(id)).await
}

/// After a write of `ours` met `existing` instead, deletes what was stored for it that `existing` has no use for.
pub async fn take_back(blobs: &dyn Blobs, id: &DeliveryId, ours: &Item, existing: Option<&Item>) -> Result<()> {
    if ours.blob().is_none() {
        return Ok(());
    }
    let Some(existing) = existing.filter(|existing| names_own_blob(existing, id)) else {
        return forget(blobs, id).await;
    };
    if existing.doc::<Delivery>()?.state == State::Delivered {
        blobs.delete(&undelivered_key(id)).await?;
    }
    Ok(())
}

/// Deletes what is this delivery's alone.
pub async fn forget(blobs: &dyn Blobs, id: &DeliveryId) -> Result<()> {
    blobs.delete(&undelivered_key(id)).await?;
    blobs.delete(&delivered_key(id)).await
}
