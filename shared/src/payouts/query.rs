//! Finding and reading payouts.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Deserialize;

use super::commit::{Step, step_key};
use super::observation::Channel;
use super::view::{Detail, View};
use super::{Payout, State};
use crate::Stack;
use crate::erasure::Erasure;
use crate::error::{Code, Result};
use crate::ids::PayoutId;
use crate::scope::Scope;
use crate::store::{Index, Item, Key, Listing, Page, PageRequest, Range};
use crate::text::{digest, label};

/// A payout polled every hour for a month has fewer.
const MAX_STEPS: usize = 1000;

#[derive(Debug, Clone, Copy, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Order {
    #[default]
    Newest,
    Oldest,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Filter {
    pub state: Option<State>,
    pub source: Option<String>,
    pub reference: Option<String>,
    /// Only those that a second person must approve.
    #[serde(default)]
    pub awaiting_approval: bool,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
    #[serde(default)]
    pub order: Order,
}

pub(super) fn partition(scope: Scope<'_>, state: State) -> String {
    format!("payouts#{}#{}", scope.in_list_name(), label(&state))
}

/// The item that makes a business reference unique, and holds its payout's id.
pub fn reference_key(client: &str, reference: &str) -> Key {
    Key::new(format!("reference#{}", digest(&[client, reference])), "payout")
}

/// The item that holds our id for a provider's.
pub fn provider_key(source: &str, provider_payout_id: &str) -> Key {
    Key::new(format!("provider_payout#{}", digest(&[source, provider_payout_id])), "payout")
}

pub fn listing(scope: Scope<'_>, state: Option<State>) -> Listing {
    let states = State::ALL.into_iter().filter(|each| state.is_none_or(|state| state == *each));

    Listing::new(Index::of(scope), states.map(|state| partition(scope, state)).collect())
}

pub(super) async fn find(stack: &Stack, id: &PayoutId) -> Result<Option<Payout>> {
    stack.store.get_doc(&Payout::key_of(id)).await
}

pub(super) async fn follow(stack: &Stack, link: &Key) -> Result<Option<Payout>> {
    let Some(id) = stack.store.get_doc::<PayoutId>(link).await? else { return Ok(None) };
    find(stack, &id).await
}

pub async fn get(stack: &Stack, scope: Scope<'_>, id: &PayoutId) -> Result<Payout> {
    let payout = find(stack, id).await?.filter(|payout| scope.covers(&payout.client));
    payout.ok_or_else(|| Code::NotFound.because(format!("there is no payout {id}")))
}

/// The ids of the payouts that have `name` as their reference or as their provider's id.
pub async fn known_as(stack: &Stack, scope: Scope<'_>, name: &str) -> Result<Vec<PayoutId>> {
    let sources = stack.settings.sources.values().filter(|source| source.is_seen_by(scope));
    let links = sources.flat_map(|source| [reference_key(source.client(), name), provider_key(&source.name, name)]);
    stack.store.get_many(&links.collect::<Vec<_>>()).await?.iter().map(Item::doc).collect()
}

/// A reference is looked up for `acting`, since references are unique only within a client.
pub async fn list(
    stack: &Stack,
    scope: Scope<'_>,
    acting: &str,
    filter: &Filter,
    page: &PageRequest,
) -> Result<Page<View>> {
    let payouts = match &filter.reference {
        Some(reference) => {
            Page { data: Vec::from_iter(follow(stack, &reference_key(acting, reference)).await?), next_cursor: None }
        }
        None => {
            let listing = listing(scope, filter.state).during(filter.since, filter.until);
            stack.store.list_docs(&Listing { oldest_first: filter.order == Order::Oldest, ..listing }, page).await?
        }
    };
    let passes = |payout: &Payout| {
        filter.state.is_none_or(|state| state == payout.state)
            && filter.source.as_ref().is_none_or(|name| stack.settings.stored_name(name) == payout.terms.source)
            && (!filter.awaiting_approval || payout.proposed().is_some())
    };
    Ok(payouts.filter_map(|payout| passes(&payout).then(|| payout.view())))
}

async fn step_items(stack: &Stack, payout: &Payout) -> Result<Vec<Item>> {
    let (first, last) = (step_key(&payout.id, 0), step_key(&payout.id, payout.version));
    let range = Range::between(first.pk, first.sk, last.sk).newest_first().limit(MAX_STEPS);
    Ok(stack.store.range(range).await?.into_iter().rev().collect())
}

/// The payout's latest steps, oldest first.
pub async fn steps(stack: &Stack, payout: &Payout) -> Result<Vec<Step>> {
    step_items(stack, payout).await?.iter().map(Item::doc).collect()
}

/// The raw payloads of the report lines that format 1 counted for the payout.
pub async fn report_payloads(stack: &Stack, payout: &Payout) -> Result<Vec<bytes::Bytes>> {
    let mut payloads = Vec::new();
    for item in step_items(stack, payout).await? {
        let is_a_line = item.doc::<Step>()?.observation.is_some_and(|observed| observed.channel == Channel::Report);
        if is_a_line && item.format()? == 1 {
            payloads.push(item.body(&*stack.blobs).await?);
        }
    }
    Ok(payloads)
}

/// The payout with its timeline, its observations and its entries.
pub async fn detail(stack: &Stack, payout: &Payout) -> Result<Detail> {
    let keys = payout.entry_keys();
    let (steps, entries) = tokio::try_join!(steps(stack, payout), stack.store.get_many(&keys))?;
    Ok(Detail::new(payout, steps, entries.iter().map(Item::doc).collect::<Result<_>>()?))
}

/// The raw payload of the observation that made `version`.
pub async fn payload(stack: &Stack, payout: &Payout, version: u64) -> Result<bytes::Bytes> {
    let step = stack.store.get(&step_key(&payout.id, version)).await?;
    let step = step.ok_or_else(|| Code::NotFound.because(format!("the payout has no step {version}")))?;
    Erasure::check(&step.doc::<Step>()?.observation.and_then(|observed| observed.erased))?;
    step.body(&*stack.blobs).await
}
