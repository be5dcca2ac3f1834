use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Answer, App, Caller, Params, ok};
use crate::ledger::totals::{self, TrialBalance};
use crate::ledger::verify::{self, Findings};
use crate::ledger::{Entry, all_entries};
use crate::store::{Page, PageRequest};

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
    page: PageRequest,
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

#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Verified {
    #[serde(flatten)]
    pub findings: Findings,
    pub next_cursor: Option<String>,
}

pub async fn verify(State(stack): App, page: PageRequest) -> Answer<Verified> {
    let mut findings = Findings::default();
    let next = verify::run(&stack, page.position()?.unwrap_or_default(), VERIFY_FOR, &mut findings).await?;
    ok(Verified { findings, next_cursor: next.map(|next| Page::cursor(&next)) })
}
