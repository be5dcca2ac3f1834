//! What an operator can do with dead letters.

use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Filter, Happening, Letter, State, get};
use crate::Stack;
use crate::background::batch;
use crate::error::{Code, Result};
use crate::keys::Actor;
use crate::platform::queue::{MAX_DELAY, Outgoing, Queue};
use crate::store::{Condition, Item, PageRequest, Write};
use crate::text::{self, label};
use crate::webhooks::envelope::Envelope;

const MAX_REDRIVE: usize = 500;
/// Leaves time, within the API's 30 seconds, to send what was found.
const SEARCH_FOR: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Redrive {
    pub limit: Option<usize>,
    /// How many messages a second reach the consumer.
    pub rate_per_s: Option<usize>,
    #[serde(default)]
    pub dry_run: bool,
    pub id: Option<String>,
    pub reason: Option<Code>,
    pub source: Option<String>,
    pub queue: Option<Queue>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

#[derive(Debug, Serialize)]
pub struct Redriven {
    pub redriven: usize,
    pub dry_run: bool,
    pub data: Vec<Letter>,
}

/// Sends letters back to their queues, oldest first. Claims and version conditions keep any effect from repeating.
pub async fn redrive(stack: &Stack, client: Option<&str>, actor: &Actor, request: Redrive) -> Result<Redriven> {
    let (limit, rate) = (request.limit.unwrap_or(100), request.rate_per_s.unwrap_or(50));
    if !(1..=MAX_REDRIVE).contains(&limit) || rate == 0 {
        return Err(
            Code::InvalidRequest.because(format!("limit must be from 1 to {MAX_REDRIVE}, and rate_per_s 1 or more"))
        );
    }
    let found = match &request.id {
        Some(id) => vec![get_open(stack, client, id).await?],
        None => find(stack, client, &request, limit).await?,
    };
    if request.reason == Some(Code::Conflict) || found.iter().any(|(letter, _)| letter.reason == Code::Conflict) {
        return Err(Code::InvalidState.because("a CONFLICT needs a ruling: apply it as a new event, or discard it"));
    }
    // One at a time keeps a FIFO queue's letters in order.
    let at_once = if found.iter().any(|(letter, _)| letter.queue == Queue::Ordered) { 1 } else { 10 };
    if request.dry_run {
        return Ok(Redriven {
            redriven: 0,
            dry_run: true,
            data: found.into_iter().map(|(letter, _)| letter).collect(),
        });
    }
    let sends = found.into_iter().enumerate().map(|(turn, (letter, item))| async move {
        let message = String::from_utf8_lossy(&item.body(&*stack.blobs).await?).into_owned();
        send(stack, &letter, message, Duration::from_secs((turn / rate) as u64).min(MAX_DELAY)).await?;
        close(stack, letter, &item, State::Redriven, "redriven", actor).await.map(|(letter, _)| letter)
    });
    let sends: Vec<_> = sends.collect();
    let data: Vec<_> = stream::iter(sends).buffered(at_once).try_collect().await?;
    Ok(Redriven { redriven: data.len(), dry_run: false, data })
}

async fn find(stack: &Stack, client: Option<&str>, request: &Redrive, limit: usize) -> Result<Vec<(Letter, Item)>> {
    let Redrive { reason, queue, since, until, .. } = *request;
    let filter = Filter { state: State::Open, reason, source: request.source.clone(), queue, since, until };
    let listing = filter.listing(client).oldest_first();
    let (mut found, mut cursor, deadline) = (Vec::new(), None, stack.host.now() + SEARCH_FOR);
    loop {
        let page = stack.store.list(&listing, &PageRequest::full(cursor)).await?;
        for item in page.data {
            let letter: Letter = item.doc()?;
            // Once the first event's claim is gone, a conflicting one would pass as new.
            if filter.passes(&letter) && letter.reason != Code::Conflict && found.len() < limit {
                found.push((letter, item));
            }
        }
        cursor = page.next_cursor;
        if cursor.is_none() || found.len() == limit || stack.host.now() > deadline {
            return Ok(found);
        }
    }
}

pub async fn discard(stack: &Stack, client: Option<&str>, actor: &Actor, id: &str, reason: &str) -> Result<Letter> {
    let (letter, item) = get_open(stack, client, id).await?;
    match close(stack, letter, &item, State::Discarded, reason, actor).await? {
        (letter, true) => Ok(letter),
        (_, false) => Err(Code::InvalidState.because("the dead letter has just changed; look at it again")),
    }
}

/// Treats a conflicting event as a different one, under a `source_hash` of its own.
pub async fn apply_as_new(
    stack: &Stack,
    client: Option<&str>,
    actor: &Actor,
    id: &str,
    reason: &str,
) -> Result<Letter> {
    let (letter, item) = get_open(stack, client, id).await?;
    if letter.reason != Code::Conflict {
        return Err(Code::InvalidState.because("only a CONFLICT can be applied as a new event; redrive this one"));
    }
    let message = item.body(&*stack.blobs).await?;
    let mut envelope = batch::parse(&String::from_utf8_lossy(&message), |envelope: &Envelope| envelope.v)?;
    envelope.as_new = true;
    send(stack, &letter, text::json(&envelope), Duration::ZERO).await?;
    let reason = format!("applied as new: {reason}");
    close(stack, letter, &item, State::Redriven, &reason, actor).await.map(|(letter, _)| letter)
}

async fn get_open(stack: &Stack, client: Option<&str>, id: &str) -> Result<(Letter, Item)> {
    match get(stack, client, id).await? {
        (letter, item) if letter.state == State::Open => Ok((letter, item)),
        (letter, _) => Err(Code::InvalidState.because(format!("{id} has already been {}", label(&letter.state)))),
    }
}

async fn send(stack: &Stack, letter: &Letter, body: String, delay: Duration) -> Result<()> {
    let message = match letter.queue {
        // FIFO takes no delay, and would drop a message under the id that it has just seen.
        Queue::Ordered => Outgoing {
            group: Some(letter.group.clone().unwrap_or_else(|| letter.id.clone())),
            dedup_id: Some(format!("{}-{}", letter.id, letter.version)),
            ..body.into()
        },
        _ => Outgoing { delay, ..body.into() },
    };
    stack.queues.send(letter.queue, message).await
}

/// Comes after the send, and only if the letter is unchanged: one that has already failed again stays open.
async fn close(
    stack: &Stack,
    mut letter: Letter,
    stored: &Item,
    state: State,
    reason: &str,
    actor: &Actor,
) -> Result<(Letter, bool)> {
    let now = stack.host.now();
    let happening = Happening { at: now, state, reason: reason.into(), actor: Some(actor.clone()) };
    let unchanged = Condition::Version(letter.version);
    letter.record(happening.clone());
    let put = |letter: &Letter, unchanged| [Write::Put(letter.item(now).with_body_of(stored), unchanged)];
    if stack.store.write(&put(&letter, unchanged)).await?.is_written() {
        return Ok((letter, true));
    }
    let (mut letter, _) = get(stack, None, &letter.id).await?;
    let closed = letter.state == state;
    if state == State::Redriven && letter.state == State::Open {
        // The redrive happened, so its actor belongs in the history, before the new failure.
        let unchanged = Condition::Version(letter.version);
        let failure = letter.history.pop();
        [Some(happening), failure].into_iter().flatten().for_each(|happening| letter.record(happening));
        stack.store.write(&put(&letter, unchanged)).await.map(drop)?;
    }
    Ok((letter, closed))
}
