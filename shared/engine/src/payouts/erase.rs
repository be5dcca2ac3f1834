//! Erasing the raw payloads in a payout's timeline. What was read from them, and decided, stays.

use std::collections::BTreeSet;

use futures_util::{StreamExt, TryStreamExt, stream};
use platform::store::{Item, Range, Write};
use rules::Result;
use rules::erasure::Order;
use rules::ids::{PayoutId, SourceHash};
use rules::payouts::observation::Channel;
use rules::payouts::timeline::{Observed, Step};

use super::keys::step_key;
use crate::stack::Stack;

/// Every step of a payout, with its item.
pub struct Timeline {
    steps: Vec<(Step, Item)>,
}

impl Timeline {
    pub async fn of(stack: &Stack, id: &PayoutId) -> Result<Self> {
        let (first, last) = (step_key(id, 0), step_key(id, u64::from(u32::MAX)));
        let items = stack.store.range(Range::between(first.pk, first.sk, last.sk)).await?;
        Ok(Self { steps: items.into_iter().map(|item| Ok((item.doc()?, item))).collect::<Result<_>>()? })
    }

    fn observations(&self) -> impl Iterator<Item = &Observed> {
        self.steps.iter().filter_map(|(step, _)| step.observation.as_ref())
    }

    /// The `source_hash` of each webhook that was counted.
    pub fn events(&self) -> Vec<SourceHash> {
        let webhooks = self.observations().filter(|observed| observed.channel == Channel::Webhook);
        webhooks.filter_map(|observed| observed.id.as_deref()).map(Into::into).collect()
    }

    /// Erases the payload of one `event`, or all of them. Returns how many were left to erase.
    pub async fn erase(self, stack: &Stack, event: Option<&SourceHash>, order: &Order) -> Result<usize> {
        let chosen =
            self.observations().filter(|observed| event.is_none_or(|event| observed.id.as_deref() == Some(event)));
        // Steps with the same bytes share a blob, so they go together.
        let digests: BTreeSet<_> = chosen.filter_map(|observed| observed.digest.clone()).collect();
        let mut rewrites = Vec::new();
        for (mut step, item) in self.steps {
            let Some(observed) = step.observation.as_mut().filter(|observed| observed.erased.is_none()) else {
                continue;
            };
            let Some(digest) = observed.digest.clone().filter(|digest| digests.contains(digest)) else { continue };
            observed.erased = Some(order.of(digest));
            rewrites.push(async move {
                // The blob goes first: once the item is rewritten, nothing names it.
                if let Some(blob) = item.blob() {
                    stack.blobs.delete(blob).await?;
                }
                stack.store.write_or_start_again(Write::emptying(&item, &step), "erasing a copy").await
            });
        }
        let erased = rewrites.len();
        stream::iter(rewrites).buffer_unordered(10).try_collect::<()>().await.map(|()| erased)
    }
}
