//! Breaks. There is at most one for each payout, or each line that names none of ours.

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::judge::Difference;
use super::judge::should_be_reported;
use super::read::Line;
use crate::Stack;
use crate::error::{Code, Result};
use crate::keys::Actor;
use crate::payouts::{ClosedBy, query};
use crate::platform::blobs::DAY;
use crate::store::due::{self, Lane};
use crate::store::{Condition, Index, Item, Key, Listing, Page, PageRequest, Write};
use crate::text::{derived_id, label};

/// How long a timing difference may wait for a later report before it is a break.
const TIMING_GRACE: Duration = Duration::from_secs(5 * DAY.as_secs());
const FIRST_RECHECK: Duration = Duration::from_secs(600);

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BreakKind")]
pub enum Kind {
    Mismatched,
    UnknownToUs,
    MissingFromReport,
    /// A statement whose entries do not lead from its opening to its closing balance.
    Unbalanced,
    /// Missing, but so near the period's edge that another report may have it.
    Timing,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "BreakState")]
pub enum State {
    #[default]
    Open,
    Timing,
    Closed,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Closing {
    pub at: Timestamp,
    pub reason: String,
    /// `None` if evidence closed it.
    pub by: Option<Actor>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Break {
    pub id: String,
    pub state: State,
    pub kind: Kind,
    pub detail: String,
    pub source: String,
    pub client: String,
    /// The report that showed it.
    pub report: String,
    pub payout_id: Option<String>,
    pub line: Option<Line>,
    pub differences: Vec<Difference>,
    pub opened_at: Timestamp,
    pub closed: Option<Closing>,
    pub version: u64,
}

/// `subject` is a payout's id, or whatever a line calls itself.
pub(super) fn id_of(source: &str, subject: &str) -> String {
    derived_id("brk", &[source, subject])
}

pub(super) fn line_subject(name: &str) -> String {
    format!("line {name}")
}

pub(super) fn key(id: &str) -> Key {
    Key::new(format!("break#{id}"), "break")
}

fn list_name(state: State) -> String {
    format!("breaks#{}", label(&state))
}

pub fn listing(client: Option<&str>, state: State) -> Listing {
    Listing::owned(&list_name(state), client).oldest_first()
}

impl Break {
    fn write(&mut self, now: Timestamp) -> Write {
        let unchanged = Condition::Version(self.version);
        self.version += 1;
        let age = now.duration_since(self.opened_at).unsigned_abs();
        let recheck_at = (self.state != State::Closed).then(|| now + age.clamp(FIRST_RECHECK, DAY));
        let item = Item::new(&key(&self.id), self)
            .versioned(self.version)
            .due(&Lane::new(due::Kind::Break, &self.source), recheck_at, 0)
            .listed(Index::All, list_name(self.state), self.opened_at, &self.id)
            .listed(Index::Client, format!("{}#{}", list_name(self.state), self.client), self.opened_at, &self.id);
        Write::Put(item, unchanged)
    }

    /// False if someone else changed it first.
    async fn save(&mut self, stack: &Stack) -> Result<bool> {
        Ok(stack.store.write(&[self.write(stack.host.now())]).await?.is_written())
    }

    /// Opens this break, unless `known` already says the same, or more, or a person has closed just this.
    pub(super) async fn open(mut self, stack: &Stack, known: Option<&Self>) -> Result<()> {
        let is_absence = matches!(self.kind, Kind::Timing | Kind::MissingFromReport);
        if known.is_some_and(|known| known.detail == self.detail || (is_absence && known.state == State::Open)) {
            return Ok(());
        }
        self.version = known.map_or(0, |known| known.version);
        self.opened_at =
            known.filter(|known| known.state == self.state).map_or(self.opened_at, |known| known.opened_at);
        self.save_or_retry(stack).await
    }

    pub(super) async fn explain(mut self, stack: &Stack, reason: String) -> Result<()> {
        (self.state, self.closed) = (State::Closed, Some(Closing { at: stack.host.now(), reason, by: None }));
        self.save_or_retry(stack).await
    }

    async fn save_or_retry(&mut self, stack: &Stack) -> Result<()> {
        let saved = self.save(stack).await?.then_some(());
        saved.ok_or_else(|| crate::Error::transient("saving a break", "it was changed meanwhile"))
    }

    /// What has happened to our payouts since that accounts for it.
    async fn explanation(&self, stack: &Stack) -> Result<Option<String>> {
        let Some(id) = &self.payout_id else {
            let source = stack.settings.sources.get(&self.source).zip(self.line.as_ref());
            let Some((source, line)) = source else { return Ok(None) };
            let payout = super::job::payouts_of(stack, source, &[line]).await?.pop().flatten();
            let payout = payout.filter(|payout| super::judge::differences(line, false, payout).is_empty());
            return Ok(payout.map(|payout| format!("it is now payout {}", payout.id)));
        };
        let payout = query::get(stack, None, id).await?;
        let is_ruled = payout.review.is_none()
            && payout.closed.is_some_and(|it| it.by == ClosedBy::Operator && it.at > self.opened_at);
        Ok(match self.kind {
            Kind::Mismatched => is_ruled.then(|| "an operator has resolved the payout".into()),
            _ => (!should_be_reported(&payout)).then(|| "the payout failed, so no money left".into()),
        })
    }
}

/// Looks at a break that is due: closes it if it is now explained, and ages it if not.
pub async fn recheck(stack: &Stack, key: &Key) -> Result<()> {
    let Some(mut found) = stack.store.get_doc::<Break>(key).await?.filter(|found| found.state != State::Closed) else {
        return Ok(());
    };
    if let Some(reason) = found.explanation(stack).await? {
        return found.explain(stack, reason).await;
    }
    if found.state == State::Timing && found.opened_at + TIMING_GRACE <= stack.host.now() {
        (found.state, found.kind) = (State::Open, Kind::MissingFromReport);
    }
    found.save(stack).await.map(drop)
}

pub async fn list(
    stack: &Stack,
    client: Option<&str>,
    state: State,
    source: Option<&str>,
    page: &PageRequest,
) -> Result<Page<Break>> {
    let breaks: Page<Break> = stack.store.list_docs(&listing(client, state), page).await?;
    Ok(breaks.filter_map(|found| source.is_none_or(|source| source == found.source).then_some(found)))
}

pub async fn get(stack: &Stack, client: Option<&str>, id: &str) -> Result<Break> {
    let found = stack.store.get_owned(&key(id), client, |found: &Break| Some(&found.client)).await?;
    found.map(|(found, _)| found).ok_or_else(|| Code::NotFound.because(format!("there is no break {id}")))
}

/// The break about a payout's id, or about the line that calls itself `name`.
pub async fn about(stack: &Stack, client: Option<&str>, source: &str, name: &str) -> Result<Option<Break>> {
    let keys = [name.into(), line_subject(name)].map(|subject| key(&id_of(source, &subject)));
    let found = stack.store.get_many(&keys).await?.first().map(Item::doc::<Break>).transpose()?;
    Ok(found.filter(|found| client.is_none_or(|client| client == found.client)))
}

pub async fn close(stack: &Stack, client: Option<&str>, id: &str, reason: String, by: &Actor) -> Result<Break> {
    let mut found = get(stack, client, id).await?;
    if found.state == State::Closed {
        return Err(Code::InvalidState.because(format!("break {id} is closed already")));
    }
    (found.state, found.closed) = (State::Closed, Some(Closing { at: stack.host.now(), reason, by: Some(by.clone()) }));
    found.save_or_retry(stack).await.map(|()| found)
}
