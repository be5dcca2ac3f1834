//! A *pause* stops payouts from being sent or resent. They are still accepted, and webhooks and polling go on.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Actor;
use crate::error::{Code, Result};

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

pub fn version_at(at: Timestamp) -> u64 {
    at.as_millisecond().unsigned_abs()
}

/// The pauses of one source once `by` has added one. The same person's same reason adds nothing.
pub fn with_another(
    mut pauses: Vec<Pause>,
    source: Option<&str>,
    reason: &str,
    by: &Actor,
    now: Timestamp,
) -> Result<Vec<Pause>> {
    if pauses.iter().any(|pause| pause.is_by(by) && pause.reason == reason) {
        return Ok(pauses);
    }
    if pauses.len() == MAX_PAUSES {
        return Err(Code::InvalidState.because(format!("payouts are paused {MAX_PAUSES} times over already")));
    }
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
}

impl Pause {
    fn is_by(&self, actor: &Actor) -> bool {
        self.by.as_ref().is_some_and(|by| by.id == actor.id)
    }
}

/// The pause that `version` names. With none named, the only one, or else the caller's own.
pub fn to_lift(pauses: &[Pause], version: Option<u64>, by: &Actor) -> Result<Vec<Option<u64>>> {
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
