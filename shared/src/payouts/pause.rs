//! A *pause* stops payouts from being sent or resent. They are still accepted, and webhooks and polling go on.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::keys::Actor;
use crate::store::{Condition, Item, Key, Range, Write};
use crate::{Result, Stack};

const ALL_SOURCES: &str = "*";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Pause {
    /// `None` for every source.
    pub source: Option<String>,
    pub paused: bool,
    pub reason: String,
    /// `None` for a pause that is set outside the table.
    pub by: Option<Actor>,
    pub at: Option<Timestamp>,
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
    paused.map(move |source| Pause { source, paused: true, reason: reason.into(), by: None, at: None })
}

/// Every pause that is in force.
pub async fn list(stack: &Stack) -> Result<Vec<Pause>> {
    let stored: Vec<Pause> = stack.store.range_docs(Range::prefixed(key(None).pk, "")).await?;
    Ok(outside(stack).chain(stored).collect())
}

pub async fn set(stack: &Stack, source: Option<String>, paused: bool, reason: String, by: &Actor) -> Result<()> {
    let (now, key) = (stack.host.now(), key(source.as_deref()));
    let pause = Pause { source, paused, reason, by: Some(by.clone()), at: Some(now) };
    let change = if paused {
        Write::Put(Item::new(&key, &pause), Condition::Always)
    } else {
        Write::Delete(key, Condition::Always)
    };
    stack.store.write(&[change]).await.map(drop)?;
    stack.host.log("pause", serde_json::json!({"source": pause.source, "paused": paused, "key": by.id}));
    Ok(())
}
