use axum::extract::State;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::extract::{Id, Reason, money};
use super::{Answer, App, Body, Caller, Params, ok};
use crate::error::Code;
use crate::idempotency::Recorded;
use crate::ids::EntryId;
use crate::ledger::accounts::{self, Balance, StatementLine, Sums};
use crate::ledger::manual::{self, Deposited};
use crate::ledger::{Account, Entry};
use crate::money::{Decimal, parse_currency};
use crate::store::{Page, PageRequest};
use crate::text::check_name;

pub async fn list(State(stack): App, caller: Caller, page: PageRequest) -> Answer<Page<Balance>> {
    ok(accounts::list(&stack.store, caller.scope(), &page).await?)
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct AccountBalances {
    pub id: String,
    pub client: String,
    pub balances: Vec<CurrencyBalance>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct CurrencyBalance {
    pub currency: String,
    #[serde(flatten)]
    pub sums: Sums,
}

pub async fn show(State(stack): App, caller: Caller, Id(id): Id<String>) -> Answer<AccountBalances> {
    let balances = accounts::balances(&stack.store, &caller.client, &id)
        .await?
        .into_iter()
        .map(|Balance { account, sums }| CurrencyBalance { currency: account.currency.code().into(), sums });
    ok(AccountBalances { id, client: caller.client, balances: balances.collect() })
}

#[derive(Deserialize, JsonSchema)]
pub struct Period {
    currency: Option<String>,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

pub async fn statement(
    State(stack): App,
    caller: Caller,
    Id(id): Id<String>,
    Params(period): Params<Period>,
    page: PageRequest,
) -> Answer<Page<StatementLine>> {
    let currency = period.currency.as_deref().map(parse_currency).transpose()?;
    let mut balances = accounts::balances(&stack.store, &caller.client, &id).await?;
    balances.retain(|balance| currency.is_none_or(|currency| currency == balance.account.currency));
    match balances.as_slice() {
        [balance] => ok(accounts::statement(&stack.store, &balance.account, period.since, period.until, &page).await?),
        [] => Err(Code::NotFound.because(format!("account {id} has no balance in that currency"))),
        _ => Err(Code::InvalidRequest.because(format!("account {id} has several currencies; name one with currency"))),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Deposit {
    /// In major units, as a string or a number.
    #[schemars(with = "Decimal")]
    amount: Box<RawValue>,
    currency: String,
}

pub async fn deposit(
    State(stack): App,
    caller: Caller,
    Id(id): Id<String>,
    Body(deposit): Body<Deposit>,
) -> Answer<Recorded<Deposited>, 201> {
    let money = money(&deposit.amount, &deposit.currency)?;
    let call = caller.must_be_idempotent("deposit", &(&id, money))?;
    let account = Account { client: caller.client, account: id, currency: money.currency };
    ok(manual::deposit(&stack, &account, money, &caller.actor, &call).await?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Correction {
    entry: EntryId,
    reason: Reason,
}

pub async fn correct(
    State(stack): App,
    caller: Caller,
    Id(id): Id<String>,
    Body(Correction { entry, reason: Reason(reason) }): Body<Correction>,
) -> Answer<Recorded<Entry>, 201> {
    check_name("entry", &entry)?;
    let call = caller.must_be_idempotent("correct", &(&id, &entry, &reason))?;
    ok(manual::correct(&stack, &caller.client, &id, &entry, &reason, &caller.actor, &call).await?)
}
