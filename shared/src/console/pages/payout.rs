//! One payout, and ruling on it.

use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::forms::{form, hidden, line, with_reason};
use crate::console::view::layout::{Page, card, facts};
use crate::console::view::timeline::{legs, timeline};
use crate::console::view::values::{badge, code, href, items, money, phrase, plain, sentence, text, time};
use crate::console::visit::{Fields, Visit};
use crate::keys::Access;
use crate::search::Findable;

fn lead(payout: &Value) -> Markup {
    html! { (money(payout)) (badge(&payout["state"])) " Funds are " (text(&payout["funds"])) "." }
}

pub async fn page(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Payout, id).await?;
    let (payout, review) = (&found["detail"], &found["detail"]["review"]);
    let details = facts([
        ("Id", code(&payout["id"])),
        ("Client", text(&payout["client"])),
        ("Account", text(&payout["account"])),
        ("Source", text(&payout["source"])),
        ("Beneficiary", text(&payout["beneficiary"])),
        ("Rail", text(&payout["rail"])),
        ("Provider's id", code(&payout["provider_payout_id"])),
        ("Provider says", text(&payout["provider_status"])),
        ("Failure", text(&payout["failure_reason"])),
        ("Fee", text(&payout["fee"])),
        ("Attempts", text(&payout["attempts"])),
        ("Waiting for", text(&payout["waiting_for"])),
        ("Next check", time(&payout["next_check_at"])),
        ("Created", time(&payout["created_at"])),
    ]);
    let body = html! {
        @if !review.is_null() {
            p.notice.warn { strong { (phrase(&review["reason"])) ": " } (text(&review["detail"])) }
        }
        .split {
            (timeline(&found))
            div {
                @if !payout["proposal"].is_null() { (proposal(visit, id, &payout["proposal"])) }
                @if visit.may(Access::Operate) && !review.is_null() { (resolution(visit, id)) }
                @if visit.may(Access::Pay) && payout["state"] == "created" {
                    (card("Cancel", with_reason(visit, "cancel", id, "Cancel this payout")))
                }
                @if visit.may(Access::Operate) && payout["funds"] == "reserved" && review.is_null() {
                    (card("If it is stuck", with_reason(visit, "review", id, "Take it to review")))
                }
                (card("Details", details))
            }
        }
    };
    Ok(Page::new("Payouts", plain(&payout["reference"]), lead(payout), body))
}

fn resolution(visit: &Visit, id: &str) -> Markup {
    let fields = html! {
        fieldset {
            legend { "What happened to the money?" }
            label { input type="radio" name="outcome" value="succeeded" required; "Succeeded: the beneficiary was paid" }
            label { input type="radio" name="outcome" value="failed" required; "Failed: it was not paid, or came back" }
        }
        (line("reason", "Reason", "What you concluded"))
        (line("evidence", "Evidence", "A ticket, statement line or provider's message"))
        button.primary { "Preview the entries" }
    };
    card("Resolve", form(visit, "resolve", id, fields))
}

fn proposal_facts(proposal: &Value) -> Markup {
    facts([
        ("Outcome", badge(&proposal["outcome"])),
        ("Fee", text(&proposal["fee"])),
        ("Proposed by", text(&proposal["by"]["name"])),
        ("Reason", text(&proposal["reason"])),
        ("Evidence", text(&proposal["evidence"])),
    ])
}

fn proposal(visit: &Visit, id: &str, proposal: &Value) -> Markup {
    let approval = html! {
        (hidden("outcome", &plain(&proposal["outcome"])))
        (line("reason", "Your reason for approving", "What you checked"))
        button.primary { "Preview and approve" }
    };
    let body = html! {
        (proposal_facts(proposal))
        @if proposal["by"]["id"] == visit.key.actor.id.as_str() {
            p.muted { "You proposed this, so someone else must approve it." }
        } @else if visit.may(Access::Operate) {
            (form(visit, "approve", id, approval))
        }
    };
    card("Awaiting approval", body)
}

/// The entries that a ruling would post. `shown` goes back with the form, as proof of what was seen.
pub fn confirmation(visit: &Visit, action: &str, entered: &Fields, preview: &Value, shown: &str) -> Page {
    let (entries, outcome) = (items(&preview["entries"]), entered.get("outcome"));
    let posting = html! {
        @if outcome == "send" {
            p { "This sends " (money(preview)) " from " (text(&preview["account"])) " to " (text(&preview["beneficiary"])) "." }
        } @else if entries.is_empty() {
            p { "This posts no entries: the money is already where this outcome puts it." }
        }
        @for entry in entries {
            h3 { (phrase(&entry["kind"])) ", on " (text(&preview["account"])) " in " (text(&preview["currency"])) }
            (legs(&entry["legs"]))
        }
        p.cap { "Entries are never edited. A mistake takes another resolution to undo." }
    };
    let confirm = html! {
        @for name in ["outcome", "reason", "evidence"] { (hidden(name, entered.get(name))) }
        (hidden("shown", shown))
        @if action == "approve" {
            (proposal_facts(&preview["proposal"]))
        } @else {
            (facts([
                ("Outcome", badge(&outcome.into())),
                ("Reason", html! { (entered.get("reason")) }),
                ("Evidence", html! { (entered.get("evidence")) }),
            ]))
        }
        .actions {
            button.primary { (sentence(action)) " as " (outcome) }
            a.button href=(href(Findable::Payout, &preview["id"])) { "Back" }
        }
    };
    let body = html! {
        @if entered.optional("shown").is_some() {
            p.notice.warn role="alert" { "The payout changed while you were reading, so nothing was done. Check it again." }
        }
        .halves {
            (card("What will be posted", posting))
            (card("Nothing has changed yet", form(visit, action, &plain(&preview["id"]), confirm)))
        }
    };
    Page::new("Payouts", format!("{} {}?", sentence(action), plain(&preview["reference"])), lead(preview), body)
}
