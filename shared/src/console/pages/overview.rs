//! What needs attention. Each figure comes from one page of a list, and says so when there was more.

use std::collections::BTreeMap;

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use serde_json::Value;

use super::pauses;
use crate::Result;
use crate::console::view::chart::{Bar, bars, legend};
use crate::console::view::layout::{Page, card, empty};
use crate::console::view::values::{age, amount, counted, grouped, items, plain, sentence, text, timestamp, words};
use crate::console::visit::Visit;
use crate::keys::Access;
use crate::money::Decimal;
use crate::platform::http::form;

const OPEN_STATES: [&str; 4] = ["review", "created", "submitted", "pending"];
/// Each with the hours at which it ends.
const AGES: [(&str, i64); 4] =
    [("Under 1 hour", 1), ("1 to 24 hours", 24), ("1 to 7 days", 168), ("Over 7 days", i64::MAX)];
const MAX_SOURCES: usize = 12;

/// The rows of some lists' first pages.
struct Sample<'a> {
    rows: Vec<&'a Value>,
    is_capped: bool,
}

impl<'a> Sample<'a> {
    fn of(pages: &'a [Value]) -> Self {
        let rows = pages.iter().flat_map(|page| items(&page["data"])).collect();
        Self { rows, is_capped: pages.iter().any(|page| !page["next_cursor"].is_null()) }
    }

    fn tile(&self, visit: &Visit, name: &str, page: &str, needs_a_person: bool) -> Markup {
        let began = self.rows.iter().filter_map(|row| row.get("opened_at").or(row.get("created_at")));
        let oldest = began.min_by_key(|at| timestamp(at));
        html! {
            a.tile.attention[needs_a_person && oldest.is_some()] href={ "/console/" (page) } {
                span.name { (name) }
                strong { (self.rows.len()) @if self.is_capped { "+" } }
                span {
                    @match oldest {
                        _ if self.is_capped => "More than were counted",
                        Some(oldest) => { "Oldest: " (age(visit.now, oldest)) },
                        None => "None",
                    }
                }
            }
        }
    }

    /// How many rows have each value of `field`.
    fn counts(&self, field: &str, colour: &'static str, href: fn(&str) -> String) -> Markup {
        let mut counts = BTreeMap::<String, usize>::new();
        self.rows.iter().for_each(|row| *counts.entry(plain(&row[field])).or_default() += 1);
        let bar = |(value, count): (String, usize)| Bar {
            label: html! { a href=(href(&value)) { (sentence(&words(&value))) } },
            parts: vec![(colour, count.into())],
            figure: html! { (count) },
            note: String::new(),
        };
        html! {
            (bars(&counts.into_iter().map(bar).collect::<Vec<_>>()))
            @if self.is_capped { p.cap { "Only " (self.rows.len()) " are counted; there are more." } }
        }
    }
}

pub async fn page(visit: &Visit) -> Result<Page> {
    let day_ago = visit.now - SignedDuration::from_hours(24);
    let open = async |state| visit.get("/v1/payouts", &[("state", state), ("order", "oldest")]).await;
    let for_staff = async |path| if visit.may(Access::Audit) { visit.get(path, &[]).await } else { Ok(Value::Null) };
    let ((sources, unread), payouts, letters, breaks, pauses) = tokio::try_join!(
        source_stats(visit, day_ago),
        try_join_all(OPEN_STATES.map(open)),
        visit.get("/v1/dead-letters", &[]),
        visit.get("/v1/breaks", &[]),
        for_staff("/v1/payouts/pauses"),
    )?;
    let (letters, breaks) = ([letters], [breaks]);
    let breaks = Sample::of(&breaks);
    let (in_review, open, letters) = (Sample::of(&payouts[..1]), Sample::of(&payouts), Sample::of(&letters));
    let by_reason = match letters.rows.is_empty() {
        true => empty("No dead letters", "No message is waiting for a person."),
        false => {
            letters.counts("reason", "red", |reason| format!("/console/dead-letters?{}", form([("reason", reason)])))
        }
    };
    let by_kind = match breaks.rows.is_empty() {
        true => empty("No open breaks", "No reconciled report disagrees with your payouts."),
        false => breaks.counts("kind", "amber", |_| "/console/breaks".into()),
    };
    let body = html! {
        @for pause in items(&pauses["data"]) {
            p.notice.warn {
                a href="/console/pauses" { "Payouts are paused for " (pauses::subject(pause)) } ": " (text(&pause["reason"]))
            }
        }
        .tiles {
            (in_review.tile(visit, "In review", "review", true))
            (open.tile(visit, "Open payouts", "payouts", false))
            (letters.tile(visit, "Dead letters", "dead-letters", true))
            (breaks.tile(visit, "Open breaks", "breaks", true))
        }
        .halves {
            (card("Open payouts by age and value", by_age(visit.now, &open)))
            (card("Events in the last 24 hours", by_source(&sources, unread, day_ago)))
            (card("Dead letters by reason", by_reason))
            (card("Open breaks by kind", by_kind))
        }
    };
    Ok(Page::of("Overview", "What is in flight, and what needs a person.", body))
}

