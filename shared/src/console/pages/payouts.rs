//! Lists of payouts.

use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::layout::{Page, card, empty};
use crate::console::view::table::{column, figures, paged, table, tabs};
use crate::console::view::values::{age, badge, items, link, money, phrase, text, time};
use crate::console::visit::Visit;
use crate::payouts::State;
use crate::search::Findable;
use crate::text::label;

fn reference(payout: &Value) -> Markup {
    html! {
        (link(Findable::Payout, &payout["id"], &payout["reference"]))
        small { (text(&payout["client"])) " · " (text(&payout["account"])) }
    }
}

pub async fn list(visit: &Visit) -> Result<Page> {
    let payouts = visit.list("/v1/payouts", &[("state", visit.query.get("state"))]).await?;
    let columns = [
        column("Reference", reference),
        column("State", |payout| badge(&payout["state"])),
        figures("Amount", money),
        column("Funds", |payout| text(&payout["funds"])),
        column("Source", |payout| text(&payout["source"])),
        column("Created", |payout| time(&payout["created_at"])),
    ];
    let body = html! {
        (tabs(visit, "state", "All", State::ALL.map(|state| label(&state))))
        (paged(visit, &payouts, &columns, empty("No payouts here", "Clients make them with POST /v1/payouts.")))
    };
    Ok(Page::of("Payouts", "Newest first.", body))
}

pub async fn review_queue(visit: &Visit) -> Result<Page> {
    let payouts = visit.list("/v1/payouts", &[("state", "review"), ("order", "oldest")]).await?;
    let unapproved = [("state", "created"), ("awaiting_approval", "true"), ("order", "oldest")];
    let unapproved = visit.get("/v1/payouts", &unapproved).await?;
    let why = |payout: &Value| {
        let review = &payout["review"];
        html! { (phrase(&review["reason"])) small { (text(&review["detail"])) } }
    };
    let columns = [
        column("Reference", reference),
        figures("Amount", money),
        column("Why", why),
        column("Waiting", |payout| age(visit.now, &payout["review"]["since"])),
        column("Needs", |payout| match payout["proposal"].is_null() {
            true => html! { span.badge.warn { "a resolution" } },
            false => html! { span.badge.busy { "approval" } },
        }),
    ];
    let help = "A payout comes here when its evidence conflicts, or its provider stays silent for too long.";

    let asked = [
        column("Reference", reference),
        figures("Amount", money),
        column("To", |payout| text(&payout["beneficiary"])),
        column("Asked by", |payout| text(&payout["proposal"]["by"]["name"])),
    ];
    let body = html! {
        (paged(visit, &payouts, &columns, empty("Nothing to review", help)))
        @if !items(&unapproved["data"]).is_empty() {
            (card("Payouts that await a second person", table(items(&unapproved["data"]), &asked)))
        }
    };
    Ok(Page::of("Review queue", "Payouts that need a person, oldest first. Their funds stay where they are.", body))
}
