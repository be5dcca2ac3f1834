use axum::response::{IntoResponse, Redirect, Response};
use maud::html;
use serde_json::Value;

use crate::Result;
use crate::console::view::layout::{Page, empty};
use crate::console::view::table::{column, paged};
use crate::console::view::values::{code, href_of, items, phrase, plain};
use crate::console::visit::Visit;

/// Goes straight to the match, if there is only one.
pub async fn page(visit: &Visit) -> Result<Response> {
    let matches = match visit.query.optional("q") {
        Some(query) => visit.get("/v1/find", &[("q", query)]).await?,
        None => Value::Null,
    };
    if let [only] = items(&matches["data"])
        && let Some(href) = href_of(only)
    {
        return Ok(Redirect::to(&href).into_response());
    }
    let columns = [
        column("Kind", |found| html! { (phrase(&found["kind"])) }),
        column("Match", |found| html! { a href=[href_of(found)] { (plain(&found["summary"])) } }),
        column("Id", |found| code(&found["id"])),
    ];
    let help = "Give a whole id: a payout's, its reference or its provider's id; an event's id, source_hash or trace id; \
        or the id of a job, delivery, endpoint, dead letter or break. A rejected request is only in the logs.";
    let body = html! {
        (paged(visit, &matches, &columns, empty("Nothing has that id", help)))
        @if matches["capped"] == true { p.cap { "There are more matches than these." } }
    };
    Ok(visit.show(Page::new("", "Search", html! { code { (visit.query.get("q")) } }, body)))
}
