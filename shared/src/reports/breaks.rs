//! Breaks. There is at most one for each [`Subject`].

use std::time::Duration;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use super::judge::Difference;
use super::judge::{Origin, should_be_reported};
use super::read::Line;
use crate::Stack;
use crate::error::{Code, Result};
use crate::ids::{BreakId, PayoutId, Prefixed, ReportId};
use crate::keys::Actor;
use crate::payouts::approval::Word;
use crate::payouts::{ClosedBy, query};
use crate::platform::blobs::DAY;
use crate::scope::Scope;
use crate::store::due::{self, Lane};
use crate::store::{Condition, Index, Item, Key, Listing, Page, PageRequest, Write};
use crate::text::label;

/// How long a timing difference may wait for a later report before it is a break.
const TIMING_GRACE: Duration = Duration::from_secs(5 * DAY.as_secs());
const MAX_EARLIER: usize = 20;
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
    /// The bank debited a payout that the provider has failed, and has not credited it again.
    AwaitingReturn,
    /// A provider account that could not be listed, so the day's statement lacks it.
    UnreadAccount,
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
    pub id: BreakId,
    pub state: State,
    pub kind: Kind,
    pub detail: String,
    pub source: String,
    pub client: String,
    /// The report that showed it.
    pub report: ReportId,
    /// Whose word that report is. A report that is believed less neither closes nor replaces the break.
    #[serde(default)]
    pub word: Word,
    pub payout_id: Option<PayoutId>,
    pub line: Option<Line>,
    pub differences: Vec<Difference>,
    /// What earlier reports showed of the same subject. None of it opens the break again.
    #[serde(default)]
    pub earlier: Vec<String>,
    pub opened_at: Timestamp,
    pub closed: Option<Closing>,
    /// Rises whenever what it says changes.
    pub version: u64,
}

