use axum::extract::State;
use http::StatusCode;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;
use serde_json::value::RawValue;

use super::extract::{Id, Reason, money};
use super::{Answer, App, Body, Caller, Params, answer, ok};
use crate::error::Code;
use crate::ledger::{Account, accounts, manual};
use crate::money::parse_currency;
use crate::store::PageRequest;
use crate::text::check_name;

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer {
    ok(accounts::list(&stack.store, caller.scope(), &page).await?)
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id) -> Answer {
    let balances = accounts::balances(&stack.store, &caller.client, &id).await?.into_iter().map(|balance| {
        let mut shown = json!(balance.sums);
        shown["currency"] = json!(balance.account.currency);
        shown
    });
    ok(json!({"id": id, "client": caller.client, "balances": balances.collect::<Vec<_>>()}))
}

#[derive(Deserialize)]
pub struct Period {
    currency: Option<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

pub async fn statement(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Params(period): Params<Period>,
    page: PageRequest,
) -> Answer {
    let currency = period.currency.as_deref().map(parse_currency).transpose()?;
    let mut balances = accounts::balances(&stack.store, &caller.client, &id).await?;
    balances.retain(|balance| currency.is_none_or(|currency| currency == balance.account.currency));
    match balances.as_slice() {
        [balance] => ok(accounts::statement(&stack.store, &balance.account, period.since, period.until, &page).await?),
        [] => Err(Code::NotFound.because(format!("account {id} has no balance in that currency"))),
        _ => Err(Code::InvalidRequest.because(format!("account {id} has several currencies; name one with currency"))),
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Deposit {
    amount: Box<RawValue>,
    currency: String,
}

pub async fn deposit(State(stack): App, caller: Caller, Id(id): Id, Body(deposit): Body<Deposit>) -> Answer {
    let money = money(&deposit.amount, &deposit.currency)?;
    let call = caller.must_be_idempotent("deposit", &(&id, money))?;
    let account = Account { client: caller.client, account: id, currency: money.currency };
    answer(StatusCode::CREATED, manual::deposit(&stack, &account, money, &caller.actor, &call).await?)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    entry: String,
    reason: Reason,
}

pub async fn correct(
    State(stack): App,
    caller: Caller,
    Id(id): Id,
    Body(Correction { entry, reason: Reason(reason) }): Body<Correction>,
) -> Answer {
    check_name("entry", &entry)?;
    let call = caller.must_be_idempotent("correct", &(&id, &entry, &reason))?;
    answer(
        StatusCode::CREATED,
        manual::correct(&stack, &caller.client, &id, &entry, &reason, &caller.actor, &call).await?,
    )
}
