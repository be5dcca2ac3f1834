use axum::extract::State;
use engine::ledger::accounts::{self, Balance, StatementLine};
use engine::ledger::manual::{self, Deposited};
use jiff::Timestamp;
use platform::store::Page;
use rules::Code;
use rules::ids::EntryId;
use rules::ledger::{Account, Entry};
use rules::money::{Decimal, parse_currency};
use rules::text::check_name;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::App;
use super::answer::{Answer, RecordedAnswer, ok, recorded};
use super::caller::Caller;
use super::extract::{Body, Id, Paged, Params, Reason, money};
use super::models::{AccountBalances, CurrencyBalance};

pub async fn list(State(stack): App, caller: Caller, Paged(page): Paged) -> Answer<Page<Balance>> {
    ok(accounts::list(&stack.store, caller.scope(), &page).await?)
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
    Paged(page): Paged,
) -> Answer<Page<StatementLine>> {
    let currency = period.currency.as_deref().map(parse_currency).transpose()?;
    let mut balances = accounts::balances(&stack.store, &caller.client, &id).await?;
    balances.retain(|balance| currency.is_none_or(|currency| currency == balance.account.currency));
    match balances.as_slice() {
        [balance] => ok(accounts::statement(&stack.store, &balance.account, period.since, period.until, &page).await?),
        [] => Err(Code::NotFound.because(format!("account {id} has no balance in that currency")).into()),
        _ => Err(Code::InvalidRequest
            .because(format!("account {id} has several currencies; name one with currency"))
            .into()),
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
) -> RecordedAnswer<Deposited, 201> {
    let money = money(&deposit.amount, &deposit.currency)?;
    let call = caller.must_be_idempotent("deposit", &(&id, money))?;
    let account = Account { client: caller.client, account: id, currency: money.currency };
    recorded(manual::deposit(&stack.store, &stack.host, &account, money, &caller.actor, &call).await?)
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
) -> RecordedAnswer<Entry, 201> {
    check_name("entry", &entry)?;
    let call = caller.must_be_idempotent("correct", &(&id, &entry, &reason))?;
    recorded(manual::correct(&stack, &caller.client, &id, &entry, &reason, &caller.actor, &call).await?)
}
