//! The sources that the table has known. One that leaves the settings has most likely been renamed without
//! `renamed_from`, which repeats its events and strands its payouts.
//!
//! The poller records names, so that no webhook pays for it. Whether a name holds anything is asked only once it is gone.

use std::collections::BTreeSet;
use std::sync::atomic::Ordering::Relaxed;

use platform::store::due::Work;
use platform::store::{Condition, Item, Key, PageRequest, Range, Store, Write};
use rules::Result;
use rules::payouts::Payout;
use rules::scope::Scope;
use serde::{Deserialize, Serialize};

use crate::events::query;
use crate::payouts;
use crate::settings::Settings;
use crate::stack::Stack;

#[derive(Serialize, Deserialize)]
struct Known {
    version: u64,
    names: BTreeSet<String>,
}

fn key() -> Key {
    Key::new("sources", "known")
}

async fn known(store: &Store) -> Result<Known> {
    if let Some(known) = store.get_doc(&key()).await? {
        return Ok(known);
    }
    // Format 1 kept no list, so the first one is made from what can be found without a scan.
    let mut names = with_work_or_recent_payouts(store).await?;
    let nightlies = store.range(Range::prefixed("nightly", "")).await?;
    names.extend(nightlies.iter().map(|item| item.key().sk));
    Ok(Known { version: 0, names })
}

/// Adds the settings' sources to the list. An instance's settings never change, so it does this once.
pub async fn record(stack: &Stack) -> Result<()> {
    let settings = &stack.settings;
    if settings.are_sources_recorded.load(Relaxed) {
        return Ok(());
    }
    let Known { version, mut names } = known(&stack.store).await?;
    let is_listed = version > 0 && settings.sources.keys().all(|name| names.contains(name));
    names.extend(settings.sources.keys().cloned());
    let item = Item::new(&key(), &Known { version: version + 1, names }).versioned(version + 1);
    // After a lost race, the next pass tries again.
    if is_listed || stack.store.write(&[Write::Put(item, Condition::Version(version))]).await?.is_written() {
        settings.are_sources_recorded.store(true, Relaxed);
    }
    Ok(())
}

/// The sources that have events or payouts in the table, and that the settings neither name nor retire.
pub async fn missing(store: &Store, settings: &Settings) -> Result<Vec<String>> {
    let mut gone = known(store).await?.names;
    gone.retain(|name| settings.lacks(name));
    if gone.is_empty() {
        return Ok(Vec::new());
    }
    let busy = with_work_or_recent_payouts(store).await?;
    let mut missing = Vec::new();
    for name in gone {
        if busy.contains(&name) || query::any_stored_under(store, &name).await? {
            missing.push(name);
        }
    }
    Ok(missing)
}

/// No index lists payouts by source, but every one that can still change is in the due index.
async fn with_work_or_recent_payouts(store: &Store) -> Result<BTreeSet<String>> {
    let mut lanes = store.lanes().await?;
    // The other kinds name their lanes after something else.
    lanes.retain(|lane| matches!(lane.kind, Work::Payout | Work::Order | Work::Break));
    let newest =
        store.list_docs::<Payout>(&payouts::query::listing(Scope::Everyone, None), &PageRequest::full(None)).await?;
    let paying = newest.data.into_iter().map(|payout| payout.terms.source);
    Ok(lanes.into_iter().map(|lane| lane.source).chain(paying).collect())
}
