//! Turns a transition into one transaction: the payout, its step in the timeline, its entries and its announcement.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::observation::{Channel, Finding};
use super::rules::{self, Change, Context, Input};
use super::{Funds, Payout, Resolution, State, limits, query};
use crate::Stack;
use crate::background::pointer::Pointer;
use crate::erasure::Erasure;
use crate::error::Result;
use crate::ids::{EntryId, PayoutId};
use crate::keys::Actor;
use crate::ledger::{self, Entry, Movement};
use crate::metrics::Metric;
use crate::output::{Outbound, PUBLISH_GRACE, Staged};
use crate::providers;
use crate::scope::Scope;
use crate::settings::Polling;
use crate::store::due::{Kind, Lane};
use crate::store::{Condition, Contention, Index, Item, Key, Write};
use crate::text::{derived_id, label, sha256};

/// One line of a payout's timeline. It is written once; only an erasure changes it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Step {
    pub version: u64,
    pub at: Timestamp,
    pub from: Option<State>,
    pub state: State,
    pub funds: Funds,
    pub why: String,
    pub entries: Vec<EntryId>,
    pub actor: Option<Actor>,
    pub observation: Option<Observed>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Observed {
    pub channel: Channel,
    /// For a webhook, its event's `source_hash`.
    pub id: Option<String>,
    #[serde(flatten)]
    pub finding: Option<Finding>,
    pub resolution: Option<Resolution>,
    /// SHA-256 of the raw payload, which is stored beside it.
    pub digest: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub erased: Option<Erasure>,
}

/// A transition that is ready to be written.
pub struct Prepared {
    pub payout: Payout,
    pub why: String,
    pub movements: Vec<Movement>,
    pub announcement: Staged,
    pub writes: Vec<Write>,
}

pub(super) fn step_key(id: &PayoutId, version: u64) -> Key {
    Key::new(Payout::key_of(id).pk, format!("step#{version:010}"))
}

fn seen_key(id: &PayoutId, observation: &str) -> Key {
    Key::new(Payout::key_of(id).pk, format!("seen#{observation}"))
}

pub(super) fn polling(stack: &Stack, source: &str) -> Polling {
    Polling::of(stack.settings.sources.get(source).and_then(|source| source.payouts.as_ref()))
}

/// Whether `input` is an observation that has been counted before.
pub(super) async fn is_repeat(stack: &Stack, payout: &Payout, input: &Input) -> Result<bool> {
    let Input::Observe(observation) = input else { return Ok(false) };
    let Some(id) = &observation.id else { return Ok(false) };
    Ok(stack.store.get(&seen_key(&payout.id, id)).await?.is_some())
}

/// What `input` would do, with nothing written.
pub fn decide(stack: &Stack, before: &Payout, input: &Input) -> Result<Change> {
    let context = Context {
        now: stack.host.now(),
        polling: &polling(stack, &before.terms.source),
        timing: providers::adapter_of(before)?.timing(),
        jitter: &|wait| stack.host.jitter(wait),
    };
    rules::transition(before, input, &context)
}

pub(super) async fn prepare(stack: &Stack, before: &Payout, input: &Input) -> Result<Prepared> {
    let now = stack.host.now();
    let Change { mut payout, movements, why } = decide(stack, before, input)?;
    let (account, actor) = (payout.ledger_account(), actor_of(input));
    let entries = movements.iter().zip(payout.entries.len() as u64..).map(|(movement, step)| Entry {
        payout_id: Some(payout.id.clone()),
        actor: actor.cloned(),
        ..Entry::new(&account, movement.clone(), now, &payout.id, step)
    });
    let entries: Vec<_> = entries.collect();
    payout.entries.extend(entries.iter().map(|entry| entry.id.clone()));

    let mut writes = vec![Write::Put(item(&payout), Condition::Version(before.version))];
    writes.extend(ledger::post(&account, &entries));
    if before.funds == Funds::Reserved && payout.funds == Funds::Released {
        writes.extend(limits::uncount(&payout, now));
    }
    let from = (before.version > 0).then_some(before.state);
    if !why.is_empty() {
        let entries = entries.iter().map(|entry| entry.id.clone()).collect();
        let Payout { version, state, funds, .. } = payout;
        let step = Step {
            version,
            at: now,
            from,
            state,
            funds,
            why: why.clone(),
            entries,
            actor: actor.cloned(),
            observation: observed(input),
        };
        let mut item = Item::new(&step_key(&payout.id, version), &step);
        if let Input::Observe(observation) = input {
            item =
                item.with_body_for(&Payout::key_of(&payout.id), &*stack.blobs, observation.raw.clone(), None).await?;
            let seen = observation.id.iter().map(|id| Item::new(&seen_key(&payout.id, id), &version));
            writes.extend(seen.map(|item| Write::Put(item, Condition::Absent)));
        }
        writes.push(Write::Put(item, Condition::Absent));
    }
    writes.extend(relink(before, &payout));
    let is_news = from != Some(payout.state) || payout.review != before.review;
    let announcement = is_news.then(|| {
        let id = derived_id("msg", &[&payout.id, &payout.version.to_string(), &now.to_string()]);
        Outbound::new(&id, &format!("payout.{}", label(&payout.state)), now, &payout.client, payout.view())
            .about(&payout.id)
    });
    let announcement = Staged::new(&payout.terms.source, announcement);
    writes.extend(announcement.write(now + PUBLISH_GRACE));
    Ok(Prepared {
        payout,
        why,
        movements: entries.into_iter().map(|entry| entry.movement).collect(),
        announcement,
        writes,
    })
}

