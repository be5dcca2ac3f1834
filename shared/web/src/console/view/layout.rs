//! The frame around every page.

use axum::response::{Html, IntoResponse, Response};
use http::StatusCode;
use maud::{DOCTYPE, Markup, html};
use rules::access::Access;
use rules::text::label;
use rules::{Code, Error, Result};

use super::forms;
use super::notice::notice;
use super::values::{phrase, sentence};
use crate::console::visit::Visit;

const SECTIONS: [(&str, &str, Access); 10] = [
    ("", "Overview", Access::Read),
    ("/review", "Review queue", Access::Read),
    ("/payouts", "Payouts", Access::Read),
    ("/pauses", "Pauses", Access::Audit),
    ("/reconciliation", "Reconciliation", Access::Read),
    ("/breaks", "Breaks", Access::Read),
    ("/events", "Events", Access::Read),
    ("/dead-letters", "Dead letters", Access::Read),
    ("/jobs", "Jobs", Access::Read),
    ("/endpoints", "Endpoints", Access::Read),
];

pub struct Page {
    /// The navigation's name for where this page belongs.
    section: &'static str,
    title: String,
    lead: Markup,
    body: Markup,
}

impl Page {
    pub fn new(section: &'static str, title: impl Into<String>, lead: Markup, body: Markup) -> Self {
        Self { section, title: title.into(), lead, body }
    }

    /// The first page of a section.
    pub fn of(section: &'static str, lead: &str, body: Markup) -> Self {
        Self::new(section, section, html! { (lead) }, body)
    }

    fn failure(error: &Error) -> Self {
        let body = html! {
            p.notice.bad role="alert" { (explain(error)) }
            p.muted { "Your browser's Back button returns to what you had entered." }
        };
        Self::new("", phrase(&error.code()), html! {}, body)
    }
}

/// A fault of ours is not described: its cause is for the log.
pub fn explain(error: &Error) -> String {
    match error.code() {
        Code::Unavailable => "The stack could not answer. If this was a change, check whether it took effect.".into(),
        _ => format!("{}.", sentence(&error.to_string())),
    }
}

pub fn document(title: &str, body: Markup) -> Html<String> {
    let document = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · settlehook" }
                link rel="stylesheet" href="/console/style.css";
                link rel="icon" href="/console/icon.svg";
            }
            body { (body) }
        }
    };
    Html(document.into_string())
}

pub fn brand() -> Markup {
    html! { a.brand href="/console" { img src="/console/icon.svg" alt="" width="24" height="24"; "settlehook" } }
}

pub fn show(visit: &Visit, page: Page) -> Response {
    render(visit, StatusCode::OK, page)
}

/// The response, or else a page that explains the error.
pub fn respond(visit: &Visit, response: Result<Response>) -> Response {
    response.unwrap_or_else(|error| render(visit, error.code().status(), Page::failure(&error)))
}

fn render(visit: &Visit, status: StatusCode, page: Page) -> Response {
    let body = html! {
        a.skip href="#main" { "Skip to the content" }
        .shell {
            .side {
                (brand())
                nav aria-label="Sections" {
                    @for (path, name, _) in SECTIONS.iter().filter(|(_, _, access)| visit.may(*access)) {
                        a href={ "/console" (path) } aria-current=[(*name == page.section).then_some("page")] { (name) }
                    }
                }
            }
            header.top {
                form.search action="/console/find" role="search" {
                    input type="search" name="q" value=(visit.query.get("q")) required aria-label="Find by any id"
                        placeholder="Find any id: payout, reference, event, trace, job…";
                    button { "Find" }
                }
                .who {
                    span { strong { (visit.key.actor.name) } " " (label(&visit.key.role)) " · " (visit.key.client) }
                    (forms::form(visit, "sign-out", "", html! { button.quiet { "Sign out" } }))
                }
            }
            main #main {
                @if let Some(notice) = notice(visit.query.get("done")) { p.notice.good role="status" { (notice) } }
                h1 { (page.title) }
                p.lead { (page.lead) }
                (page.body)
                footer { "Times are UTC. Read at " (visit.now.strftime("%H:%M:%S")) "; reload for the latest." }
            }
        }
    };
    (status, document(&page.title, body)).into_response()
}

pub fn card(title: &str, body: Markup) -> Markup {
    html! { section.card { h2 { (title) } (body) } }
}

pub fn empty(title: &str, help: &str) -> Markup {
    html! { .empty { strong { (title) } p { (help) } } }
}

/// Names and values. Those without a value are left out.
pub fn facts<const N: usize>(facts: [(&str, Markup); N]) -> Markup {
    html! { dl.facts { @for (name, value) in facts { @if !value.0.is_empty() { dt { (name) } dd { (value) } } } } }
}

/// Text from outside, as it came.
pub fn payload(bytes: &[u8]) -> Markup {
    const MAX_BYTES: usize = 20_000;
    html! {
        pre tabindex="0" { (String::from_utf8_lossy(&bytes[..bytes.len().min(MAX_BYTES)])) }
        @if bytes.len() > MAX_BYTES { p.cap { "The first " (MAX_BYTES) " of " (bytes.len()) " bytes. The CLI prints them all." } }
    }
}
