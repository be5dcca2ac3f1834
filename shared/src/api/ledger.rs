use axum::extract::State;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::json;

use super::{Answer, App, Caller, Params, ok};
use crate::ledger::verify::{self, Findings};
use crate::ledger::{Entry, all_entries, totals};
use crate::store::{Page, PageRequest};

const VERIFY_FOR: SignedDuration = SignedDuration::from_secs(3);

#[derive(Deserialize)]
pub struct Period {
    since: Option<Timestamp>,
    until: Option<Timestamp>,
}

pub async fn entries(State(stack): App, caller: Caller, Params(period): Params<Period>, page: PageRequest) -> Answer {
    let entries = stack.store.list_docs::<Entry>(&all_entries().during(period.since, period.until), &page).await?;
    ok(entries.filter_map(|entry| caller.scope().is_none_or(|client| client == entry.account.client).then_some(entry)))
}

#[derive(Deserialize)]
pub struct AsOf {
    as_of: Option<Timestamp>,
}

pub async fn trial_balance(State(stack): App, Params(AsOf { as_of }): Params<AsOf>) -> Answer {
    ok(totals::trial_balance(&stack, as_of).await?)
}

pub async fn verify(State(stack): App, page: PageRequest) -> Answer {
    let mut findings = Findings::default();
    let next = verify::run(&stack, page.position()?.unwrap_or_default(), VERIFY_FOR, &mut findings).await?;
    let mut result = json!(findings);
    result["next_cursor"] = json!(next.map(|next| Page::cursor(&next)));
    ok(result)
}
