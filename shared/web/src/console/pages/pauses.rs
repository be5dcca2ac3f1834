use maud::{Markup, html};
use rules::Result;
use rules::access::Access;
use rules::payouts::pause::Pause;

use crate::api::models::Sources;
use crate::console::view::forms::{form, hidden, line};
use crate::console::view::layout::{Page, card, empty, facts};
use crate::console::view::values::{optional, text, time};
use crate::console::visit::{List, Visit};

pub fn subject(pause: &Pause) -> &str {
    pause.source.as_deref().unwrap_or("every source")
}

pub async fn page(visit: &Visit) -> Result<Page> {
    let (pauses, sources) = tokio::try_join!(
        visit.get::<List<Pause>>("/v1/payouts/pauses", &[]),
        visit.get::<Sources>("/v1/sources", &[])
    )?;
    let pausing = html! {
        label {
            span { "Source" }
            select name="source" {
                option value="" { "Every source" }
                @for source in sources.page.data.iter().filter(|source| source.payouts) {
                    option { (source.name) }
                }
            }
        }
        (line("reason", "Reason", "What is wrong"))
        button.primary { "Pause payouts" }
    };
    let body = html! {
        .split {
            div {
                @for pause in &pauses.data { (in_force(visit, pause)) }
                @if pauses.data.is_empty() { .card { (empty("Nothing is paused", "Payouts are being sent.")) } }
            }
            @if visit.may(Access::Operate) { (card("Pause", form(visit, "pause", "", pausing))) }
        }
    };
    Ok(Page::of("Pauses", "A pause stops payouts being sent. They are still accepted, and polling goes on.", body))
}

fn in_force(visit: &Visit, pause: &Pause) -> Markup {
    let resuming = html! {
        (hidden("source", pause.source.as_deref().unwrap_or_default()))
        (hidden("version", &pause.version.map(|version| version.to_string()).unwrap_or_default()))
        (line("reason", "Reason for resuming", "What was fixed"))
        button { "Resume" }
    };
    let body = html! {
        (facts([
            ("Reason", text(&pause.reason)),
            ("By", optional(&pause.by, |by| text(&by.name))),
            ("Since", optional(&pause.at, time)),
        ]))
        // One that no key set is in the settings, and is lifted there.
        @if visit.may(Access::Operate) && pause.by.is_some() { (form(visit, "resume", "", resuming)) }
    };
    card(&format!("Paused: {}", subject(pause)), body)
}
