//! One check of a payout that is due: lease it, call the provider, record what was learnt.

use std::time::Duration;

use bytes::Bytes;
use platform::host::Host;
use platform::http::retry_after;
use platform::store::{Key, Store};
use providers::adapter::{AccountCheck, Adapter};
use rules::payouts::Payout;
use rules::payouts::call::Call;
use rules::payouts::gate::{Gate, Wait};
use rules::payouts::observation::{Channel, Finding, Observation};
use rules::payouts::transition::{Input, NextCall};
use rules::text::excerpt;
use rules::{Code, Result};

use super::inquiry::Inquiry;
use super::{commit, limits, pause};
use crate::connection::Connection;
use crate::settings::Settings;
use crate::stack::Stack;

const NO_ROOM_WAIT: Duration = Duration::from_secs(5);
/// Bounds how long a resumed payout waits to be sent.
const MAX_PAUSED_WAIT: Duration = Duration::from_secs(60);
const MAX_ACCOUNT_WAIT: Duration = Duration::from_secs(900);

/// What a check does.
enum Plan<'a> {
    Call(Connection<'a>, NextCall),
    /// It takes no lease: the input puts the payout off, or ends it.
    Apply(Box<Input>),
}

impl Plan<'_> {
    fn wait(wait: Duration, waiting_for: String) -> Self {
        Self::Apply(Input::Defer { wait, waiting_for, paused: false }.into())
    }

    /// A wait of our own making, which does not count as the provider's silence.
    fn excused_wait(wait: Duration, waiting_for: &str) -> Self {
        Self::Apply(Input::Defer { wait, waiting_for: waiting_for.into(), paused: true }.into())
    }

    fn without_sending(self) -> Self {
        match self {
            Self::Call(connection, NextCall::Send) => Self::Call(connection, NextCall::Search),
            plan => plan,
        }
    }
}

pub async fn run(stack: &Stack, key: &Key) -> Result<()> {
    let missing = || Code::MissingRecord.because(format!("there is no {}; was the table restored?", excerpt(&key.pk)));
    let payout: Payout = stack.store.get_doc(key).await?.ok_or_else(missing)?;
    if payout.due_at.is_none_or(|due_at| due_at > stack.host.now()) {
        return Ok(());
    }
    let adapter = providers::adapter_of(&payout)?;
    let (connection, call) = match plan(stack, &payout, adapter).await? {
        Plan::Call(connection, call) => (connection, call),
        Plan::Apply(input) => return apply_if_unchanged(stack, &payout, *input).await.map(drop),
    };
    let send = match (&call, payout.submission.as_ref().and_then(|sent| sent.call.clone())) {
        (NextCall::Send, Some(stored)) => Some(stored),
        (NextCall::Send, None) => Some(connection.create_call(&payout, &stack.deployment)?),
        _ => None,
    };
    let lease = Input::Lease { send: send.clone().map(|call| (call, connection.is_live())) };
    let Some(leased) = apply_if_unchanged(stack, &payout, lease).await? else { return Ok(()) };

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
            limits::hold(&stack.store, &payout.terms.source, stack.host.now() + wait).await?;
        }
    }
    Ok(())
}

