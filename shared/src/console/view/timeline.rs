//! A timeline, and the legs of a ledger entry.

use maud::{Markup, html};
use serde_json::Value;

use super::layout::{card, empty};
use super::values::{badge, grouped, href_of, items, plain, sentence, time, words};

/// `found` is one match of the search.
pub fn timeline(found: &Value) -> Markup {
    let lines = items(&found["timeline"]);
    let body = html! {
        @if found["timeline_capped"] == true { p.cap { "This history is long, so only its latest part is shown." } }
        @if lines.is_empty() { (empty("Nothing has happened yet", "Reload in a moment.")) }
        ol.timeline {
            @for line in lines {
                @let kind = plain(&line["kind"]);
                @let title = if kind == "entry" { "Ledger entry".into() } else { sentence(&words(&kind)) };
                li data-kind=(kind) {
                    .head {
                        @match href_of(&line["about"]).filter(|_| line["about"]["id"] != found["id"]) {
                            Some(href) => a href=(href) { (title) },
                            None => strong { (title) },
                        }
                        (badge(&line["state"]))
                        @if let Some(by) = line["by"].as_str() { span.muted { "by " (by) } }
                        (time(&line["at"]))
                    }
                    p { (plain(&line["what"])) }
                    @if !line["legs"].is_null() { (legs(&line["legs"])) }
                }
            }
        }
    };
    card("Timeline", body)
}

pub fn legs(legs: &Value) -> Markup {
    html! {
        table.legs {
            thead { tr { th scope="col" { "Book" } th.figures scope="col" { "Debit" } th.figures scope="col" { "Credit" } } }
            tbody {
                @for leg in items(legs) {
                    tr {
                        td { (words(&plain(&leg["book"]))) }
                        @for side in ["debit", "credit"] {
                            td.figures { @if leg["side"] == side { (grouped(&plain(&leg["amount"]))) } }
                        }
                    }
                }
            }
        }
    }
}
