//! Sends stored events to the output again, under the ids that they had.

use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::query::Filter;
use super::{Event, ordering};
use crate::store::{Item, PageRequest};
use crate::{Result, Stack};

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Replay {
    pub source: String,
    pub r#type: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    #[serde(default)]
    pub dry_run: bool,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct Replayed {
    pub events: usize,
    pub next_cursor: Option<String>,
}

/// Replays one page, oldest first. Erased events are left out.
pub async fn replay(stack: &Stack, client: Option<&str>, request: Replay) -> Result<Replayed> {
    let Replay { source, r#type, since, until, dry_run, cursor } = request;
    let filter = Filter { source: Some(source), r#type, since, until, shadow: Some(false) };
    let page = stack.store.list(&filter.listing(stack, client)?.oldest_first(), &PageRequest::full(cursor)).await?;
    let mut events =
        page.data.into_iter().map(|item| Ok((item.doc()?, item))).collect::<Result<Vec<(Event, Item)>>>()?;
    events.retain(|(event, _)| filter.passes(client, event) && event.erased.is_none());
    events.sort_by_key(|(event, _)| event.sequence.as_ref().map(|sequence| sequence.number));
    let at_once = if events.iter().any(|(event, _)| event.sequence.is_some()) { 1 } else { 10 };
    let sends: Vec<_> = events.iter().filter(|_| !dry_run).map(|(event, item)| send(stack, event, item)).collect();
    stream::iter(sends).buffered(at_once).try_collect::<()>().await?;
    Ok(Replayed { events: events.len(), next_cursor: page.next_cursor })
}

async fn send(stack: &Stack, event: &Event, item: &Item) -> Result<()> {
    let order = match &event.sequence {
        // It has not had its turn yet, and will.
        Some(sequence) if ordering::is_waiting(stack, event, sequence).await? => return Ok(()),
        Some(sequence) => Some(ordering::in_order(&event.source, sequence, stack.host.random_id())),
        None => None,
    };
    event.outbound(&*stack.blobs, &item.body(&*stack.blobs).await?).await?.publish(stack, order).await
}
