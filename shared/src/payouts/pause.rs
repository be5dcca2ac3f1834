//! A *pause* stops payouts from being sent or resent. They are still accepted, and webhooks and polling go on.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys::Actor;
use crate::store::{Condition, Contention, Item, Key, Range, Write};
use crate::{Code, Result, Stack};

const ALL_SOURCES: &str = "*";
const MAX_PAUSES: usize = 50;

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// `None` for every source.
    pub source: Option<String>,
    pub paused: bool,
    pub reason: String,
    /// `None` for a pause that is set outside the table.
    pub by: Option<Actor>,
    pub at: Option<Timestamp>,
    /// Names this pause when it is lifted. No later pause has the same.
    pub version: Option<u64>,
}

/// The pauses of one source, or of all. Each stands until it is lifted itself.
#[derive(Deserialize)]
#[serde(untagged)]
enum Stored {
    Several(Vec<Pause>),
    Format1(Pause),
}

fn version_at(at: Timestamp) -> u64 {
    at.as_millisecond().unsigned_abs()
}

fn pauses_in(item: &Item) -> Result<Vec<Pause>> {
    Ok(match item.doc()? {
        Stored::Several(pauses) => pauses,
        Stored::Format1(pause) => vec![Pause { version: pause.at.map(version_at), ..pause }],
    })
}

fn key(source: Option<&str>) -> Key {
    Key::new("pauses", source.unwrap_or(ALL_SOURCES))
}

/// The items that can pause `source`.
pub(super) fn keys(source: &str) -> [Key; 2] {
    [key(None), key(Some(source))]
}

pub(super) fn is_set_outside(stack: &Stack, source: &str) -> bool {
    outside(stack).any(|pause| pause.source.is_none_or(|paused| paused == source))
}

fn outside(stack: &Stack) -> impl Iterator<Item = Pause> {
    let sources = stack.settings.sources.values().filter(|source| source.payouts.as_ref().is_some_and(|it| it.paused));
    let paused = stack
        .settings
        .payouts
        .paused
        .then_some(None)
        .into_iter()
        .chain(sources.map(|source| Some(source.name.clone())));
    let reason = "set in the settings or by the template's PayoutsPaused, and lifted there";
    paused.map(move |source| Pause { source, paused: true, reason: reason.into(), by: None, at: None, version: None })
}

/// Every pause that is in force.
pub async fn list(stack: &Stack) -> Result<Vec<Pause>> {
    let mut pauses: Vec<_> = outside(stack).collect();
    for item in stack.store.range(Range::prefixed(key(None).pk, "")).await? {
        pauses.extend(pauses_in(&item)?);
    }
    Ok(pauses)
}

pub async fn pause(stack: &Stack, source: Option<&str>, reason: &str, by: &Actor) -> Result<()> {
    let add = |mut pauses: Vec<Pause>| {
        if pauses.iter().any(|pause| pause.is_by(by) && pause.reason == reason) {
            return Ok(pauses);
        }
        if pauses.len() == MAX_PAUSES {
            return Err(Code::InvalidState.because(format!("payouts are paused {MAX_PAUSES} times over already")));
        }
        let now = stack.host.now();
        let after_the_last = pauses.last().and_then(|last| last.version).map_or(0, |version| version + 1);
        pauses.push(Pause {
            source: source.map(Into::into),
            paused: true,
            reason: reason.into(),
            by: Some(by.clone()),
            at: Some(now),
            version: Some(version_at(now).max(after_the_last)),
        });
        Ok(pauses)
    };
    change(stack, source, by, add).await
}

pub async fn resume(stack: &Stack, source: Option<&str>, version: Option<u64>, by: &Actor) -> Result<()> {
    let Some(stored) = stack.store.get(&key(source)).await? else { return to_lift(&[], version, by).map(drop) };
    // Chosen once, so that a write that is tried again cannot lift a pause that has come since.
    let lifted = to_lift(&pauses_in(&stored)?, version, by)?;
    let lift = |mut pauses: Vec<Pause>| {
        pauses.retain(|pause| !lifted.contains(&pause.version));
        Ok(pauses)
    };
    change(stack, source, by, lift).await
}

impl Pause {
    fn is_by(&self, actor: &Actor) -> bool {
        self.by.as_ref().is_some_and(|by| by.id == actor.id)
    }
}

/// The pause that `version` names. With none named, the only one, or else the caller's own.
fn to_lift(pauses: &[Pause], version: Option<u64>, by: &Actor) -> Result<Vec<Option<u64>>> {
    let is_meant = |pause: &&Pause| match version {
        Some(_) => pause.version == version,
        None => pauses.len() == 1 || pause.is_by(by),
    };
    let lifted: Vec<_> = pauses.iter().filter(is_meant).map(|pause| pause.version).collect();
    if !lifted.is_empty() || (pauses.is_empty() && version.is_none()) {
        return Ok(lifted);
    }
    Err(Code::InvalidState.because(match version {
        Some(version) => format!("no pause of version {version} is in force here; list the pauses again"),
        None => format!("{} pauses are in force here; name the version of the one to lift", pauses.len()),
    }))
}

async fn change(
    stack: &Stack,
    source: Option<&str>,
    by: &Actor,
    edit: impl Fn(Vec<Pause>) -> Result<Vec<Pause>>,
) -> Result<()> {
    let (key, mut contention) = (key(source), Contention::new(&stack.host));
    loop {
        let stored = stack.store.get(&key).await?;
        let pauses = edit(stored.as_ref().map(pauses_in).transpose()?.unwrap_or_default())?;
        let unchanged = Condition::unchanged(stored.as_ref());
        let write = match pauses.is_empty() {
            true => Write::Delete(key.clone(), unchanged),
            false => Write::Put(Item::new(&key, &pauses), unchanged),
        };
        if stack.store.write(&[write]).await?.is_written() {
            stack.host.log("pause", serde_json::json!({"source": source, "paused": !pauses.is_empty(), "key": by.id}));
            return Ok(());
        }
        contention.wait().await?;
    }
}
