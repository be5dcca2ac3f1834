//! Keeps test-mode events from a live source's consumers. Stripe sends a live Connect endpoint the test-mode events of
//! its connected accounts too, and whoever owns such an account can make any number of them.

use platform::store::{Item, Key};
use providers::layout::StatedMode;
use rules::events::test_mode::Liveness;
use rules::{Error, Result};

use crate::connection::Connection;
use crate::settings::Source;
use crate::stack::Stack;

/// Whether an event that states `mode` is to be stored and no more. A live one leaves a mark on a source with no key.
pub async fn is_ignored(stack: &Stack, source: &Source, mode: Option<StatedMode>) -> Result<bool> {
    match mode {
        Some(StatedMode::Live) if source.api().0.is_none() => {
            let marking = async { stack.store.put(Item::new(&live_key(source), &())).await.map(|()| true) };
            stack.is_marked_live.or_learn(&source.name, marking).await.map(|_| false)
        }
        None | Some(StatedMode::Live) => Ok(false),
        _ if source.sandbox => Ok(false),
        Some(StatedMode::OwnTest) => {
            let own_key = key_is_live(stack, source).await?;
            Ok(Liveness { own_key, ..Liveness::default() }.ignores_own_tests())
        }
        Some(StatedMode::ConnectedTest) => Ok(liveness(stack, source).await?.ignores_connected_tests()),
    }
}

fn live_key(source: &Source) -> Key {
    Key::new(format!("source#{}", source.name), "live")
}

/// Reads no further than the best evidence that there is.
async fn liveness(stack: &Stack, source: &Source) -> Result<Liveness> {
    let own_key = key_is_live(stack, source).await?;
    let mut known = Liveness { own_key, is_deployed: stack.is_deployed, ..Liveness::default() };
    if own_key.is_none() {
        known.has_had_a_live_event = stack.store.get(&live_key(source)).await?.is_some();
    }
    if own_key.is_none() && !known.has_had_a_live_event {
        for other in stack.settings.sources.values().filter(|other| other.provider.name == source.provider.name) {
            known.other_keys.extend(key_is_live(stack, other).await?);
        }
    }
    Ok(known)
}

/// `None` if the source has no API key, or one that does not say.
async fn key_is_live(stack: &Stack, source: &Source) -> Result<Option<bool>> {
    let Some(adapter) = providers::adapter_named(&source.provider.name) else { return Ok(None) };
    match Connection::open(&stack.host, &stack.secrets, source, adapter).await {
        Err(Error::Refused { .. }) => Ok(None),
        connection => Ok(connection?.is_live()),
    }
}
