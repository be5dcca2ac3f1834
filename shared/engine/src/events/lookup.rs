//! From the ids that people have in hand to an event's `source_hash`.

use std::collections::BTreeSet;

use jiff::SignedDuration;
use platform::store::{Index, Listing, Store, shards};
use providers::layout::{Assertion, Identity};
use rules::Result;
use rules::ids::{SourceHash, TraceId};

use super::decided::Decided;
use super::delivery_stats;
use super::event::{Event, source_hash};
use crate::settings::Source;
use crate::webhooks::trace;

/// More deliveries than one millisecond holds, even of batches.
const MAX_IN_ONE_MILLISECOND: usize = 1000;

/// The `source_hash` that an event of `source` has if its `event_id` is this one.
pub fn hash_of(source: &Source, event_id: &str) -> SourceHash {
    let Identity::Composed { required, optional } = &source.provider.layout.identity else {
        return source_hash(&source.name, &[event_id.into()]);
    };
    if event_id.starts_with("sha256:") {
        return source_hash(&source.name, &[event_id.into()]);
    }
    let is_digest = |text: &str| text.len() == Assertion::DIGEST_DIGITS && hex::decode(text).is_ok();
    let apart = event_id.rsplit_once('#').filter(|(_, difference)| is_digest(difference));
    let parts = required.len() + optional.len();
    let mut identity: Vec<String> = apart.map_or(event_id, |(id, _)| id).splitn(parts, ':').map(Into::into).collect();
    identity.resize(parts, String::new());
    identity.extend(apart.map(|(_, difference)| difference.into()));
    source_hash(&source.name, &identity)
}

/// The events that the request with this trace id delivered, for the first time or again.
pub async fn traced(store: &Store, sources: &[&Source], trace_id: &TraceId) -> Result<BTreeSet<SourceHash>> {
    let Some(at) = trace::received_at(trace_id) else { return Ok(BTreeSet::new()) };
    let partitions = sources.iter().flat_map(|source| {
        let events = [false, true].into_iter().flat_map(|shadow| shards(&Event::list_name(&source.name, shadow)));
        let ignored = source.provider.layout.mixes_modes().then(|| shards(&Event::ignored_list_name(&source.name)));
        events.chain(ignored.into_iter().flatten()).chain(delivery_stats::partitions_of_trace(&source.name, trace_id))
    });
    let until = at.checked_add(SignedDuration::from_millis(1)).ok();
    let listing = Listing::new(Index::All, partitions.collect()).during(Some(at), until);
    let listed = store.list_keys(&listing, None, MAX_IN_ONE_MILLISECOND).await?;
    let mut hashes = BTreeSet::new();
    for item in store.get_many(&listed.into_iter().map(|listed| listed.key).collect::<Vec<_>>()).await? {
        let key = item.key();
        let Some((_, hash)) = key.pk.split_once('#') else { continue };
        let hash = SourceHash::from(hash);
        let is_claim = key.sk == Event::key_of(&hash, false).sk;
        if *trace_id == if is_claim { item.doc::<Event>()?.trace_id } else { item.doc::<Decided>()?.trace_id } {
            hashes.insert(hash);
        }
    }
    Ok(hashes)
}
