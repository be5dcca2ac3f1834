//! Where sightings are kept. A dry run adds to a copy of its own, which expires.

use std::collections::BTreeMap;

use platform::store::{Condition, Contention, Item, Key, Write};
use rules::Result;
use rules::ids::{PayoutId, ReportId};
use rules::payouts::Payout;
use rules::payouts::approval::Word;
use rules::reports::Line;
use rules::reports::judge::{self, Origin};
use rules::reports::sightings::{Sighting, Sightings};
use rules::time::DAY;
use serde::Deserialize;

use super::Run;
use crate::payouts::query;
use crate::reports::record;

fn key(payout_id: &PayoutId) -> Key {
    Key::new(format!("sightings#{payout_id}"), "sightings")
}

/// The items of some payouts' sightings, as they were last read.
pub(super) struct Remembered(BTreeMap<Key, Item>);

impl Run<'_> {
    fn own_key(&self, payout_id: &PayoutId) -> Key {
        let key = key(payout_id);
        if self.params.dry_run { Key { sk: self.job.id.to_string(), ..key } } else { key }
    }

    pub(super) async fn recall(&self, payout_ids: impl Iterator<Item = &PayoutId>) -> Result<Remembered> {
        let keys: Vec<_> = payout_ids.flat_map(|id| [key(id), self.own_key(id)]).collect();
        Ok(Remembered(self.stack.store.get_many(&keys).await?.into_iter().map(|item| (item.key(), item)).collect()))
    }

    /// Adds `new` to the payout's sightings, and returns them all.
    pub(super) async fn remember(&self, payout: &Payout, new: &[Sighting], read: &Remembered) -> Result<Sightings> {
        let (own_key, mut contention) = (self.own_key(&payout.id), Contention::new(&self.stack.host));
        let mut own = read.0.get(&own_key).cloned();
        loop {
            let known = match own.as_ref().or(read.0.get(&key(&payout.id))) {
                Some(item) => item.doc()?,
                None => self.sightings_of_format_1(payout).await?,
            };
            let mut sightings = known.clone();
            new.iter().for_each(|sighting| sightings.add(sighting));
            if sightings == known {
                return Ok(sightings);
            }
            let expires_at = self.params.dry_run.then(|| self.stack.host.now() + DAY);
            let write =
                Write::Put(Item::new(&own_key, &sightings).expiring(expires_at), Condition::unchanged(own.as_ref()));
            if self.stack.store.write(&[write]).await?.is_written() {
                return Ok(sightings);
            }
            contention.wait().await?;
            own = self.stack.store.get(&own_key).await?;
        }
    }

    /// Format 1 kept no sightings, but a payout's timeline has each line that was about it.
    async fn sightings_of_format_1(&self, payout: &Payout) -> Result<Sightings> {
        #[derive(Deserialize)]
        struct Payload {
            report: ReportId,
            line: Line,
        }
        let mut sightings = Sightings::default();
        if payout.reported_at.is_none() {
            return Ok(sightings);
        }
        for payload in query::report_payloads(&self.stack.store, &*self.stack.blobs, payout).await? {
            let Ok(Payload { report, line }) = serde_json::from_slice(&payload) else { continue };
            if let Some(report) =
                record::find(&self.stack.store, &report).await?.filter(|_| judge::is_its_payment(&line, payout))
            {
                // Format 1 did not say where a report came from, and only a file's line can lack the provider's id.
                let origin = if line.provider_payout_id.is_some() { Origin::Fetched } else { Origin::File };
                let sighting = Sighting::of(&line, &report.id, report.summary.format, origin, Word::Evidence);
                sighting.iter().for_each(|sighting| sightings.add(sighting));
            }
        }
        Ok(sightings)
    }
}
