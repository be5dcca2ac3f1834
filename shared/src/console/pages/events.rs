use axum::body::Body;
use http::Method;
use maud::html;

use crate::Result;
use crate::console::view::layout::{Page, card, empty, explain, facts, payload};
use crate::console::view::table::{column, figures, paged, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{badge, code, id_link, items, link, money, plain, text, time};
use crate::console::visit::Visit;
use crate::search::Findable;

pub async fn list(visit: &Visit) -> Result<Page> {
    let filter = [("source", visit.query.get("source"))];
    let (events, sources) = tokio::try_join!(visit.list("/v1/events", &filter), visit.get("/v1/sources", &[]))?;
    let columns = [
        column("Event", |event| link(Findable::Event, &event["source_hash"], &event["event_id"])),
        column("Type", |event| text(&event["type"])),
        column("Source", |event| text(&event["source"])),
        figures("Amount", |event| money(&event["entry"])),
        column("Decision", |event| badge(&event["match_decision"])),
        column("Received", |event| time(&event["received_at"])),
    ];
    let help = "Point a provider at /webhooks/SOURCE, or try one with `settlehook send`.";
    let body = html! {
        (tabs(visit, "source", "All", items(&sources["data"]).iter().map(|source| plain(&source["name"]))))
        (paged(visit, &events, &columns, empty("No events here", help)))
    };
    Ok(Page::of("Events", "Each event once, newest first. Its duplicates are in its timeline.", body))
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Event, id).await?;
    let raw = visit.bytes(Method::GET, &format!("/v1/events/{id}/body"), Body::empty()).await;
    let event = &found["detail"];
    let details = facts([
        ("Payout", id_link(Findable::Payout, &event["payout_id"])),
        ("Account", text(&event["entry"]["account_id"])),
        ("Amount", money(&event["entry"])),
        ("Client", text(&event["client"])),
        ("Origin", text(&event["origin"])),
        ("Shadow", text(&event["shadow"])),
        ("Trace id", code(&event["trace_id"])),
        ("Source hash", code(&event["source_hash"])),
        ("Received", time(&event["received_at"])),
        ("Kept until", time(&event["expires_at"])),
    ]);
    // The timeline is worth showing even when the body cannot be had.
    let raw = raw.map_or_else(|error| html! { p.muted { (explain(&error)) } }, |raw| payload(&raw));
    let body = html! { .split { div { (timeline(&found)) (card("Body", raw)) } (card("Details", details)) } };
    let lead = html! { (badge(&event["match_decision"])) " " (text(&event["type"])) " from " (text(&event["source"])) };
    Ok(Page::new("Events", plain(&event["event_id"]), lead, body))
}
