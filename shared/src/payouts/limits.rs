//! Limits that hold across every worker: calls a second, a provider's `Retry-After`, and caps on amounts.

use std::time::Duration;

use jiff::Timestamp;

use super::providers;
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::money::Money;
use crate::platform::blobs::DAY;
use crate::settings::PayoutSettings;
use crate::store::{Condition, Item, Key, Write};
use crate::text::sortable;

/// How many further seconds a call may wait for room before it is put off.
const MAX_WAITS: u32 = 3;

pub fn calls_per_s(stack: &Stack, source: &str) -> usize {
    let source = stack.settings.sources.get(source);
    let set = source.and_then(|source| source.payouts.as_ref()?.max_calls_per_s).map(|limit| limit.0 as usize);
    set.or(source.and_then(|source| Some(providers::named(&source.provider.name)?.calls_per_s()))).unwrap_or(5)
}

/// Takes one call's room in the current second. False if there was none for a few seconds.
pub async fn take_call(stack: &Stack, source: &str) -> Result<bool> {
    for _ in 0..=MAX_WAITS {
        if stack.store.take_turn(source, calls_per_s(stack, source), Duration::from_secs(1)).await? {
            return Ok(true);
        }
        tokio::time::sleep(Duration::from_millis(
            1000 - u64::from(stack.host.now().subsec_millisecond().unsigned_abs()),
        ))
        .await;
    }
    Ok(false)
}

pub(super) fn hold_key(source: &str) -> Key {
    Key::new(format!("rate#{source}"), "hold")
}

/// Stops all of a source's calls until the provider wants them again.
pub(super) async fn hold(stack: &Stack, source: &str, until: Timestamp) -> Result<()> {
    let item = Item::new(&hold_key(source), &until).with_number("until", until.as_millisecond());
    stack
        .store
        .write(&[Write::Put(item, Condition::AbsentOrAtMost("until", until.as_millisecond().into()))])
        .await
        .map(drop)
}

/// The write that counts a new payout against its UTC day's cap, with the refusal for when it does not fit.
pub(super) fn count_against_caps(
    source: &str,
    settings: &PayoutSettings,
    money: Money,
    now: Timestamp,
) -> Result<Option<(Write, Error)>> {
    let over =
        |what: &str, cap: Money| Code::CapExceeded.because(format!("{money} would pass {source}'s {what} of {cap}"));
    for (what, caps) in [("max_per_payout", &settings.max_per_payout), ("max_per_day", &settings.max_per_day)] {
        if let Some(cap) = caps.of(money.currency).filter(|cap| money.amount > cap.amount) {
            return Err(over(what, cap));
        }
    }
    Ok(settings.max_per_day.of(money.currency).map(|cap| {
        let key = Key::new(format!("cap#{source}#{}", money.currency.code()), &sortable(now)[..10]);
        let room = Condition::AbsentOrAtMost("total", cap.amount - money.amount);
        (
            Write::Add(Item::new(&key, &()).expiring(Some(now + DAY * 7)), vec![("total", money.amount)], room),
            over("max_per_day", cap),
        )
    }))
}
