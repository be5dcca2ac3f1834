//! Hands an account's events on in the order of their sequence numbers.
//!
//! Every ordered event *waits* in an item of its own, which does not expire, until it has been published. The
//! account's *cursor* fixes the order in which waiting events go out, and changes only under its version. Anyone may
//! publish, one event at a time from the front: racing publishers can repeat an event, but none can overtake.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use jiff::Timestamp;
use platform::host::Host;
use platform::lock;
use platform::pointer::Pointer;
use platform::store::due::{Lane, Work};
use platform::store::{Condition, Contention, Item, Key, Range, Store, Write};
use providers::layout::Sequence;
use rules::events::cursor::{Cursor, Place};
use rules::events::decision::Decision;
use rules::text::digest;
use rules::{Code, Error, Result};

use super::decided::Decided;
use super::event::Event;
use crate::output::{InOrder, PUBLISH_GRACE};
use crate::settings::Source;
use crate::stack::Stack;

/// With a decision each and the cursor, this many fit one transaction.
const STEP: usize = 40;
/// Keeps the cursor small while the output queue is down. Further events wait in their own queue.
const MAX_READY: usize = 200;
const WAITING: &str = "waiting#";

fn group(source: &str, account: &str) -> String {
    digest(&[source, account])
}

fn cursor_key(source: &str, account: &str) -> Key {
    Key::new(format!("order#{}", group(source, account)), "cursor")
}

fn waiting_key(cursor: &Key, place: &Place) -> Key {
    Key::new(&cursor.pk, format!("{WAITING}{:020}#{}", place.number, place.source_hash))
}

fn place_of(event: &Event) -> Option<Place> {
    Some(Place { number: event.sequence.as_ref()?.number, source_hash: event.source_hash.clone() })
}

pub(super) fn in_order(source: &str, sequence: &Sequence, dedup_id: String) -> InOrder {
    InOrder { group: group(source, &sequence.account), dedup_id }
}

/// Lets one batch's events for an account go one after another, instead of fighting over the cursor.
#[derive(Default)]
pub(super) struct Turns(Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>);

impl Turns {
    pub async fn take(&self, event: &Event) -> Option<tokio::sync::OwnedMutexGuard<()>> {
        let turn = lock(&self.0).entry(group(&event.source, &event.sequence.as_ref()?.account)).or_default().clone();
        Some(turn.lock_owned().await)
    }
}

/// What joins an ordered event's claim.
pub(super) struct Admission {
    pub writes: Vec<Write>,
    cursor: Cursor,
    /// A deadline for which no timer has been set yet.
    new_deadline: Option<Timestamp>,
}

/// Moves the cursor to its next version.
fn save(cursor: &mut Cursor, now: Timestamp) -> Write {
    let unchanged = Condition::Version(cursor.version);
    cursor.version += 1;
    let unfinished = !cursor.ready.is_empty() || cursor.release_reason(now).is_some();
    let due = if unfinished { Some(now + PUBLISH_GRACE) } else { cursor.deadline() };
    let item = Item::new(&cursor_key(&cursor.source, &cursor.account), cursor).versioned(cursor.version);
    Write::Put(item.due(&Lane::new(Work::Order, &cursor.source), due, 0), unchanged)
}

/// Decides whether `event` passes or is held, and notes that in it.
pub(super) async fn admit(
    stack: &Stack,
    source: &Source,
    event: &mut Event,
    body: &Bytes,
) -> Result<Option<Admission>> {
    let (Some(sequence), Some(place), Some(window)) = (&event.sequence, place_of(event), source.window()) else {
        return Ok(None);
    };
    let key = cursor_key(&source.name, &sequence.account);
    let mut cursor = stack.store.get_doc(&key).await?.unwrap_or_else(|| Cursor::new(&source.name, &sequence.account));
    if cursor.ready.len() >= MAX_READY {
        return Err(Error::transient("ordering an event", "too many of its account's events are still unpublished"));
    }
    let (now, deadline) = (stack.host.now(), cursor.last_deadline());
    let waiting = waiting_key(&key, &place);
    event.match_decision = cursor.admit(place, source.first_sequence_no(), now + window);
    let lifetime = Some(source.retention());
    let waiting = Item::new(&waiting, event).with_body_for(&event.key(), &*stack.blobs, body.clone(), lifetime).await?;
    let writes = vec![save(&mut cursor, now), Write::Put(waiting, Condition::Always)];
    Ok(Some(Admission { writes, new_deadline: cursor.last_deadline().filter(|last| Some(*last) != deadline), cursor }))
}