/// Keeps the way from the provider's id to the payout in step. Whoever opens a payout writes its first link.
fn relink(before: &Payout, after: &Payout) -> Option<Write> {
    let link = |id| query::provider_key(&after.terms.source, id);
    match (&before.provider_payout_id, &after.provider_payout_id) {
        (None, Some(id)) if before.version > 0 => Some(Write::Put(Item::new(&link(id), &after.id), Condition::Always)),
        (Some(id), None) => Some(Write::Delete(link(id), Condition::Always)),
        _ => None,
    }
}

fn item(payout: &Payout) -> Item {
    let weight = payout.terms.money.amount.trunc().try_into().unwrap_or(u64::MAX);
    Item::new(&Payout::key_of(&payout.id), payout)
        .versioned(payout.version)
        .due(&Lane::new(Kind::Payout, &payout.terms.source), payout.due_at, weight)
        .listed(Index::All, query::partition(Scope::Everyone, payout.state), payout.created_at, &payout.id)
        .listed(
            Index::Client,
            query::partition(Scope::Client(&payout.client), payout.state),
            payout.created_at,
            &payout.id,
        )
}

fn actor_of(input: &Input) -> Option<&Actor> {
    match input {
        Input::Open { by, .. } | Input::Cancel { by, .. } | Input::RequestReview { by, .. } => Some(by),
        Input::Approve(approval) | Input::Resolve { approval: Some(approval), .. } => Some(&approval.by),
        Input::Observe(observation) => observation.line.as_ref()?.by.as_ref(),
        Input::Propose(resolution) | Input::Resolve { resolution, .. } => Some(&resolution.by),
        Input::Lease { .. } | Input::Defer { .. } | Input::Flag { .. } => None,
    }
}

fn observed(input: &Input) -> Option<Observed> {
    match input {
        Input::Observe(observation) => Some(Observed {
            channel: observation.channel,
            id: observation.id.clone(),
            finding: Some(observation.finding.clone()),
            resolution: None,
            digest: (!observation.raw.is_empty()).then(|| sha256(&observation.raw)),
            erased: None,
        }),
        Input::Resolve { resolution, .. } => Some(Observed {
            channel: Channel::Operator,
            id: None,
            finding: None,
            resolution: Some(resolution.clone()),
            digest: None,
            erased: None,
        }),
        _ => None,
    }
}

impl Prepared {
    /// What follows the write. It cannot fail the caller: whatever is left undone is due, and the sweep finds it.
    pub async fn announce(self, stack: &Stack) -> Payout {
        let Self { payout, announcement, movements, .. } = self;
        if movements.iter().any(|movement| movement.change(ledger::Book::Available) > crate::money::Decimal::ZERO) {
            ledger::manual::repay_if_possible(stack, &payout.ledger_account()).await;
        }
        if announcement.events.is_empty() {
            return payout;
        }
        let reason = payout.review.as_ref().map(|review| review.reason);
        stack.host.log(
            "payout",
            json!({"payout_id": payout.id, "state": payout.state, "funds": payout.funds, "reason": reason}),
        );
        if payout.state == State::Review {
            stack.host.measure(Metric::ReviewsOpened, 1);
        }
        announcement.publish(stack).await;
        payout
    }

    /// Also starts a check that is wanted at once. The worker does not, since that would be a send to its own queue.
    pub async fn announce_and_wake(self, stack: &Stack) -> Payout {
        let pointer = Pointer::new(Lane::new(Kind::Payout, &self.payout.terms.source), Payout::key_of(&self.payout.id));
        let wanted = self.payout.due_at.filter(|_| self.payout.asked_at_version == self.payout.version);
        let wake = async {
            if let Some(at) = wanted {
                pointer.wake_at(stack, at).await;
            }
        };
        tokio::join!(self.announce(stack), wake).0
    }
}

/// Applies `input` to the payout as it then is, however often others get in first.
pub async fn apply(stack: &Stack, mut payout: Payout, input: &Input) -> Result<Payout> {
    let mut contention = Contention::new(&stack.host);
    loop {
        let prepared = prepare(stack, &payout, input).await?;
        if stack.store.write(&prepared.writes).await?.is_written() {
            return Ok(prepared.announce(stack).await);
        }
        contention.wait().await?;
        payout = query::get(stack, Scope::Everyone, &payout.id).await?;
        if is_repeat(stack, &payout, input).await? {
            return Ok(payout);
        }
    }
}
