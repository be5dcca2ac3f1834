use axum::body::Body;
use engine::events::Event;
use engine::search::{Findable, Thing};
use http::Method;
use maud::{Markup, html};
use rules::Result;

use crate::api::models::Sources;
use crate::console::view::layout::{Page, card, empty, explain, facts, payload};
use crate::console::view::table::{Table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{amount, badge, code, id_link, link, optional, text, time, variant};
use crate::console::visit::{Visit, missing};

/// Only a bank feed's event has an amount.
fn booked(event: &Event) -> Markup {
    optional(&event.entry, |entry| amount(entry.amount, entry.currency.as_deref().unwrap_or_default()))
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let filter = [("source", visit.query.get("source"))];
    let (events, sources) =
        tokio::try_join!(visit.list("/v1/events", &filter), visit.get::<Sources>("/v1/sources", &[]))?;
    let table = Table::<Event>::new()
        .column("Event", |event| link(Findable::Event, &event.source_hash, &event.event_id))
        .column("Type", |event| text(&event.r#type))
        .column("Source", |event| text(&event.source))
        .figures("Amount", booked)
        .column("Decision", |event| badge(&event.match_decision))
        .column("Received", |event| time(&event.received_at));
    let help = "Point a provider at /webhooks/SOURCE, or try one with `settlehook send`.";
    let body = html! {
        (tabs(visit, "source", "All", sources.page.data.iter().map(|source| &source.name)))
        (table.paged(visit, &events, empty("No events here", help)))
    };
    Ok(Page::of("Events", "Each event once, newest first. Its duplicates are in its timeline.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Event, id).await?;
    let raw = visit.bytes(Method::GET, &format!("/v1/events/{id}/body"), Body::empty()).await;
    let Thing::Event(event) = &found.detail else { return Err(missing(Findable::Event, id)) };
    let details = facts([
        ("Payout", optional(&event.payout_id, |id| id_link(Findable::Payout, id))),
        ("Account", optional(&event.entry, |entry| text(&entry.account_id))),
        ("Amount", booked(event)),
        ("Client", text(&event.client)),
        ("Origin", variant(&event.origin)),
        ("Shadow", html! { @if event.shadow { "true" } }),
        ("Trace id", code(&event.trace_id)),
        ("Source hash", code(&event.source_hash)),
        ("Received", time(&event.received_at)),
        ("Kept until", optional(&event.expires_at, time)),
    ]);
    // The timeline is worth showing even when the body cannot be had.
    let raw = raw.map_or_else(|error| html! { p.muted { (explain(&error)) } }, |raw| payload(&raw));
    let body = html! { .split { div { (timeline(&found)) (card("Body", raw)) } (card("Details", details)) } };
    let lead = html! { (badge(&event.match_decision)) " " (event.r#type) " from " (event.source) };
    Ok(Page::new("Events", &event.event_id, lead, body))
}
