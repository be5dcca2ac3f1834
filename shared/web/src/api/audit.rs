use axum::extract::State;
use engine::audit::{self, Filter, Record};
use platform::store::Page;

use super::App;
use super::answer::{Answer, ok};
use super::caller::Caller;
use super::extract::{Paged, Params};

pub async fn list(
    State(stack): App,
    caller: Caller,
    Params(filter): Params<Filter>,
    Paged(page): Paged,
) -> Answer<Page<Record>> {
    ok(audit::list(&stack.store, caller.scope(), &filter, &page).await?)
}
