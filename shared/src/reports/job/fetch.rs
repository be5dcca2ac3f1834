//! Fetches one day's statement from the provider, page by page, within the source's rate limit.

use std::collections::BTreeSet;
use std::io::Write;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Phase, Run, start_of};
use crate::error::{Code, OrTransient, Result};
use crate::payouts::providers::{self, Adapter, Connection, Search};
use crate::payouts::{Payout, limits};
use crate::platform::blobs::{DAY, IN_TRANSIT};
use crate::reports::judge::Covered;
use crate::store::PageRequest;
use crate::text::json;

const FETCHING: &str = "fetching a statement";

#[derive(Serialize, Deserialize)]
pub struct Progress {
    /// A blob that lists the provider accounts to ask: our own, and those that we paid from that day.
    accounts: String,
    account: usize,
    page: Option<String>,
    /// Blobs of the objects fetched so far.
    parts: Vec<String>,
}

impl Run<'_> {
    fn day(&self) -> Result<(Covered, &'static dyn Adapter)> {
        let day = self.params.day.zip(providers::named(&self.source.provider.name));
        let (day, adapter) =
            day.ok_or_else(|| Code::InvalidRequest.because("there is no file, and no day to fetch"))?;
        Ok((Covered { start: start_of(day)?, end: start_of(day)? + DAY, by_booking: false }, adapter))
    }

    async fn load<T: serde::de::DeserializeOwned>(&self, blob: &str) -> Result<T> {
        serde_json::from_slice(&self.stack.blobs.load(blob).await?).or_transient(FETCHING)
    }

    pub(super) async fn begin_fetch(&self) -> Result<Progress> {
        let ((day, adapter), mut accounts, mut cursor) = (self.day()?, BTreeSet::from([None]), None);
        // Only Stripe has other accounts than our own.
        while adapter.next_account_call(None).is_some() {
            let page =
                self.stack.store.list_docs::<Payout>(&self.candidates(&[day]), &PageRequest::full(cursor)).await?;
            let is_of_the_day = |payout: &&Payout| {
                payout.terms.source == self.source.name
                    && payout
                        .submission
                        .as_ref()
                        .is_some_and(|sent| day.holds(sent.first_at) || day.holds(sent.last_at))
            };
            accounts.extend(
                page.data.iter().filter(is_of_the_day).map(|payout| adapter.account_of(payout).map(String::from)),
            );
            cursor = page.next_cursor;
            if cursor.is_none() {
                break;
            }
        }
        Ok(Progress {
            accounts: self.stack.blobs.keep(json(&accounts).into(), IN_TRANSIT).await?,
            account: 0,
            page: None,
            parts: Vec::new(),
        })
    }

    pub(super) async fn fetch(&self, mut progress: Progress) -> Result<Phase> {
        let (stack, (day, adapter)) = (self.stack, self.day()?);
        let accounts: Vec<Option<String>> = self.load(&progress.accounts).await?;
        if progress.account == accounts.len() {
            return self.parse_fetched(adapter, &progress.parts).await;
        }
        // A key that is missing or refused can be put right, so the job waits for it.
        let connection =
            Connection::open(&stack.host, &stack.secrets, self.source, adapter).await.or_transient(FETCHING)?;
        let mut objects = Vec::new();
        while let Some(account) = accounts.get(progress.account).filter(|_| self.has_time()) {
            if !limits::take_call(stack, &self.source.name).await? {
                continue;
            }
            let search = Search {
                account: account.as_deref(),
                payout: None,
                since: day.start,
                until: Some(day.end - std::time::Duration::from_secs(1)),
            };
            let reply = connection
                .send(&adapter.statement_call(connection.settings(), &search, progress.page.as_deref()))
                .await?;
            let listed = adapter
                .read_page(&reply, progress.page.as_deref())
                .ok_or_else(|| connection.refusal(&reply))
                .or_transient(FETCHING)?;
            objects.extend(listed.objects);
            progress.account += usize::from(listed.next.is_none());
            progress.page = listed.next;
        }
        progress.parts.push(stack.blobs.keep(json(&objects).into(), IN_TRANSIT).await?);
        Ok(Phase::Fetching(progress))
    }

    async fn parse_fetched(&self, adapter: &dyn Adapter, parts: &[String]) -> Result<Phase> {
        let mut objects = Vec::new();
        for part in parts {
            objects.append(&mut self.load::<Vec<Value>>(part).await?);
        }
        let mut file = tempfile::tempfile().or_transient(FETCHING)?;
        file.write_all(&adapter.statement(objects)?).or_transient(FETCHING)?;
        self.parse(&format!("{} {}", self.source.name, self.params.day.unwrap_or_default()), file, Vec::new()).await
    }
}
