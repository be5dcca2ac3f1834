//! Reconciled reports, and the breaks that they showed.

use maud::{Markup, html};
use serde_json::Value;

use crate::Result;
use crate::console::view::forms::{form, hidden, line as text_field, with_reason};
use crate::console::view::layout::{Page, card, empty, facts};
use crate::console::view::table::{Column, column, figures, paged, table, tabs};
use crate::console::view::timeline::timeline;
use crate::console::view::values::{age, badge, code, href, id_link, items, money, phrase, plain, text, time};
use crate::console::visit::{Visit, checked};
use crate::keys::Access;
use crate::search::Findable;

/// The counts of a report or of a `reconcile` job. Each is a break but the first.
const COUNTS: [(&str, &str); 4] = [
    ("Matched", "matched"),
    ("Mismatched", "mismatched"),
    ("Unknown to us", "unknown_to_us"),
    ("Missing", "missing_from_report"),
];

fn count_columns() -> [Column<'static>; 4] {
    COUNTS.map(|(heading, name)| figures(heading, move |report| text(&report["counts"][name])))
}

pub async fn reports(visit: &Visit) -> Result<Page> {
    let reports = visit.list("/v1/reports", &[]).await?;
    let name = |report: &Value| {
        html! {
            a href={ "/console/reconciliation/" (plain(&report["id"])) } { (text(&report["name"])) }
            small {
                (text(&report["source"]))
                @if let Some(first) = report["period"]["first"].as_str() { " · " (first) " to " (text(&report["period"]["last"])) }
                @if report["version"] != 1 { " · version " (text(&report["version"])) }
            }
            @if report["balanced"] == false { span.badge.bad { "does not balance" } }
        }
    };
    let mut columns = vec![column("Report", name), column("Reconciled", |report| time(&report["reconciled_at"]))];
    columns.extend(count_columns());
    let help = "Check a provider's report or a bank statement against your payouts with `settlehook reconcile`.";
    let body = paged(visit, &reports, &columns, empty("Nothing has been reconciled", help));
    Ok(Page::of(
        "Reconciliation",
        "Reports checked against your payouts, newest first. What disagrees is a break.",
        body,
    ))
}

pub async fn report(visit: &Visit, id: &str) -> Result<Page> {
    let report = visit.get(&format!("/v1/reports/{}", checked(id)?), &[]).await?;
    let details = facts([
        ("Id", code(&report["id"])),
        ("Source", text(&report["source"])),
        ("Format", text(&report["format"])),
        ("Lines", text(&report["lines"])),
        ("First day", text(&report["period"]["first"])),
        ("Last day", text(&report["period"]["last"])),
        ("Version", text(&report["version"])),
        ("Uploaded by", text(&report["uploaded_by"]["name"])),
        ("Approved by", text(&report["approval"]["by"]["name"])),
        ("Balances", text(&report["balanced"])),
        ("Awaiting a return", text(&report["counts"]["awaiting_return"])),
        ("Accounts not listed", text(&report["counts"]["unread_accounts"])),
        ("Near the period's edge", text(&report["counts"]["timing_differences"])),
        ("Not about payouts", text(&report["counts"]["not_payouts"])),
        ("Job, kept 7 days", id_link(Findable::Job, &report["job"])),
    ]);
    let body = html! {
        @for warning in items(&report["warnings"]) { p.notice.warn { (text(warning)) } }
        .tiles {
            @for (heading, name) in COUNTS { .tile { span.name { (heading) } strong { (text(&report["counts"][name])) } } }
        }
        @if report["word"] == "one_person" { (approval(visit, id, &report)) }
        (card("Details", details))
    };
    let lead = html! { "Reconciled " (time(&report["reconciled_at"])) ". " a href="/console/breaks" { "See the open breaks" } };
    Ok(Page::new("Reconciliation", plain(&report["name"]), lead, body))
}