/// The figures of the first sources, and how many others there are.
async fn source_stats(visit: &Visit, since: Timestamp) -> Result<(Vec<Value>, usize)> {
    let (sources, since) = (visit.get("/v1/sources", &[]).await?, since.to_string());
    let names = items(&sources["data"]).iter().take(MAX_SOURCES).map(|source| plain(&source["name"]));
    let paths: Vec<_> = names.map(|name| format!("/v1/sources/{name}/deliveries")).collect();
    let query = [("since", since.as_str())];
    let stats = try_join_all(paths.iter().map(|path| visit.get(path, &query)).collect::<Vec<_>>()).await?;
    Ok((stats, items(&sources["data"]).len() - paths.len()))
}

fn decimal(value: &Value) -> Decimal {
    plain(value).parse().unwrap_or_default()
}

fn by_source(sources: &[Value], unread: usize, since: Timestamp) -> Markup {
    if sources.is_empty() {
        return empty("No sources", "Add one to settlehook.toml to receive webhooks.");
    }
    let bar = |stats: &Value| Bar {
        label: html! { a href={ "/console/events?" (form([("source", plain(&stats["source"]))])) } { (text(&stats["source"])) } },
        parts: vec![("calm", decimal(&stats["events"])), ("amber", decimal(&stats["duplicates"]))],
        figure: html! { (grouped(&plain(&stats["events"]))) },
        note: format!("{:.1}% duplicates", (decimal(&stats["duplicate_ratio"]) * Decimal::ONE_HUNDRED).round_dp(1)),
    };
    html! {
        (bars(&sources.iter().map(bar).collect::<Vec<_>>()))
        (legend(&[("calm", "Events"), ("amber", "Duplicates, which had no effect")]))
        @for stats in sources {
            @if let Some(from) = timestamp(&stats["since"]).filter(|from| *from > since) {
                p.cap { (text(&stats["source"])) " is busy, so it is counted only from " (from.strftime("%H:%M:%S")) "." }
            }
            @if let Some(warning) = stats["warning"].as_str() { p.cap { (text(&stats["source"])) ": " (warning) } }
        }
        @if unread > 0 { p.cap { "Not shown: " (counted(unread, "more source")) "." } }
    }
}

/// A chart for each currency, since they cannot be added.
fn by_age(now: Timestamp, open: &Sample) -> Markup {
    if open.rows.is_empty() {
        return empty("No open payouts", "Every payout has an outcome.");
    }
    let mut currencies = BTreeMap::<String, [(usize, Decimal); AGES.len()]>::new();
    for payout in &open.rows {
        let hours = timestamp(&payout["created_at"]).map_or(0, |at| now.duration_since(at).as_hours());
        let age = AGES.iter().position(|(_, ends)| hours < *ends).unwrap_or_default();
        let (count, sum) = &mut currencies.entry(plain(&payout["currency"])).or_default()[age];
        (*count, *sum) = (*count + 1, *sum + decimal(&payout["amount"]));
    }
    let bar = |currency: &str, (name, ends): (&str, i64), (count, sum): (usize, Decimal)| Bar {
        label: html! { (name) },
        parts: vec![(if ends > 24 { "amber" } else { "calm" }, sum)],
        figure: amount(&sum.to_string(), currency),
        note: counted(count, "payout"),
    };
    html! {
        @for (currency, totals) in &currencies {
            @let filled = AGES.into_iter().zip(*totals).filter(|(_, (count, _))| *count > 0);
            h3 { (currency) }
            (bars(&filled.map(|(age, total)| bar(currency, age, total)).collect::<Vec<_>>()))
        }
        @if open.is_capped { p.cap { "Only the oldest 100 in each state are counted; there are more." } }
    }
}
