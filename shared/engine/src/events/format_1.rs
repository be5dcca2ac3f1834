//! Finds the claim that format 1 made on an event under a key that the event no longer has.

use platform::store::{Index, Listing, shards};
use rules::Result;
use rules::ids::SourceHash;

use super::claim::Claim;
use super::event::{Event, hash_apart, source_hash};
use crate::settings::Source;
use crate::stack::Stack;
use crate::webhooks::envelope::Envelope;

/// Claims of format 1 are a source's oldest. A few are read, in case an older dead letter was redriven since.
const OLDEST: usize = 25;

/// One delivery of an event, as far as the search needs it.
pub(super) struct Search<'a> {
    pub stack: &'a Stack,
    pub source: &'a Source,
    pub envelope: &'a Envelope,
    pub event: &'a Event,
    pub body: &'a [u8],
}

impl Search<'_> {
    /// The claim on this very event, and not on a neighbour whose id was the same as a float.
    pub async fn first_claim(&self, identity: &[String]) -> Result<Option<Claim>> {
        if !self.stack.has_format_1_claims.or_learn(&self.source.name, self.has_claims()).await? {
            return Ok(None);
        }
        let layout = &self.source.provider.layout;
        for former in layout.read_as_format_1(&self.source.registration, &self.envelope.headers, self.body)? {
            if former.identity == identity {
                continue;
            }
            let Some(claim) = self.claim_at(&source_hash(&self.source.name, &former.identity)).await? else { continue };
            if claim.agrees || !layout.composes_identity() && self.has_identity(&claim, identity).await? {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    /// The claim that was made when an operator applied this event as a new one.
    pub async fn claim_apart(&self) -> Result<Option<Claim>> {
        for former in self.source.provider.layout.read_as_format_1(
            &self.source.registration,
            &self.envelope.headers,
            self.body,
        )? {
            let hash = hash_apart(&self.source.name, &former.identity, &former.fingerprint);
            if let Some(claim) = self.claim_at(&hash).await?.filter(|claim| claim.agrees) {
                return Ok(Some(claim));
            }
        }
        Ok(None)
    }

    async fn claim_at(&self, source_hash: &SourceHash) -> Result<Option<Claim>> {
        match self.stack.store.get(&Event::key_of(source_hash, self.event.shadow)).await? {
            Some(item) if item.format()? == 1 && Event::is_claimed(&item, self.event.received_at)? => {
                Claim::met_by(self.stack, self.source, item, self.event, self.body).await.map(Some)
            }
            _ => Ok(None),
        }
    }

    async fn has_identity(&self, claim: &Claim, identity: &[String]) -> Result<bool> {
        let Some(body) = claim.body(self.stack).await? else { return Ok(false) };
        let reading = self.source.provider.layout.read(&self.source.registration, self.envelope.arrival(), &body);
        Ok(reading.is_ok_and(|reading| reading.identity == identity))
    }

    async fn has_claims(&self) -> Result<bool> {
        let lists = [false, true].into_iter().flat_map(|shadow| shards(&Event::list_name(&self.source.name, shadow)));
        let listing = Listing::new(Index::All, lists.collect()).oldest_first();
        let listed = self.stack.store.list_keys(&listing, None, OLDEST).await?;
        let keys: Vec<_> = listed.into_iter().map(|listed| listed.key).collect();
        Ok(self.stack.store.get_many(&keys).await?.iter().any(|item| item.format().is_ok_and(|format| format == 1)))
    }
}
