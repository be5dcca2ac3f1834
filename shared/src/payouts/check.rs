//! One check of a payout that is due: lease it, call the provider, record what was learnt.

use std::time::Duration;

use jiff::Timestamp;

use super::inquiry::Inquiry;
use super::observation::Observation;
use super::providers::{self, Adapter, Connection};
use super::rules::{Input, NextCall, next_call};
use super::{Payout, State, commit, limits, pause};
use crate::Stack;
use crate::error::{Code, Result};
use crate::store::Key;
use crate::text::excerpt;

const NO_ROOM_WAIT: Duration = Duration::from_secs(5);
/// Bounds how long a resumed payout waits to be sent.
const MAX_PAUSED_WAIT: Duration = Duration::from_secs(60);

pub async fn run(stack: &Stack, key: &Key) -> Result<()> {
    let missing = || Code::MissingRecord.because(format!("there is no {}; was the table restored?", excerpt(&key.pk)));
    let payout: Payout = stack.store.get_doc(key).await?.ok_or_else(missing)?;
    if payout.due_at.is_none_or(|due_at| due_at > stack.host.now()) {
        return Ok(());
    }
    let adapter = providers::of(&payout)?;
    let (connection, call) = match clear(stack, &payout, adapter).await? {
        Ok(cleared) => cleared,
        Err(deferral) => return once(stack, &payout, deferral).await.map(drop),
    };
    let send = match (&call, payout.submission.as_ref().and_then(|sent| sent.call.clone())) {
        (NextCall::Send, Some(stored)) => Some(stored),
        (NextCall::Send, None) => Some(connection.create_call(&payout, &stack.deployment)?),
        _ => None,
    };
    let lease = Input::Lease { send: send.clone().map(|call| (call, connection.is_live())) };
    let Some(leased) = once(stack, &payout, lease).await? else { return Ok(()) };

    let inquiry = Inquiry { stack, adapter, connection, payout: &leased };
    let observations = match (call, send) {
        (NextCall::Fetch(id), _) => vec![inquiry.fetch(&id).await],
        (_, Some(call)) => inquiry.send(&call).await,
        (_, None) => inquiry.search().await,
    };
    let mut payout = leased.clone();
    for observation in observations {
        let retry_after = observation.retry_after;
        payout =
            commit::apply(stack, payout, &Input::Observe(Observation { check: Some(leased.version), ..observation }))
                .await?;
        if let Some(wait) = retry_after {
            limits::hold(stack, &payout.terms.source, stack.host.now() + wait).await?;
        }
    }
    Ok(())
}

/// Applies `input` unless someone else has changed the payout since it was read.
async fn once(stack: &Stack, payout: &Payout, input: Input) -> Result<Option<Payout>> {
    let prepared = match commit::prepare(stack, payout, &input).await {
        // The time for resending ran out a moment ago. The payout is still due, and the next check searches.
        Err(error) if error.code() == Code::InvalidState => return Ok(None),
        prepared => prepared?,
    };
    if !stack.store.write(&prepared.writes).await?.is_written() {
        return Ok(None);
    }
    Ok(Some(prepared.announce(stack).await))
}

/// The call that may be made now, or the input that puts the check off.
async fn clear<'a>(
    stack: &'a Stack,
    payout: &Payout,
    adapter: &'static dyn Adapter,
) -> Result<Result<(Connection<'a>, NextCall), Input>> {
    let name = &payout.terms.source;
    let soon = commit::polling(stack, name).wait(1).min(MAX_PAUSED_WAIT);
    let defer = |wait, why: String, paused| Ok(Err(Input::Defer { wait, waiting_for: why, paused }));
    let hold = limits::hold_key(name);
    let controls = stack.store.get_many(&[pause::keys(name).as_slice(), std::slice::from_ref(&hold)].concat()).await?;
    let (holds, pauses): (Vec<_>, Vec<_>) = controls.iter().partition(|item| item.key() == hold);
    let paused = !pauses.is_empty() || pause::is_set_outside(stack, name);
    if paused && payout.state == State::Created {
        return defer(stack.host.jitter(soon), "payouts to be resumed".into(), true);
    }
    let held_until: Option<Timestamp> = holds.first().map(|item| item.doc()).transpose()?;
    if let Some(wait) = held_until.and_then(|until| Duration::try_from(until.duration_since(stack.host.now())).ok()) {
        return defer(wait + stack.host.jitter(Duration::from_secs(1)), "the provider's Retry-After".into(), false);
    }
    let connection = match Connection::for_payout(stack, payout, adapter).await {
        Ok(connection) => connection,
        Err(error) => {
            stack.host.warn(&payout.id, &error);
            return defer(
                stack.host.jitter(soon),
                format!("its source to work: {}", excerpt(&error.to_string())),
                false,
            );
        }
    };
    if !limits::take_call(stack, name).await? {
        return defer(stack.host.jitter(NO_ROOM_WAIT), "room under max_calls_per_s".into(), true);
    }
    Ok(Ok(match next_call(payout, stack.host.now(), adapter.timing()) {
        NextCall::Send if paused || !connection.is_mode_of(payout) => (connection, NextCall::Search),
        call => (connection, call),
    }))
}
