//! Endpoints and their deliveries.

use engine::deliveries::view::View as Endpoint;
use engine::search::{Findable, Thing};
use maud::{Markup, html};
use rules::Result;
use rules::access::Access;
use rules::deliveries::{Delivery, State};
use rules::text::label;

use crate::console::view::forms::form;
use crate::console::view::layout::{Page, card, empty, facts};
use crate::console::view::table::{Table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, id_link, link, listed, optional, search_link, text, time};
use crate::console::visit::{Visit, checked, missing};

const STATES: [State; 4] = [State::Pending, State::Delivered, State::Failed, State::Held];

fn standing(endpoint: &Endpoint) -> Markup {
    badge(&if endpoint.enabled { "enabled" } else { "disabled" })
}

fn resend(visit: &Visit, delivery: &Delivery) -> Markup {
    html! { @if visit.may(Access::Pay) { (form(visit, "resend", &delivery.id, html! { button { "Resend" } })) } }
}

fn last_answer(delivery: &Delivery) -> Markup {
    html! {
        @if let Some(attempt) = delivery.attempts.last() {
            @if let Some(status) = attempt.status { "HTTP " (status) } @else { (optional(&attempt.error, text)) }
        }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let endpoints = visit.list("/v1/endpoints", &[]).await?;
    let table = Table::<Endpoint>::new()
        .column(
            "URL",
            |it| html! { (link(Findable::Endpoint, &it.id, &it.url)) small { (optional(&it.description, text)) } },
        )
        .column("State", standing)
        .column("Events", |it| listed(&it.events))
        .figures("Succeeded", |it| text(&it.success_count))
        .figures("Failed", |it| text(&it.failure_count))
        .column("Last success", |it| optional(&it.last_success_at, time));
    let help = "Register a URL with POST /v1/endpoints to have events posted to it.";
    let body = table.paged(visit, &endpoints, empty("No endpoints", help));
    Ok(Page::of("Endpoints", "The URLs that events are sent to, and how their attempts have gone.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let path = format!("/v1/endpoints/{}", checked(id)?);
    let list = format!("{path}/deliveries");
    let filter = [("state", visit.query.get("state"))];
    let (endpoint, deliveries) = tokio::try_join!(visit.get::<Endpoint>(&path, &[]), visit.list(&list, &filter))?;
    let table = Table::<Delivery>::new()
        .column("Event", |it| link(Findable::Delivery, &it.id, &it.r#type))
        .column("State", |it| badge(&it.state))
        .figures("Attempts", |it| text(&it.attempts.len()))
        .column("Last answer", last_answer)
        .column("Created", |it| time(&it.created_at))
        .column("Action", |it| resend(visit, it));
    let details = html! {
        (facts([
            ("Id", code(&endpoint.id)),
            ("Client", text(&endpoint.client)),
            ("Events", listed(&endpoint.events)),
            ("Last success", optional(&endpoint.last_success_at, time)),
        ]))
        @if visit.may(Access::Pay) {
            .actions {
                @if !endpoint.enabled { (form(visit, "enable", id, html! { button.primary { "Enable" } })) }
                (form(visit, "ping", id, html! { button { "Send a test event" } }))
            }
        }
    };
    let body = html! {
        @if let Some(disabled) = &endpoint.disabled { p.notice.warn { "Disabled: " (disabled.reason) } }
        (card("Details", details))
        (tabs(visit, "state", "All deliveries", STATES.map(|state| label(&state))))
        (table.paged(visit, &deliveries, empty("No deliveries here", "One appears for each event that passes the filter.")))
    };
    let lead = html! { (standing(&endpoint)) " " (optional(&endpoint.description, text)) };
    Ok(Page::new("Endpoints", endpoint.url, lead, body))
}

pub async fn delivery(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Delivery, id).await?;
    let Thing::Delivery(delivery) = &found.detail else { return Err(missing(Findable::Delivery, id)) };
    let details = html! {
        (facts([
            ("Id", code(&delivery.id)),
            ("Endpoint", id_link(Findable::Endpoint, &delivery.endpoint)),
            ("About", search_link(&delivery.subject)),
            ("Event id", code(&delivery.event_id)),
            ("Created", time(&delivery.created_at)),
            ("Next attempt", optional(&delivery.next_attempt_at, time)),
        ]))
        (resend(visit, delivery))
    };
    let body = html! { .split { (timeline(&found)) (card("Details", details)) } };
    Ok(Page::new("Endpoints", format!("Delivery of {}", delivery.r#type), badge(&delivery.state), body))
}
