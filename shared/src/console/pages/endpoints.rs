//! Endpoints and their deliveries.

use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::forms::form;
use crate::console::view::layout::{Page, card, empty, facts};
use crate::console::view::table::{column, figures, paged, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, id_link, items, link, plain, search_link, text, time};
use crate::console::visit::{Visit, checked};
use crate::keys::Access;
use crate::search::Findable;

fn standing(endpoint: &Value) -> Markup {
    badge(&if endpoint["enabled"] == true { "enabled" } else { "disabled" }.into())
}

fn resend(visit: &Visit, delivery: &Value) -> Markup {
    html! { @if visit.may(Access::Pay) { (form(visit, "resend", &plain(&delivery["id"]), html! { button { "Resend" } })) } }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let endpoints = visit.list("/v1/endpoints", &[]).await?;
    let columns = [
        column(
            "URL",
            |it| html! { (link(Findable::Endpoint, &it["id"], &it["url"])) small { (text(&it["description"])) } },
        ),
        column("State", standing),
        column("Events", |it| text(&it["events"])),
        figures("Succeeded", |it| text(&it["success_count"])),
        figures("Failed", |it| text(&it["failure_count"])),
        column("Last success", |it| time(&it["last_success_at"])),
    ];
    let help = "Register a URL with POST /v1/endpoints to have events posted to it.";
    let body = paged(visit, &endpoints, &columns, empty("No endpoints", help));
    Ok(Page::of("Endpoints", "The URLs that events are sent to, and how their attempts have gone.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let path = format!("/v1/endpoints/{}", checked(id)?);
    let (list, filter) = (format!("{path}/deliveries"), [("state", visit.query.get("state"))]);
    let (endpoint, deliveries) = tokio::try_join!(visit.get(&path, &[]), visit.list(&list, &filter))?;
    let last_answer = |delivery: &Value| {
        html! {
            @if let Some(attempt) = items(&delivery["attempts"]).last() {
                @if attempt["status"].is_null() { (text(&attempt["error"])) } @else { "HTTP " (text(&attempt["status"])) }
            }
        }
    };
    let columns = [
        column("Event", |it| link(Findable::Delivery, &it["id"], &it["type"])),
        column("State", |it| badge(&it["state"])),
        figures("Attempts", |it| html! { (items(&it["attempts"]).len()) }),
        column("Last answer", last_answer),
        column("Created", |it| time(&it["created_at"])),
        column("Action", |it| resend(visit, it)),
    ];
    let details = html! {
        (facts([
            ("Id", code(&endpoint["id"])),
            ("Client", text(&endpoint["client"])),
            ("Events", text(&endpoint["events"])),
            ("Last success", time(&endpoint["last_success_at"])),
        ]))
        @if visit.may(Access::Pay) {
            .actions {
                @if endpoint["enabled"] == false { (form(visit, "enable", id, html! { button.primary { "Enable" } })) }
                (form(visit, "ping", id, html! { button { "Send a test event" } }))
            }
        }
    };
    let body = html! {
        @if let Some(reason) = endpoint["disabled"]["reason"].as_str() { p.notice.warn { "Disabled: " (reason) } }
        (card("Details", details))
        (tabs(visit, "state", "All deliveries", ["pending", "delivered", "failed", "held"]))
        (paged(visit, &deliveries, &columns, empty("No deliveries here", "One appears for each event that passes the filter.")))
    };
    let lead = html! { (standing(&endpoint)) " " (text(&endpoint["description"])) };
    Ok(Page::new("Endpoints", plain(&endpoint["url"]), lead, body))
}

pub async fn delivery(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Delivery, id).await?;
    let delivery = &found["detail"];
    let details = html! {
        (facts([
            ("Id", code(&delivery["id"])),
            ("Endpoint", id_link(Findable::Endpoint, &delivery["endpoint"])),
            ("About", search_link(&delivery["subject"])),
            ("Event id", code(&delivery["event_id"])),
            ("Created", time(&delivery["created_at"])),
            ("Next attempt", time(&delivery["next_attempt_at"])),
        ]))
        (resend(visit, delivery))
    };
    let body = html! { .split { (timeline(&found)) (card("Details", details)) } };
    Ok(Page::new("Endpoints", format!("Delivery of {}", plain(&delivery["type"])), badge(&delivery["state"]), body))
}
