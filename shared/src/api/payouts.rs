use axum::extract::State;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::extract::{Id, Reason, Why, money};
use super::{Answer, App, Body, Caller, Operator, Params, RawAnswer, ok, raw};
use crate::Stack;
use crate::error::{Code, Result};
use crate::idempotency::{Idempotent, Recorded};
use crate::ids::PayoutId;
use crate::money::{Decimal, parse_json_decimal};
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
    open(&stack, &caller, terms, None, &call).await
}

async fn open(
    stack: &Stack,
    caller: &Caller,
    terms: Terms,
    adoption: Option<Adoption>,
    call: &Idempotent,
) -> Answer<Recorded<View>, 202> {
    let Caller { client, actor, role, .. } = caller;
    ok(create::create(stack, create::Request { client, actor, role: *role, terms, adoption, call }).await?)
}

pub async fn adopt(State(stack): App, caller: Caller, Body(new): Body<NewPayout>) -> Answer<Recorded<View>, 202> {
    let (terms, Some(provider_payout_id), Some(Reason(reason))) = new.split()? else {
        return Err(Code::InvalidRequest.because("adopting needs provider_payout_id and reason"));
    };
    let call = caller.must_be_idempotent("adopt", &(&terms, &provider_payout_id))?;
    open(&stack, &caller, terms, Some(Adoption { provider_payout_id, reason }), &call).await
}

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    page: PageRequest,
) -> Answer<Page<View>> {
    ok(query::list(&stack, caller.scope(), &caller.client, &filter, &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<PayoutId>) -> Answer<Detail> {
    ok(query::detail(&stack, &query::get(&stack, caller.scope(), &id).await?).await?)
}

#[derive(Deserialize, JsonSchema)]
pub struct Version {
    version: u64,
}

pub async fn payload(
    State(stack): App,
    caller: Caller,
    Id(id): Id<PayoutId>,
    Params(Version { version }): Params<Version>,
) -> RawAnswer {
    raw(query::payload(&stack, &query::get(&stack, caller.scope(), &id).await?, version).await?)
}

async fn act(
    stack: &Stack,
    caller: &Caller,
    id: &PayoutId,
    action: Action,
    version: Option<u64>,
) -> Answer<Recorded<Acted>> {
    let call = match version {
        Some(version) => caller.idempotent(action.name(), &(id, &action, version))?,
        None => caller.idempotent(action.name(), &(id, &action))?,
    };
    let request = Request { scope: caller.scope(), id, actor: &caller.actor, role: caller.role, action, version, call };
    ok(operator::act(stack, request).await?)
}

pub async fn cancel(
    State(stack): App,
    caller: Caller,
    Id(id): Id<PayoutId>,
    Body(why): Body<Why>,
) -> Answer<Recorded<Acted>> {
    act(&stack, &caller, &id, Action::Cancel { reason: why.reason.0 }, None).await
}

pub async fn review(
    State(stack): App,
    caller: Caller,
    Id(id): Id<PayoutId>,
    Body(why): Body<Why>,
) -> Answer<Recorded<Acted>> {
    act(&stack, &caller, &id, Action::Review { reason: why.reason.0 }, None).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resolve {
    outcome: Verdict,
    reason: Reason,
    evidence: String,
    /// With `succeeded`: the fee that the payout really had, in place of any other.
    #[schemars(with = "Option<Decimal>")]
    fee: Option<Box<RawValue>>,
    /// The payout's `version` when you looked at it. If it has changed since, the call is refused.
    version: Option<u64>,
    #[serde(default)]
    dry_run: bool,
}

pub async fn resolve(
    State(stack): App,
    caller: Caller,
    Id(id): Id<PayoutId>,
    Body(resolve): Body<Resolve>,
) -> Answer<Recorded<Acted>> {
    let Resolve { outcome, reason: Reason(reason), evidence, fee, version, dry_run } = resolve;
    check_text("evidence", &evidence, 2000)?;
    let fee = fee.as_deref().map(parse_json_decimal).transpose()?;
    let resolution = Resolution { outcome, reason, evidence, fee, by: caller.actor.clone() };
    act(&stack, &caller, &id, Action::Resolve { resolution, dry_run }, version).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Approve {
    reason: Reason,
    outcome: Option<Verdict>,
    /// The payout's `version` when you looked at it. If it or its proposal has changed since, the call is refused.
    version: Option<u64>,
    #[serde(default)]
    dry_run: bool,
}

pub async fn approve(
    State(stack): App,
    caller: Caller,
    Id(id): Id<PayoutId>,
    Body(approve): Body<Approve>,
) -> Answer<Recorded<Acted>> {
    let Approve { reason: Reason(reason), outcome, version, dry_run } = approve;
    act(&stack, &caller, &id, Action::Approve { reason, outcome, dry_run }, version).await
}

fn stored_name<'a>(stack: &'a Stack, source: &Option<String>) -> Result<Option<&'a str>> {
    source.as_ref().map(|name| Ok(stack.settings.source(name)?.name.as_str())).transpose()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewPause {
    source: Option<String>,
    reason: Reason,
}

/// Answers with the pauses that are then in force.
pub async fn pause(State(stack): App, caller: Operator, Body(new): Body<NewPause>) -> Answer<Page<Pause>> {
    pause::pause(&stack, stored_name(&stack, &new.source)?, &new.reason.0, &caller.actor).await?;
    pauses(State(stack), PageRequest::full(None)).await
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Resume {
    source: Option<String>,
    #[expect(dead_code, reason = "the audit trail reads it from the body")]
    reason: Reason,
    /// The `version` of the pause to lift. Without it, the only pause is lifted, or else your own.
    version: Option<u64>,
}

/// Answers with the pauses that are still in force.
pub async fn resume(State(stack): App, caller: Operator, Body(resume): Body<Resume>) -> Answer<Page<Pause>> {
    pause::resume(&stack, stored_name(&stack, &resume.source)?, resume.version, &caller.actor).await?;
    pauses(State(stack), PageRequest::full(None)).await
}

pub async fn pauses(State(stack): App, page: PageRequest) -> Answer<Page<Pause>> {
    ok(page.cut(pause::list(&stack).await?)?)
}

pub async fn recover(State(stack): App, caller: Operator, Body(request): Body<Recover>) -> Answer<Recovered> {
    ok(recover::recover(&stack, &caller.actor, &request).await?)
}