/// What a break is about. A payout's second payment and its return stand apart, so that neither hides the other.
#[derive(Clone, Copy)]
pub(super) enum Subject<'a> {
    Payout(&'a str),
    SecondPayment(&'a str),
    Return(&'a str),
    /// A line that names no payout of ours, by what it calls itself.
    Line(&'a str),
    /// A line that names nothing, by its report and its place in it.
    Nameless(&'a str, u64),
    Report(&'a str),
    Account(&'a str),
}

impl Subject<'_> {
    pub fn id(self, source: &str) -> BreakId {
        let subject = match self {
            Self::Payout(id) | Self::Report(id) => id.into(),
            Self::SecondPayment(id) => format!("second payment {id}"),
            Self::Return(id) => format!("return {id}"),
            Self::Line(name) => format!("line {name}"),
            Self::Nameless(report, line) => format!("{report} {line}"),
            Self::Account(account) => format!("account {account}"),
        };
        BreakId::derived(&[source, &subject])
    }
}

pub(super) fn key(id: &BreakId) -> Key {
    Key::new(format!("break#{id}"), "break")
}

fn list_name(state: State) -> String {
    format!("breaks#{}", label(&state))
}

pub fn listing(scope: Scope<'_>, state: State) -> Listing {
    Listing::owned(&list_name(state), scope).oldest_first()
}

impl Break {
    fn write(&self, now: Timestamp, unchanged: Condition) -> Write {
        let age = now.duration_since(self.opened_at).unsigned_abs();
        let recheck_at = (self.state != State::Closed).then(|| now + age.clamp(FIRST_RECHECK, DAY));
        let item = Item::new(&key(&self.id), self)
            .versioned(self.version)
            .due(&Lane::new(due::Kind::Break, &self.source), recheck_at, 0)
            .listed(Index::All, list_name(self.state), self.opened_at, &self.id)
            .listed(Index::Client, format!("{}#{}", list_name(self.state), self.client), self.opened_at, &self.id);
        Write::Put(item, unchanged)
    }

    /// Writes its next version. False if someone else changed it first.
    async fn save(&mut self, stack: &Stack) -> Result<bool> {
        let unchanged = Condition::Version(self.version);
        self.version += 1;
        Ok(stack.store.write(&[self.write(stack.host.now(), unchanged)]).await?.is_written())
    }

    /// What it says, in words that differ for a second stranger's payment under the same name.
    fn finding(&self) -> String {
        match self.line.as_ref().and_then(|line| line.date).filter(|_| self.kind == Kind::UnknownToUs) {
            Some(day) => format!("{}, on {day}", self.detail),
            None => self.detail.clone(),
        }
    }

    /// Whether `new` would add nothing to it, or take something from it.
    fn stands_against(&self, new: &Self) -> bool {
        let is_absence = matches!(new.kind, Kind::Timing | Kind::MissingFromReport);
        let has_shown = self.finding() == new.finding() || self.earlier.contains(&new.finding());
        match self.state {
            // One person's report may have closed it, and evidence now says the same again.
            State::Closed => has_shown && (new.word <= self.word || self.is_closed_by_hand()),
            State::Open if is_absence => true,
            State::Open | State::Timing => new.word < self.word || (has_shown && new.word == self.word),
        }
    }

    fn is_closed_by_hand(&self) -> bool {
        self.closed.as_ref().is_some_and(|closed| closed.by.is_some())
    }

    /// Opens this break, unless `known` already says the same, or more, or a person has closed just this.
    pub(super) async fn open(mut self, stack: &Stack, known: Option<&Self>) -> Result<()> {
        if let Some(known) = known {
            if known.stands_against(&self) {
                return Ok(());
            }
            self.version = known.version;
            self.earlier = known.earlier.iter().cloned().chain([known.finding()]).collect();
            let finding = self.finding();
            self.earlier.retain(|earlier| *earlier != finding);
            self.earlier.drain(..self.earlier.len().saturating_sub(MAX_EARLIER));
            if known.state == self.state {
                self.opened_at = known.opened_at;
            }
        }
        self.save_or_retry(stack).await
    }

    fn shut(&mut self, at: Timestamp, reason: String, by: Option<Actor>) {
        self.state = State::Closed;
        self.closed = Some(Closing { at, reason, by });
    }

    pub(super) async fn explain(mut self, stack: &Stack, reason: String) -> Result<()> {
        self.shut(stack.host.now(), reason, None);
        self.save_or_retry(stack).await
    }

    /// `seen` is the version that the person looked at.
    pub async fn close(mut self, stack: &Stack, seen: Option<u64>, reason: String, by: &Actor) -> Result<Self> {
        let refuse = |why: &str| Code::InvalidState.because(format!("break {} {why}", self.id));
        if self.state == State::Closed {
            return Err(refuse("is closed already"));
        }
        let changed = refuse("has changed; look at it again");
        if seen.is_some_and(|seen| seen != self.version) {
            return Err(changed);
        }
        self.shut(stack.host.now(), reason, Some(by.clone()));
        if self.save(stack).await? { Ok(self) } else { Err(changed) }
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
            let payout = payout.filter(|payout| super::judge::differences(line, payout, Origin::File).is_empty());
            return Ok(payout.map(|payout| format!("it is now payout {}", payout.id)));
        };
        let payout = query::get(stack, Scope::Everyone, id).await?;
        let is_ruled = payout.review.is_none()
            && payout.closed.is_some_and(|it| it.by == ClosedBy::Operator && it.at > self.opened_at);
        Ok(match self.kind {
            Kind::Mismatched => is_ruled.then(|| "an operator has resolved the payout".into()),
            Kind::AwaitingReturn => (!payout.awaits_return()).then(|| "the payout no longer awaits a return".into()),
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
        found.state = State::Open;
        found.kind = Kind::MissingFromReport;
        return found.save(stack).await.map(drop);
    }
    // Only its due time moves, so it keeps the version that people have seen.
    stack.store.write(&[found.write(stack.host.now(), Condition::Version(found.version))]).await.map(drop)
}

pub async fn list(
    stack: &Stack,
    scope: Scope<'_>,
    state: State,
    source: Option<&str>,
    page: &PageRequest,
) -> Result<Page<Break>> {
    let breaks: Page<Break> = stack.store.list_docs(&listing(scope, state), page).await?;
    Ok(breaks.filter_map(|found| source.is_none_or(|source| source == found.source).then_some(found)))
}

pub async fn get(stack: &Stack, scope: Scope<'_>, id: &BreakId) -> Result<Break> {
    let found = stack.store.get_owned(&key(id), scope, |found: &Break| Some(&found.client)).await?;
    found.map(|(found, _)| found).ok_or_else(|| Code::NotFound.because(format!("there is no break {id}")))
}

/// A break about a payout's id, or about the line that calls itself `name`. An open one comes first.
pub async fn about(stack: &Stack, scope: Scope<'_>, source: &str, name: &str) -> Result<Option<Break>> {
    let subjects = [Subject::SecondPayment, Subject::Payout, Subject::Return, Subject::Line, Subject::Account];
    let keys = subjects.map(|subject| key(&subject(name).id(source)));
    let found = stack.store.get_many(&keys).await?.iter().map(Item::doc).collect::<Result<Vec<Break>>>()?;
    let own = found.into_iter().filter(|found| scope.covers(&found.client));
    Ok(own.min_by_key(|found| found.state == State::Closed))
}
