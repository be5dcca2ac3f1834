use axum::extract::State;
use engine::ledger::all_entries;
use engine::ledger::totals::{self, TrialBalance};
use engine::verification::{self, Findings};
use jiff::{SignedDuration, Timestamp};
use platform::store::Page;
use rules::ledger::Entry;
use schemars::JsonSchema;
use serde::Deserialize;

use super::App;
use super::answer::{Answer, ok};
use super::caller::Caller;
use super::extract::{Paged, Params};
use super::models::Verified;

const VERIFY_FOR: SignedDuration = SignedDuration::from_secs(3);

#[derive(Deserialize, JsonSchema)]
pub struct Period {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

pub async fn entries(
    State(stack): App,
    caller: Caller,
    Params(period): Params<Period>,
    Paged(page): Paged,
) -> Answer<Page<Entry>> {
    let entries = stack.store.list_docs::<Entry>(&all_entries().during(period.since, period.until), &page).await?;
    ok(entries.filter_map(|entry| caller.scope().covers(&entry.account.client).then_some(entry)))
}

#[derive(Deserialize, JsonSchema)]
pub struct AsOf {
    as_of: Option<Timestamp>,
}

pub async fn trial_balance(State(stack): App, Params(AsOf { as_of }): Params<AsOf>) -> Answer<TrialBalance> {
    ok(totals::trial_balance(&stack, as_of).await?)
}

pub async fn verify(State(stack): App, Paged(page): Paged) -> Answer<Verified> {
    let mut findings = Findings::default();
    let next = verification::run(&stack, page.position()?.unwrap_or_default(), VERIFY_FOR, &mut findings).await?;
    ok(Verified { findings, next_cursor: next.map(|next| Page::cursor(&next)) })
}