fn approval(visit: &Visit, id: &str, report: &Value) -> Markup {
    let columns = [
        column("Would post", |it| html! { (phrase(&it["kind"])) }),
        figures("Entries", |it| text(&it["entries"])),
        figures("Amount", money),
    ];
    let body = html! {
        p.muted { "One person uploaded this, so it moves no money until a second person approves it." }
        @if !items(&report["would_post"]).is_empty() { (table(items(&report["would_post"]), &columns)) }
        @if visit.may(Access::Operate) && report["uploaded_by"]["id"] != visit.key.actor.id.as_str() {
            (with_reason(visit, "approve-report", id, "Approve as evidence"))
        }
    };
    card("Not evidence yet", body)
}

/// The result of a `reconcile` job.
pub fn result(result: &Value) -> Markup {
    let mut columns = vec![column("Report", |report| text(&report["name"]))];
    columns.extend(count_columns());
    let body = html! {
        (table(items(&result["reports"]), &columns))
        @for warning in items(&result["reports"]).iter().flat_map(|report| items(&report["summary"]["warnings"])) {
            p.cap { (text(warning)) }
        }
        @if result["dry_run"] == true {
            p.cap { "A dry run: nothing was applied, and no break was opened." }
        } @else if result["breaks"] != 0 {
            p.cap { a href="/console/breaks" { "See the open breaks" } }
        }
    };
    card("Result", body)
}

pub async fn breaks(visit: &Visit) -> Result<Page> {
    let breaks = visit.list("/v1/breaks", &[("state", visit.query.get("state"))]).await?;
    let columns = [
        column(
            "Break",
            |it| html! { a href=(href(Findable::Break, &it["id"])) { (phrase(&it["kind"])) } small { (text(&it["detail"])) } },
        ),
        column("Reference", |it| text(&it["line"]["reference"])),
        figures("Reported", |it| money(&it["line"])),
        column("Source", |it| text(&it["source"])),
        column("Age", |it| age(visit.now, &it["opened_at"])),
    ];
    let body = html! {
        (tabs(visit, "state", "Open", ["timing", "closed"]))
        (paged(visit, &breaks, &columns, empty("No breaks here", "One opens when a report and your payouts disagree.")))
    };
    Ok(Page::of("Breaks", "Oldest first. A break stays open until evidence or a person explains it.", body))
}

pub async fn one_break(visit: &Visit, id: &str) -> Result<Page> {
    let found = visit.find(Findable::Break, id).await?;
    let (it, line) = (&found["detail"], &found["detail"]["line"]);
    let details = facts([
        ("Id", code(&it["id"])),
        ("Payout", id_link(Findable::Payout, &it["payout_id"])),
        ("Source", text(&it["source"])),
        ("Report", code(&it["report"])),
        ("Line", text(&line["line"])),
        ("Reference", text(&line["reference"])),
        ("Provider's id", code(&line["provider_payout_id"])),
        ("Amount", money(line)),
        ("Status", text(&line["status"])),
        ("Date", text(&line["date"])),
        ("Shown earlier", text(&it["earlier"])),
    ]);
    let closing = html! {
        (hidden("version", &plain(&it["version"])))
        (text_field("reason", "Reason", "Kept with your key's name"))
        button { "Close this break" }
    };
    let columns = [
        column("Field", |it| html! { (phrase(&it["field"])) }),
        column("Ours", |it| text(&it["ours"])),
        column("The report's", |it| text(&it["theirs"])),
    ];
    let differences = items(&it["differences"]);
    let body = html! {
        .split {
            div {
                @if !differences.is_empty() { (card("Differences", table(differences, &columns))) }
                (timeline(&found))
            }
            div {
                @if visit.may(Access::Operate) && it["state"] != "closed" {
                    (card("Close it, moving no money", form(visit, "close", id, closing)))
                }
                (card("Details", details))
            }
        }
    };
    Ok(Page::new("Breaks", phrase(&it["kind"]), html! { (badge(&it["state"])) " " (text(&it["detail"])) }, body))
}
