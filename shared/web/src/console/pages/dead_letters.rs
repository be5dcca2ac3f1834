use engine::dead_letters::{Letter, State};
use engine::search::Findable;
use maud::{Markup, html};
use rules::access::Access;
use rules::text::label;
use rules::{Code, Result};

use crate::api::models::DeadLetterDetail;
use crate::console::view::forms::{form, hidden, with_reason};
use crate::console::view::layout::{Page, card, empty, facts, payload};
use crate::console::view::table::{Table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, link, optional, search_link, text, time, variant};
use crate::console::visit::Visit;

pub async fn list(visit: &Visit) -> Result<Page> {
    let (state, reason) = (visit.query.get("state"), visit.query.get("reason"));
    let letters = visit.list("/v1/dead-letters", &[("state", state), ("reason", reason)]).await?;
    let table = Table::<Letter>::new()
        .column("Reason", |letter| {
            html! { (link(Findable::DeadLetter, &letter.id, &label(&letter.reason))) small { (letter.detail) } }
        })
        .column("Source", |letter| optional(&letter.about.source, text))
        .column("Queue", |letter| variant(&letter.queue))
        .figures("Attempts", |letter| text(&letter.attempts))
        .column("First failed", |letter| time(&letter.created_at));
    let redrive = html! {
        p.muted { "Fix the cause first. No effect can happen twice, and a letter that fails again reopens." }
        (hidden("code", reason))
        button { "Redrive the next 100" }
    };
    let body = html! {
        (tabs(visit, "state", "Open", [State::Redriven, State::Discarded].map(|state| label(&state))))
        @if !reason.is_empty() {
            p.muted { "Only " code { (reason) } ". " a href=(visit.query.with("reason", "")) { "Show every reason" } }
        }
        (table.paged(visit, &letters, empty("No dead letters here", "A message that cannot be handled waits here, whole.")))
        @if visit.may(Access::Operate) && state.is_empty() && !letters.data.is_empty() {
            (card("Redrive", form(visit, "redrive", "", redrive)))
        }
    };
    Ok(Page::of("Dead letters", "Messages that could not be handled. An open one never expires.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::DeadLetter, id).await?;
    let detail: DeadLetterDetail = visit.get(&format!("/v1/dead-letters/{id}"), &[]).await?;
    let letter = &detail.letter;
    let details = facts([
        ("Id", code(&letter.id)),
        ("Client", optional(&letter.about.client, text)),
        ("Source", optional(&letter.about.source, text)),
        ("Queue", variant(&letter.queue)),
        ("Attempts", text(&letter.attempts)),
        ("Event", optional(&letter.about.event_id, |id| search_link(id))),
        ("Trace id", optional(&letter.about.trace_id, code)),
        ("Message id", code(&letter.message_id)),
    ]);
    let body = html! {
        .split {
            div { (timeline(&found)) (contents(&detail)) }
            div {
                @if visit.may(Access::Operate) && letter.state == State::Open { (choices(visit, id, letter)) }
                (card("Details", details))
            }
        }
    };
    let lead = html! { (badge(&letter.state)) " " (letter.detail) };
    Ok(Page::new("Dead letters", label(&letter.reason), lead, body))
}

fn contents(detail: &DeadLetterDetail) -> Markup {
    match detail.webhook_body() {
        Some(body) => card("Body", payload(&body)),
        None => card("Message", payload(detail.message.as_bytes())),
    }
}

fn choices(visit: &Visit, id: &str, letter: &Letter) -> Markup {
    let redrive = html! { p.muted { "Sends it back to its queue. Fix the cause first." } button.primary { "Redrive" } };
    html! {
        @if letter.reason == Code::Conflict {
            (card("If it is a different event", with_reason(visit, "apply", id, "Apply as a new event")))
        } @else {
            (card("Try again", form(visit, "redrive", id, redrive)))
        }
        @if letter.sending.is_none() {
            (card("If it should have no effect", with_reason(visit, "discard", id, "Discard")))
        } @else {
            p.muted { "It may have been sent already, so it cannot be discarded. Sending it again repeats no effect." }
        }
    }
}
