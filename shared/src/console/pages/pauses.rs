use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::forms::{form, hidden, line};
use crate::console::view::layout::{Page, card, empty, facts};
use crate::console::view::values::{items, plain, text, time};
use crate::console::visit::Visit;
use crate::keys::Access;

pub fn subject(pause: &Value) -> &str {
    pause["source"].as_str().unwrap_or("every source")
}

pub async fn page(visit: &Visit) -> Result<Page> {
    let (pauses, sources) = tokio::try_join!(visit.get("/v1/payouts/pauses", &[]), visit.get("/v1/sources", &[]))?;
    let pausing = html! {
        label {
            span { "Source" }
            select name="source" {
                option value="" { "Every source" }
                @for source in items(&sources["data"]).iter().filter(|source| source["payouts"] == true) {
                    option { (text(&source["name"])) }
                }
            }
        }
        (line("reason", "Reason", "What is wrong"))
        button.primary { "Pause payouts" }
    };
    let body = html! {
        .split {
            div {
                @for pause in items(&pauses["data"]) { (in_force(visit, pause)) }
                @if items(&pauses["data"]).is_empty() { .card { (empty("Nothing is paused", "Payouts are being sent.")) } }
            }
            @if visit.may(Access::Operate) { (card("Pause", form(visit, "pause", "", pausing))) }
        }
    };
    Ok(Page::of("Pauses", "A pause stops payouts being sent. They are still accepted, and polling goes on.", body))
}

fn in_force(visit: &Visit, pause: &Value) -> Markup {
    let resuming = html! {
        (hidden("source", &plain(&pause["source"])))
        (hidden("version", &plain(&pause["version"])))
        (line("reason", "Reason for resuming", "What was fixed"))
        button { "Resume" }
    };
    let body = html! {
        (facts([("Reason", text(&pause["reason"])), ("By", text(&pause["by"]["name"])), ("Since", time(&pause["at"]))]))
        // One that no key set is in the settings, and is lifted there.
        @if visit.may(Access::Operate) && !pause["by"].is_null() { (form(visit, "resume", "", resuming)) }
    };
    card(&format!("Paused: {}", subject(pause)), body)
}
