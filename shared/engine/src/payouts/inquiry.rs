//! The calls of one check, each turned into observations. Nothing here fails: a fault is a finding.

use std::time::Duration;

use bytes::Bytes;
use providers::adapter::{Adapter, Search};
use rules::payouts::Payout;
use rules::payouts::call::Call;
use rules::payouts::observation::{Channel, Finding, Observation};
use rules::text::{excerpt, json};
use rules::wire::Response;
use serde_json::Value;

use super::limits;
use crate::connection::Connection;
use crate::stack::Stack;

/// With the send before it, this stays within the lease.
const SEARCH_TIMEOUT: Duration = Duration::from_secs(15);

pub(super) struct Inquiry<'a> {
    pub stack: &'a Stack,
    pub adapter: &'static dyn Adapter,
    pub connection: Connection<'a>,
    pub payout: &'a Payout,
}

impl Inquiry<'_> {
    /// Resending is the cheapest way to find a lost payout. Where it cannot tell, as with a stored 500, a search can.
    pub async fn send(&self, call: &Call) -> Vec<Observation> {
        let reply = self.connection.observe(Channel::Submit, call, |reply| self.adapter.read_created(reply)).await;
        let sent = self.payout.submission.as_ref();
        let earlier_in_doubt = sent.is_some_and(|sent| sent.unanswered > 1);
        let search = earlier_in_doubt && !matches!(reply.finding, Finding::Payout(_)) && reply.retry_after.is_none();
        let mut observations = vec![Observation { id: sent.map(|sent| format!("attempt-{}", sent.attempts)), ..reply }];
        if search && self.has_room().await {
            observations.extend(self.search().await);
        }
        observations
    }

    async fn has_room(&self) -> bool {
        limits::take_call(self.stack, &self.payout.terms.source).await.unwrap_or(false)
    }

    pub async fn fetch(&self, id: &str) -> Observation {
        let read = |reply: &Response| match reply.status().as_u16() {
            200 => self.adapter.read_object(reply.body()),
            404 => Finding::NotFound,
            _ => Finding::unknown(self.adapter.describe(reply)),
        };
        self.connection.observe(Channel::Poll, &self.adapter.fetch_call(self.payout, id), read).await
    }

    /// One observation for each payout at the provider that carries our id.
    pub async fn search(&self) -> Vec<Observation> {
        let mut found = Vec::new();
        let ended = tokio::time::timeout(SEARCH_TIMEOUT, self.read_periods(&mut found)).await;
        let ended = ended.unwrap_or_else(|_| {
            Observation::new(Channel::Search, Finding::unknown("the search took too long"), Bytes::new())
        });
        if found.is_empty() {
            return vec![ended];
        }
        if found.len() > 1 {
            // Neither may settle the payout before the other is known.
            let ids: Vec<_> = found.iter().filter_map(|object: &Value| object["id"].as_str()).collect();
            let concern = format!("the provider has several payouts for this one: {}", excerpt(&ids.join(", ")));
            return found.iter().map(|object| self.searched(object, Some(concern.clone()))).collect();
        }
        found.iter().map(|object| self.searched(object, None)).collect()
    }

    fn searched(&self, object: &Value, concern: Option<String>) -> Observation {
        let mut finding = self.adapter.read_payout(object);
        if let (Finding::Payout(seen), Some(_)) = (&mut finding, &concern) {
            seen.concern = concern;
        }
        Observation::new(Channel::Search, finding, json(object).into())
    }

    /// Returns what the search comes to if it has found nothing.
    async fn read_periods(&self, found: &mut Vec<Value>) -> Observation {
        let mut searches = Vec::from(Search::for_payout(self.adapter, self.payout));
        searches.dedup_by_key(|search| self.adapter.list_call(self.connection.account_number(), search, None));
        let mut ended = self.read_pages(&searches[0], found).await;
        for search in &searches[1..] {
            if !found.is_empty() || ended.finding != Finding::NotFound {
                break;
            }
            ended = if self.has_room().await { self.read_pages(search, found).await } else { out_of_room() };
        }
        ended
    }

    async fn read_pages(&self, search: &Search<'_>, found: &mut Vec<Value>) -> Observation {
        let mut cursor = None;
        loop {
            let call = self.adapter.list_call(self.connection.account_number(), search, cursor.as_deref());
            let mut page = None;
            let ended = self.connection.observe(Channel::Search, &call, |reply| {
                page = self.adapter.read_page(reply, cursor.as_deref());
                page.as_ref().map_or_else(|| Finding::unknown(self.adapter.describe(reply)), |_| Finding::NotFound)
            });
            let ended = ended.await;
            let Some(page) = page else { return ended };
            found.extend(
                page.objects
                    .into_iter()
                    .filter(|object| self.adapter.tags(object).payout_id.as_deref() == Some(&self.payout.id)),
            );
            cursor = page.next;
            // The page is about other payouts, so it is not kept.
            let ended = Observation { raw: Bytes::new(), ..ended };
            if cursor.is_none() {
                return ended;
            }
            if !self.has_room().await {
                return out_of_room();
            }
        }
    }
}

fn out_of_room() -> Observation {
    Observation::new(Channel::Search, Finding::unknown("the search ran into max_calls_per_s"), Bytes::new())
}
