//! Where a delivery is in the table.

use std::time::Duration;

use jiff::Timestamp;
use platform::store::due::{Lane, Work};
use platform::store::{Condition, Index, Item, Key, Listing, Store, Write};
use rules::deliveries::{Delivery, State};
use rules::ids::{DeliveryId, EndpointId};
use rules::scope::Scope;
use rules::time::DAY;
use rules::{Code, Result};

pub(super) const DELIVERED_LIFE: Duration = Duration::from_secs(30 * DAY.as_secs());
/// A delivery that is set aside goes when its endpoint has. Deleting an endpoint cannot wait to find them all.
const LOOK_FOR_ENDPOINT_EVERY: Duration = Duration::from_secs(30 * DAY.as_secs());

pub(super) fn key(id: &DeliveryId) -> Key {
    Key::new(format!("delivery#{id}"), "delivery")
}

pub fn to_endpoint(id: &EndpointId) -> Listing {
    Listing::new(Index::Client, vec![format!("deliveries#{id}")])
}

pub fn about(subject: &str) -> Listing {
    Listing::new(Index::All, vec![format!("deliveries#{subject}")]).oldest_first()
}

pub async fn get(store: &Store, scope: Scope<'_>, id: &DeliveryId) -> Result<(Delivery, Item)> {
    store
        .get_owned(&key(id), scope, |delivery: &Delivery| Some(&delivery.client))
        .await?
        .ok_or_else(|| Code::NotFound.because(format!("there is no delivery {id}")))
}

pub(super) fn lane(delivery: &Delivery) -> Lane {
    // Sixteen lanes in all, since the sweep reads each lane on its own.
    Lane::new(Work::Delivery, delivery.endpoint.get(delivery.endpoint.len() - 1..).unwrap_or_default())
}

/// Moves the delivery to its next version. The item still needs its body.
pub(super) fn next_item(delivery: &mut Delivery, now: Timestamp) -> (Item, Condition) {
    let unchanged = Condition::Version(delivery.version);
    delivery.version += 1;
    let due_at = delivery.next_attempt_at.or(delivery.is_set_aside().then(|| now + LOOK_FOR_ENDPOINT_EVERY));
    let item = Item::new(&key(&delivery.id), delivery)
        .versioned(delivery.version)
        .expiring((delivery.state == State::Delivered).then(|| now + DELIVERED_LIFE))
        .due(&lane(delivery), due_at, 0)
        .listed(Index::All, format!("deliveries#{}", delivery.subject), delivery.created_at, &delivery.id)
        .listed(Index::Client, format!("deliveries#{}", delivery.endpoint), delivery.created_at, &delivery.id);
    (item, unchanged)
}

/// The same, with the body of `stored`.
pub(super) fn next_write(delivery: &mut Delivery, stored: &Item, now: Timestamp) -> Write {
    let (item, unchanged) = next_item(delivery, now);
    Write::Put(item.with_body_of(stored), unchanged)
}