/// Publishes whatever an admission has made ready, or on a redelivery whatever is left.
pub(super) async fn hand_off(
    stack: &Stack,
    source: &str,
    sequence: &Sequence,
    admission: Option<Admission>,
) -> Result<()> {
    let key = cursor_key(source, &sequence.account);
    let Some(Admission { cursor, new_deadline, .. }) = admission else { return advance_due(stack, &key).await };
    if let Some(deadline) = new_deadline {
        Pointer::new(Lane::new(Work::Order, source), key.clone()).wake_at(&stack.host, &*stack.queues, deadline).await;
    }
    advance(stack, &key, cursor).await
}

pub async fn advance_due(stack: &Stack, key: &Key) -> Result<()> {
    advance(stack, key, load(&stack.store, key).await?).await
}

pub(super) async fn is_waiting(store: &Store, event: &Event, sequence: &Sequence) -> Result<bool> {
    let place = Place { number: sequence.number, source_hash: event.source_hash.clone() };
    Ok(store.get(&waiting_key(&cursor_key(&event.source, &sequence.account), &place)).await?.is_some())
}

async fn load(store: &Store, key: &Key) -> Result<Cursor> {
    store.get_doc(key).await?.ok_or_else(|| Code::MissingRecord.because(format!("there is no cursor {}", key.pk)))
}

async fn advance(stack: &Stack, key: &Key, mut cursor: Cursor) -> Result<()> {
    let mut contention = Contention::new(&stack.host);
    let mut published = Vec::new();
    loop {
        let stepped = match cursor.ready.is_empty() {
            false => publish(stack, key, &mut cursor, &mut published).await?,
            true if cursor.release_reason(stack.host.now()).is_some() => {
                release(&stack.store, &stack.host, key, &mut cursor).await?
            }
            true => return Ok(()),
        };
        if stepped {
            contention = Contention::new(&stack.host);
        } else {
            contention.wait().await?;
            cursor = load(&stack.store, key).await?;
        }
    }
}

/// Publishes from the front of the ready events, then forgets them. False if the cursor had moved.
async fn publish(stack: &Stack, key: &Key, cursor: &mut Cursor, published: &mut Vec<Key>) -> Result<bool> {
    let front = cursor.ready.len().min(STEP);
    let mut keys: Vec<_> = cursor.ready.drain(..front).map(|place| waiting_key(key, &place)).collect();
    // An item that is gone was published by someone else.
    for item in stack.store.get_many(&keys).await? {
        let event: Event = item.doc()?;
        if let Some(sequence) = event.sequence.as_ref().filter(|_| !published.contains(&item.key())) {
            let outbound = event.outbound(&*stack.blobs, &item.body(&*stack.blobs).await?).await?;
            outbound.publish(stack, Some(in_order(&event.source, sequence, event.source_hash.to_string()))).await?;
            published.push(item.key());
        }
    }
    keys.sort();
    keys.dedup();
    let mut writes = vec![save(cursor, stack.host.now())];
    writes.extend(keys.into_iter().map(|key| Write::Delete(key, Condition::Always)));
    let written = stack.store.write(&writes).await?.is_written();
    if written {
        published.clear();
    }
    Ok(written)
}

/// Makes held events ready, as far as their gaps have filled or run out. False if the cursor had moved.
async fn release(store: &Store, host: &Host, key: &Key, cursor: &mut Cursor) -> Result<bool> {
    // Nothing is ready, so every waiting item is a held one.
    let held: Vec<Event> = store.range_docs(Range::prefixed(&key.pk, WAITING).limit(STEP + 1)).await?;
    cursor.lowest_held = held.first().and_then(place_of);
    let (now, mut released) = (host.now(), Vec::new());
    for (position, event) in held.iter().take(STEP).enumerate() {
        let Some(decision) = cursor.release_reason(now) else { break };
        cursor.release(held.get(position + 1).and_then(place_of));
        released.push((event, decision));
    }
    let decided =
        |(event, decision): &(&Event, Decision)| Decided::on(event, *decision, now).item(event, event.expires_at);
    let mut writes = vec![save(cursor, now)];
    writes.extend(released.iter().map(|pair| Write::Put(decided(pair), Condition::Always)));
    if !store.write(&writes).await?.is_written() {
        return Ok(false);
    }
    released.into_iter().for_each(|(event, decision)| event.audit_line(decision).write(host));
    Ok(true)
}
