//! Reading stored events.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::Event;
use super::decision::Decided;
use crate::Stack;
use crate::error::{Code, Result};
use crate::output::type_matches;
use crate::store::{Index, Item, Listing, Page, PageRequest, Range, shards};
use crate::text::check_name;

const MAX_DECISIONS: usize = 1000;

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Filter {
    pub source: Option<String>,
    /// Exact, or ending in `*`.
    pub r#type: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    /// By default, whichever mode each source is in now.
    pub shadow: Option<bool>,
}

impl Filter {
    pub(super) fn listing(&self, stack: &Stack, client: Option<&str>) -> Result<Listing> {
        let sources = &stack.settings.sources;
        let names: Vec<_> = match &self.source {
            // Staff can still read the events of a source that has left the settings.
            Some(name) if client.is_none() => vec![check_name("source", name).map(|()| name)?],
            Some(name) => vec![&stack.settings.source_of(client, name)?.name],
            None => sources.values().filter(|source| source.is_seen_by(client)).map(|source| &source.name).collect(),
        };
        let partitions = names.into_iter().flat_map(|name| {
            let shadow = self.shadow.unwrap_or(sources.get(name).is_some_and(|source| source.shadow));
            shards(&Event::list_name(name, shadow))
        });
        Ok(Listing::new(Index::All, partitions.collect()).during(self.since, self.until))
    }

    pub(super) fn passes(&self, client: Option<&str>, event: &Event) -> bool {
        client.is_none_or(|client| client == event.client)
            && self.r#type.as_ref().is_none_or(|pattern| type_matches(pattern, &event.r#type))
    }
}

pub async fn list(stack: &Stack, client: Option<&str>, filter: &Filter, page: &PageRequest) -> Result<Page<Event>> {
    let events: Page<Event> = stack.store.list_docs(&filter.listing(stack, client)?, page).await?;
    Ok(events.filter_map(|event| filter.passes(client, &event).then_some(event)))
}

/// The event and the item that holds its body. Unless `shadow` says which, a live event goes before a shadow one.
pub async fn get(
    stack: &Stack,
    client: Option<&str>,
    source_hash: &str,
    shadow: Option<bool>,
) -> Result<(Event, Item)> {
    let modes = shadow.map_or(vec![false, true], |shadow| vec![shadow]);
    let keys: Vec<_> = modes.into_iter().map(|shadow| Event::key_of(source_hash, shadow)).collect();
    for item in stack.store.get_many(&keys).await? {
        let event: Event = item.doc()?;
        if client.is_none_or(|client| client == event.client) {
            return Ok((event, item));
        }
    }
    Err(Code::NotFound.because(format!("there is no event {source_hash}")))
}

/// The first decision, then the latest of the rest, oldest first.
pub async fn decisions(stack: &Stack, event: &Event) -> Result<Vec<Decided>> {
    let later = Range::prefixed(event.key().pk, "decision#").newest_first().limit(MAX_DECISIONS);
    let mut decisions: Vec<Decided> = stack.store.range_docs(later).await?;
    decisions.push(Decided::on(event, event.match_decision, event.received_at));
    decisions.reverse();
    Ok(decisions)
}
