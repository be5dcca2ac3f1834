use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::extract::{Id, Reason, Why, money};
use super::{Answer, App, Body, Caller, Params, RawAnswer, ok, raw};
use crate::Stack;
use crate::error::{Code, Result};
use crate::idempotency::Recorded;
use crate::money::Decimal;
use crate::payouts::create::{self, Adoption};
use crate::payouts::operator::{self, Acted, Action, Request};
use crate::payouts::pause::{self, Pause};
use crate::payouts::query::{self, Filter};
use crate::payouts::recover::{self, Recover, Recovered};
use crate::payouts::view::{Detail, View};
use crate::payouts::{Beneficiary, Resolution, Terms, Verdict};
use crate::store::{Page, PageRequest};
use crate::text::check_text;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPayout {
    reference: String,
    account: String,
    source: String,
    /// In major units, as a string or a number.
    #[schemars(with = "Decimal")]
    amount: Box<RawValue>,
    currency: String,
    beneficiary: Beneficiary,
    rail: Option<String>,
    /// Needed to adopt, and refused otherwise.
    provider_payout_id: Option<String>,
    /// Needed to adopt, and refused otherwise.
    reason: Option<Reason>,
}

impl NewPayout {
    fn split(self) -> Result<(Terms, Option<String>, Option<Reason>)> {
        let Self { reference, account, source, amount, currency, beneficiary, rail, provider_payout_id, reason } = self;
        Ok((
            Terms { reference, account, source, money: money(&amount, &currency)?, beneficiary, rail },
            provider_payout_id,
            reason,
        ))
    }
}

pub async fn create(State(stack): App, caller: Caller, Body(new): Body<NewPayout>) -> Answer<Recorded<View>, 202> {
    let (terms, None, None) = new.split()? else {
        return Err(Code::InvalidRequest.because("provider_payout_id and reason belong to POST /v1/payouts/adopt"));
    };
    let call = caller.must_be_idempotent("payout", &terms)?;
    ok(create::create(&stack, &caller.client, &caller.actor, terms, None, &call).await?)
}

pub async fn adopt(State(stack): App, caller: Caller, Body(new): Body<NewPayout>) -> Answer<Recorded<View>, 202> {
    let (terms, Some(provider_payout_id), Some(Reason(reason))) = new.split()? else {
        return Err(Code::InvalidRequest.because("adopting needs provider_payout_id and reason"));
    };
    let call = caller.must_be_idempotent("adopt", &(&terms, &provider_payout_id))?;
    let adoption = Some(Adoption { provider_payout_id, reason });
    ok(create::create(&stack, &caller.client, &caller.actor, terms, adoption, &call).await?)
}

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    page: PageRequest,
) -> Answer<Page<View>> {
    ok(query::list(&stack, caller.scope(), &caller.client, &filter, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer<Detail> {
    ok(query::detail(&stack, &query::get(&stack, caller.scope(), &id).await?).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Version {
    version: u64,
}

pub async fn payload(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Params(Version { version }): Params<Version>,
) -> RawAnswer {
    raw(query::payload(&stack, &query::get(&stack, caller.scope(), &id).await?, version).await?)
}

async fn act(stack: &Stack, caller: &Caller, id: &str, action: Action) -> Answer<Recorded<Acted>> {
    let call = caller.idempotent(action.name(), &(id, &action))?;
    ok(operator::act(stack, Request { client: caller.scope(), id, actor: &caller.actor, action, call }).await?)
}

pub async fn cancel(State(stack): App, caller: Caller, Id(id): Id, Body(why): Body<Why>) -> Answer<Recorded<Acted>> {
    act(&stack, &caller, &id, Action::Cancel { reason: why.reason.0 }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    outcome: Verdict,
    reason: Reason,
    evidence: String,
    #[serde(default)]
    dry_run: bool,
}

pub async fn resolve(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Body(resolve): Body<Resolve>,
) -> Answer<Recorded<Acted>> {
    let Resolve { outcome, reason: Reason(reason), evidence, dry_run } = resolve;
    check_text("evidence", &evidence, 2000)?;
    let resolution = Resolution { outcome, reason, evidence, by: caller.actor.clone() };
    act(&stack, &caller, &id, Action::Resolve { resolution, dry_run }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    reason: Reason,
    outcome: Option<Verdict>,
}

pub async fn approve(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Body(approve): Body<Approve>,
) -> Answer<Recorded<Acted>> {
    act(&stack, &caller, &id, Action::Approve { reason: approve.reason.0, outcome: approve.outcome }).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SetPause {
    source: Option<String>,
    reason: Reason,
}

/// Answers with the pauses that are then in force.
pub async fn set_pause<const PAUSED: bool>(
    State(stack): App,
    caller: Caller,
    Body(change): Body<SetPause>,
) -> Answer<Page<Pause>> {
    change.source.iter().try_for_each(|name| stack.settings.source(name).map(drop))?;
    pause::set(&stack, change.source, PAUSED, change.reason.0, &caller.actor).await?;
    pauses(State(stack)).await
}

pub async fn pauses(State(stack): App) -> Answer<Page<Pause>> {
    ok(Page { data: pause::list(&stack).await?, next_cursor: None })
}

pub async fn recover(State(stack): App, caller: Caller, Body(request): Body<Recover>) -> Answer<Recovered> {
    ok(recover::recover(&stack, &caller.actor, &request).await?)
}