/// Applies `input` unless someone else has changed the payout since it was read.
async fn apply_if_unchanged(stack: &Stack, payout: &Payout, input: Input) -> Result<Option<Payout>> {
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

/// Nothing is sent from an account other than our own until the provider has just said that it may be.
async fn plan<'a>(stack: &'a Stack, payout: &Payout, adapter: &'static dyn Adapter) -> Result<Plan<'a>> {
    let first = next_permitted_call(stack, payout, adapter).await?;
    let (Plan::Call(connection, NextCall::Send), Some(question)) = (&first, adapter.account_call(payout)) else {
        return Ok(first);
    };
    let is_in_doubt = payout.submission.as_ref().is_some_and(|sent| sent.unanswered > 0);
    match check_account(&stack.store, &stack.host, payout, adapter, connection, &question).await? {
        // The question used up that call's room, and a pause may have begun meanwhile.
        AccountCheck::Payable => next_permitted_call(stack, payout, adapter).await,
        // An earlier attempt may have paid, so the funds stay reserved and it is looked for.
        AccountCheck::Barred(why) | AccountCheck::Unanswered(why) if is_in_doubt => {
            stack.host.warn(&payout.id, &Code::ProviderError.because(format!("it is not sent again: {why}")));
            Ok(next_permitted_call(stack, payout, adapter).await?.without_sending())
        }
        AccountCheck::Barred(detail) => {
            let rejection = Observation::new(Channel::Submit, Finding::Rejected { detail }, Bytes::new());
            Ok(Plan::Apply(Input::Observe(rejection).into()))
        }
        AccountCheck::Unanswered(why) => {
            // Each try is a call, so they thin out as the wait goes on.
            let waited = Duration::try_from(stack.host.now().duration_since(payout.excused_until)).unwrap_or_default();
            let wait = (waited / 4).max(soon(&stack.settings, payout)).min(MAX_ACCOUNT_WAIT);
            Ok(Plan::wait(stack.host.jitter(wait), format!("the provider to show the account's schedule: {why}")))
        }
    }
}

async fn check_account(
    store: &Store,
    host: &Host,
    payout: &Payout,
    adapter: &dyn Adapter,
    connection: &Connection<'_>,
    question: &Call,
) -> Result<AccountCheck> {
    let reply = match connection.send(question).await {
        Ok(reply) => reply,
        Err(error) => return Ok(AccountCheck::Unanswered(excerpt(&error.to_string()))),
    };
    if let Some(wait) = retry_after(&reply, host.now()) {
        limits::hold(store, &payout.terms.source, host.now() + wait).await?;
    }
    Ok(adapter.read_account(&reply))
}

fn soon(settings: &Settings, payout: &Payout) -> Duration {
    commit::polling(settings, &payout.terms.source).wait(1).min(MAX_PAUSED_WAIT)
}

/// What pauses and limits allow now. For a call, it takes room under the rate limit.
async fn next_permitted_call<'a>(stack: &'a Stack, payout: &Payout, adapter: &'static dyn Adapter) -> Result<Plan<'a>> {
    let name = &payout.terms.source;
    let hold = limits::hold_key(name);
    let controls = stack.store.get_many(&[pause::keys(name).as_slice(), std::slice::from_ref(&hold)].concat()).await?;
    let (holds, pauses): (Vec<_>, Vec<_>) = controls.iter().partition(|item| item.key() == hold);
    let gate = Gate {
        is_paused: !pauses.is_empty() || pause::is_set_outside(stack, name),
        held_until: holds.first().map(|item| item.doc()).transpose()?,
    };
    match gate.wait(payout, stack.host.now()) {
        Some(Wait::ForResume) => {
            return Ok(Plan::excused_wait(stack.host.jitter(soon(&stack.settings, payout)), "payouts to be resumed"));
        }
        Some(Wait::ForProvider(wait)) => {
            let wait = wait + stack.host.jitter(Duration::from_secs(1));
            return Ok(Plan::wait(wait, "the provider's Retry-After".into()));
        }
        None => {}
    }
    let connection = match Connection::for_payout(stack, payout, adapter).await {
        Ok(connection) => connection,
        Err(error) => {
            stack.host.warn(&payout.id, &error);
            let waiting_for = format!("its source to work: {}", excerpt(&error.to_string()));
            return Ok(Plan::wait(stack.host.jitter(soon(&stack.settings, payout)), waiting_for));
        }
    };
    if !limits::take_call(stack, name).await? {
        return Ok(Plan::excused_wait(stack.host.jitter(NO_ROOM_WAIT), "room under max_calls_per_s"));
    }
    let call = gate.call(payout, connection.is_live(), stack.host.now(), adapter.timing());
    Ok(Plan::Call(connection, call))
}
