//! Keeps test-mode events from a live source's consumers. Stripe sends a live Connect endpoint the test-mode events of
//! its connected accounts too, and whoever owns such an account can make any number of them.

use serde_json::Value;

use crate::Stack;
use crate::connection::Connection;
use crate::error::{Error, Result};
use crate::providers;
use crate::providers::layout::StatedMode;
use crate::settings::Source;
use crate::store::{Item, Key};

/// What an event says of itself.
#[derive(Debug, Clone, Copy)]
pub(super) enum Mode {
    Unstated,
    Live,
    /// Only an endpoint of test mode gets these.
    OwnTest,
    ConnectedTest,
}

impl Mode {
    pub fn of(source: &Source, json: &Value) -> Self {
        match source.provider.layout.mode_of(json) {
            None => Self::Unstated,
            Some(StatedMode::Live) => Self::Live,
            Some(StatedMode::OwnTest) => Self::OwnTest,
            Some(StatedMode::ConnectedTest) => Self::ConnectedTest,
        }
    }

    /// Whether the event is to be stored and no more. A live event leaves a mark on a source that has no key.
    pub async fn is_ignored_by(self, stack: &Stack, source: &Source) -> Result<bool> {
        match self {
            Self::Live if source.api().0.is_none() => {
                let marking = async { stack.store.put(Item::new(&live_key(source), &())).await.map(|()| true) };
                stack.is_marked_live.or_learn(&source.name, marking).await.map(|_| false)
            }
            Self::Unstated | Self::Live => Ok(false),
            _ if source.sandbox => Ok(false),
            Self::OwnTest => Ok(key_is_live(stack, source).await? == Some(true)),
            Self::ConnectedTest => is_live(stack, source).await,
        }
    }
}

fn live_key(source: &Source) -> Key {
    Key::new(format!("source#{}", source.name), "live")
}

/// Goes by the best evidence that there is. With none, a deployed stack is taken to be live.
async fn is_live(stack: &Stack, source: &Source) -> Result<bool> {
    if let Some(is_live) = key_is_live(stack, source).await? {
        return Ok(is_live);
    }
    if stack.store.get(&live_key(source)).await?.is_some() {
        return Ok(true);
    }
    let mut others = Vec::new();
    for other in stack.settings.sources.values().filter(|other| other.provider.name == source.provider.name) {
        others.extend(key_is_live(stack, other).await?);
    }
    Ok(if others.is_empty() { stack.is_deployed } else { others.contains(&true) })
}

/// `None` if the source has no API key, or one that does not say.
async fn key_is_live(stack: &Stack, source: &Source) -> Result<Option<bool>> {
    let Some(adapter) = providers::adapter_named(&source.provider.name) else { return Ok(None) };
    match Connection::open(&stack.host, &stack.secrets, source, adapter).await {
        Err(Error::Refused { .. }) => Ok(None),
        connection => Ok(connection?.is_live()),
    }
}
