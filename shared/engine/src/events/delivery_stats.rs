//! How a source's provider really retries: the evidence for choosing `dedup_ttl`.

use std::collections::BTreeMap;

use jiff::Timestamp;
use platform::host::Host;
use platform::store::{Condition, Index, Item, Key, Listing, Store, Write, shard, shards};
use rules::Result;
use rules::events::decision::Decision;
use rules::ids::TraceId;
use rules::money::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decided::Decided;
use super::event::Event;
use crate::settings::Source;
use crate::webhooks::envelope::Origin;

/// Figures cover the newest this many events or duplicates, so they cost the same however old the table is.
const SAMPLE: usize = 2000;
/// A retry storm of short delays would make the horizon a hot item.
const MIN_RECORDED_HORIZON_S: i64 = 60;

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Stats {
    pub source: String,
    /// Where the sample starts. `None` if it covers all that is stored.
    pub since: Option<Timestamp>,
    pub events: usize,
    pub duplicates: usize,
    /// Duplicates as a share of all deliveries, to four places.
    pub duplicate_ratio: Decimal,
    /// Seconds between successive deliveries of one event.
    pub gaps_s: Option<Spread>,
    /// The longest time ever seen between an event's first delivery and a retry.
    pub longest_horizon_s: i64,
    pub dedup_ttl: u64,
    pub warning: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    pub min: i64,
    pub median: i64,
    pub max: i64,
}

#[derive(Serialize, Deserialize)]
struct Horizon {
    seconds: i64,
}

fn list_name(source: &str) -> String {
    format!("duplicates#{source}")
}

/// Duplicates that a backfill or a drill made, listed only so that their traces can be found.
fn own_copies_name(source: &str) -> String {
    format!("copies#{source}")
}

/// The partitions that can hold a duplicate with this trace id.
pub(super) fn partitions_of_trace(source: &str, trace_id: &TraceId) -> [String; 2] {
    [list_name(source), own_copies_name(source)].map(|name| shard(&name, trace_id))
}

fn horizon_key(source: &str) -> Key {
    Key::new(format!("source#{source}"), "horizon")
}

fn warning(source: &Source, horizon_s: i64) -> Option<String> {
    let ttl_s = source.dedup().as_secs();
    (horizon_s.unsigned_abs() >= ttl_s / 5 * 4)
        .then(|| format!("a retry came after {horizon_s} s, close to the dedup_ttl of {ttl_s} s; raise dedup_ttl"))
}

/// Stores a duplicate's decision. Only the provider's own retries count towards the figures.
pub(super) async fn record_duplicate(
    store: &Store,
    host: &Host,
    source: &Source,
    claim: &Event,
    retry: &Event,
    item: Item,
) -> Result<()> {
    let [list, own_copies] = partitions_of_trace(&source.name, &retry.trace_id);
    let id = format!("{}#{}", retry.trace_id, retry.place);
    if retry.origin != Origin::Webhook {
        return store.put(item.listed(Index::All, own_copies, retry.received_at, &id)).await;
    }
    let seconds = retry.received_at.duration_since(claim.received_at).as_secs().abs();
    store.put(item.with_number("delay_s", seconds).listed(Index::All, list, retry.received_at, &id)).await?;
    if let Some(warning) = warning(source, seconds) {
        host.log("warning", serde_json::json!({"source": source.name, "detail": warning}));
    }
    if seconds >= MIN_RECORDED_HORIZON_S {
        let horizon = Item::new(&horizon_key(&source.name), &Horizon { seconds }).with_number("seconds", seconds);
        store.write(&[Write::Put(horizon, Condition::AbsentOrAtMost("seconds", seconds.into()))]).await.map(drop)?;
    }
    Ok(())
}

pub async fn stats(store: &Store, source: &Source, since: Option<Timestamp>) -> Result<Stats> {
    let listing = |partitions| Listing::new(Index::All, partitions).during(since, None);
    let events =
        listing([false, true].iter().flat_map(|shadow| shards(&Event::list_name(&source.name, *shadow))).collect());
    let (duplicates, horizon) = (listing(shards(&list_name(&source.name))), horizon_key(&source.name));
    let (mut events, mut duplicates, horizon) = tokio::try_join!(
        store.list_keys(&events, None, SAMPLE),
        store.list_keys(&duplicates, None, SAMPLE),
        store.get_doc::<Horizon>(&horizon),
    )?;
    let since = [&events, &duplicates].iter().filter_map(|found| found.get(SAMPLE - 1)?.at()).max().max(since);
    events.retain(|listed| listed.at() >= since);
    duplicates.retain(|listed| listed.at() >= since);

    let mut delays = BTreeMap::<String, Vec<i64>>::new();
    for item in store.get_many(&duplicates.iter().map(|listed| listed.key.clone()).collect::<Vec<_>>()).await? {
        if item.doc::<Decided>()?.match_decision == Decision::Duplicate {
            delays.entry(item.key().pk).or_insert(vec![0]).push(item.number("delay_s")?.try_into().unwrap_or_default());
        }
    }
    delays.values_mut().for_each(|delays| delays.sort());
    let mut gaps: Vec<_> = delays.values().flat_map(|delays| delays.windows(2).map(|pair| pair[1] - pair[0])).collect();
    gaps.sort();
    let longest_horizon_s = delays.values().flatten().copied().chain(horizon.map(|it| it.seconds)).max().unwrap_or(0);
    let deliveries = (events.len() + duplicates.len()).max(1);
    Ok(Stats {
        source: source.name.clone(),
        since,
        events: events.len(),
        duplicates: duplicates.len(),
        duplicate_ratio: Decimal::new((duplicates.len() * 10_000 / deliveries) as i64, 4),
        gaps_s: gaps.first().zip(gaps.last()).map(|(min, max)| Spread {
            min: *min,
            median: gaps[gaps.len() / 2],
            max: *max,
        }),
        longest_horizon_s,
        dedup_ttl: source.dedup().as_secs(),
        warning: warning(source, longest_horizon_s),
    })
}
