use base64::prelude::{BASE64_STANDARD, Engine};
use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::forms::{form, hidden, with_reason};
use crate::console::view::layout::{Page, card, empty, facts, payload};
use crate::console::view::table::{column, figures, paged, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, items, link, plain, search_link, text, time};
use crate::console::visit::Visit;
use crate::keys::Access;
use crate::search::Findable;

pub async fn list(visit: &Visit) -> Result<Page> {
    let (state, reason) = (visit.query.get("state"), visit.query.get("reason"));
    let letters = visit.list("/v1/dead-letters", &[("state", state), ("reason", reason)]).await?;
    let columns = [
        column("Reason", |letter| {
            html! { (link(Findable::DeadLetter, &letter["id"], &letter["reason"])) small { (text(&letter["detail"])) } }
        }),
        column("Source", |letter| text(&letter["source"])),
        column("Queue", |letter| text(&letter["queue"])),
        figures("Attempts", |letter| text(&letter["attempts"])),
        column("First failed", |letter| time(&letter["created_at"])),
    ];
    let redrive = html! {
        p.muted { "Fix the cause first. No effect can happen twice, and a letter that fails again reopens." }
        (hidden("code", reason))
        button { "Redrive the next 100" }
    };
    let body = html! {
        (tabs(visit, "state", "Open", ["redriven", "discarded"]))
        @if !reason.is_empty() {
            p.muted { "Only " code { (reason) } ". " a href=(visit.query.with("reason", "")) { "Show every reason" } }
        }
        (paged(visit, &letters, &columns, empty("No dead letters here", "A message that cannot be handled waits here, whole.")))
        @if visit.may(Access::Operate) && state.is_empty() && !items(&letters["data"]).is_empty() {
            (card("Redrive", form(visit, "redrive", "", redrive)))
        }
    };
    Ok(Page::of("Dead letters", "Messages that could not be handled. An open one never expires.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::DeadLetter, id).await?;
    let letter = visit.get(&format!("/v1/dead-letters/{id}"), &[]).await?;
    let details = facts([
        ("Id", code(&letter["id"])),
        ("Client", text(&letter["client"])),
        ("Source", text(&letter["source"])),
        ("Queue", text(&letter["queue"])),
        ("Attempts", text(&letter["attempts"])),
        ("Event", search_link(&letter["event_id"])),
        ("Trace id", code(&letter["trace_id"])),
        ("Message id", code(&letter["message_id"])),
    ]);
    let body = html! {
        .split {
            div { (timeline(&found)) (message(&plain(&letter["message"]))) }
            div {
                @if visit.may(Access::Operate) && letter["state"] == "open" { (choices(visit, id, &letter)) }
                (card("Details", details))
            }
        }
    };
    let lead = html! { (badge(&letter["state"])) " " (text(&letter["detail"])) };
    Ok(Page::new("Dead letters", plain(&letter["reason"]), lead, body))
}

/// For a webhook, what the provider sent, rather than our envelope around it.
fn message(message: &str) -> Markup {
    let envelope: Value = serde_json::from_str(message).unwrap_or_default();
    match envelope["body"].as_str().and_then(|body| BASE64_STANDARD.decode(body).ok()) {
        Some(body) => card("Body", payload(&body)),
        None => card("Message", payload(message.as_bytes())),
    }
}

fn choices(visit: &Visit, id: &str, letter: &Value) -> Markup {
    let redrive = html! { p.muted { "Sends it back to its queue. Fix the cause first." } button.primary { "Redrive" } };
    html! {
        @if letter["reason"] == "CONFLICT" {
            (card("If it is a different event", with_reason(visit, "apply", id, "Apply as a new event")))
        } @else {
            (card("Try again", form(visit, "redrive", id, redrive)))
        }
        @if letter["sending"].is_null() {
            (card("If it should have no effect", with_reason(visit, "discard", id, "Discard")))
        } @else {
            p.muted { "It may have been sent already, so it cannot be discarded. Sending it again repeats no effect." }
        }
    }
}
