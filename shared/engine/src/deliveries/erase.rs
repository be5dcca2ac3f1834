//! Erasing the payload that an event's deliveries carry. Their attempts stay.

use platform::store::{Item, PageRequest, Store, Write};
use rules::Result;
use rules::deliveries::{Delivery, State};
use rules::ids::SourceHash;

use super::{body, delivery};
use crate::stack::Stack;

/// The deliveries of an event that still hold its payload.
pub async fn holding(store: &Store, source_hash: &SourceHash) -> Result<Vec<(Delivery, Item)>> {
    let (mut found, mut cursor) = (Vec::<(Delivery, Item)>::new(), None);
    loop {
        let page = store.list(&delivery::about(source_hash), &PageRequest::full(cursor)).await?;
        for item in page.data {
            found.push((item.doc()?, item));
        }
        cursor = page.next_cursor;
        if cursor.is_none() {
            found.retain(|(delivery, _)| !delivery.erased);
            return Ok(found);
        }
    }
}

/// One that was still being tried ends as failed.
pub async fn erase(stack: &Stack, mut delivery: Delivery, stored: &Item) -> Result<()> {
    if delivery.state == State::Pending {
        delivery.rest(State::Failed);
    }
    delivery.erased = true;
    if let Some(blob) = stored.blob() {
        // A blob of format 1 is shared, but only by this event's deliveries, which are all being erased.
        stack.blobs.delete(blob).await?;
        body::forget(&*stack.blobs, &delivery.id).await?;
    }
    let (item, unchanged) = delivery::next_item(&mut delivery, stack.host.now());
    stack.store.write_or_start_again(Write::Put(item, unchanged), "erasing a copy").await
}
