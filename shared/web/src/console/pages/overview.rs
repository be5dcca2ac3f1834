//! What needs attention. Each figure comes from one page of a list, and says so when there was more.

use std::collections::BTreeMap;
use std::slice;

use engine::dead_letters::Letter;
use engine::events::delivery_stats::Stats;
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use maud::{Markup, html};
use rules::Result;
use rules::access::Access;
use rules::money::Decimal;
use rules::payouts::State;
use rules::payouts::pause::Pause;
use rules::payouts::view::View as Payout;
use rules::reports::breaks::Break;
use rules::text::label;
use rules::wire::form;

use super::pauses;
use crate::api::models::Sources;
use crate::console::view::chart::{Bar, bars, legend};
use crate::console::view::layout::{Page, card, empty};
use crate::console::view::values::{age, amount, counted, grouped, sentence, words};
use crate::console::visit::{List, Visit};

/// Review is first, since it has a tile of its own too.
const OPEN_STATES: [State; 4] = [State::Review, State::Created, State::Submitted, State::Pending];
/// Each with the hours at which it ends.
const AGES: [(&str, i64); 4] =
    [("Under 1 hour", 1), ("1 to 24 hours", 24), ("1 to 7 days", 168), ("Over 7 days", i64::MAX)];
const MAX_SOURCES: usize = 12;

/// The rows of some lists' first pages.
struct Sample<'a, T> {
    rows: Vec<&'a T>,
    oldest: Option<Timestamp>,
    is_capped: bool,
}

impl<'a, T> Sample<'a, T> {
    fn of(lists: &'a [List<T>], began_at: fn(&T) -> Timestamp) -> Self {
        let rows: Vec<_> = lists.iter().flat_map(|list| &list.data).collect();
        let oldest = rows.iter().map(|row| began_at(row)).min();
        Self { rows, oldest, is_capped: lists.iter().any(|list| list.next_cursor.is_some()) }
    }

    fn tile(&self, visit: &Visit, name: &str, page: &str, needs_a_person: bool) -> Markup {
        html! {
            a.tile.attention[needs_a_person && self.oldest.is_some()] href={ "/console/" (page) } {
                span.name { (name) }
                strong { (self.rows.len()) @if self.is_capped { "+" } }
                span {
                    @match self.oldest {
                        _ if self.is_capped => "More than were counted",
                        Some(oldest) => { "Oldest: " (age(visit.now, oldest)) },
                        None => "None",
                    }
                }
            }
        }
    }

    /// How many rows have each value of `field`.
    fn counts(&self, field: fn(&T) -> String, colour: &'static str, href: fn(&str) -> String) -> Markup {
        let mut counts = BTreeMap::<String, usize>::new();
        self.rows.iter().for_each(|row| *counts.entry(field(row)).or_default() += 1);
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
    let (events, payouts, letters, breaks, pauses) = tokio::try_join!(
        source_stats(visit, day_ago),
        try_join_all(OPEN_STATES.map(|state| oldest_payouts(visit, state))),
        visit.get::<List<Letter>>("/v1/dead-letters", &[]),
        visit.get::<List<Break>>("/v1/breaks", &[]),
        visible_pauses(visit),
    )?;
    let in_review = Sample::of(&payouts[..1], |payout| payout.created_at);
    let open = Sample::of(&payouts, |payout| payout.created_at);
    let letters = Sample::of(slice::from_ref(&letters), |letter| letter.created_at);
    let breaks = Sample::of(slice::from_ref(&breaks), |it| it.opened_at);
    let by_reason = match letters.rows.is_empty() {
        true => empty("No dead letters", "No message is waiting for a person."),
        false => letters.counts(
            |letter| label(&letter.reason),
            "red",
            |reason| format!("/console/dead-letters?{}", form([("reason", reason)])),
        ),
    };
    let by_kind = match breaks.rows.is_empty() {
        true => empty("No open breaks", "No reconciled report disagrees with your payouts."),
        false => breaks.counts(|it| label(&it.kind), "amber", |_| "/console/breaks".into()),
    };
    let body = html! {
        @for pause in &pauses {
            p.notice.warn {
                a href="/console/pauses" { "Payouts are paused for " (pauses::subject(pause)) } ": " (pause.reason)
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
            (card("Events in the last 24 hours", by_source(&events, day_ago)))
            (card("Dead letters by reason", by_reason))
            (card("Open breaks by kind", by_kind))
        }
    };
    Ok(Page::of("Overview", "What is in flight, and what needs a person.", body))
}

async fn oldest_payouts(visit: &Visit, state: State) -> Result<List<Payout>> {
    visit.get("/v1/payouts", &[("state", &label(&state)), ("order", "oldest")]).await
}

async fn visible_pauses(visit: &Visit) -> Result<Vec<Pause>> {
    if !visit.may(Access::Audit) {
        return Ok(Vec::new());
    }
    Ok(visit.get::<List<Pause>>("/v1/payouts/pauses", &[]).await?.data)
}

/// The figures of the first sources, and how many others there are.
struct SourceStats {
    sources: Vec<Stats>,
    unread: usize,
}

async fn source_stats(visit: &Visit, since: Timestamp) -> Result<SourceStats> {
    let all = visit.get::<Sources>("/v1/sources", &[]).await?.page.data;
    let paths: Vec<_> =
        all.iter().take(MAX_SOURCES).map(|source| format!("/v1/sources/{}/deliveries", source.name)).collect();
    let since = since.to_string();
    let query = [("since", since.as_str())];
    let sources = try_join_all(paths.iter().map(|path| visit.get(path, &query)).collect::<Vec<_>>()).await?;
    Ok(SourceStats { sources, unread: all.len() - paths.len() })
}

fn by_source(SourceStats { sources, unread }: &SourceStats, since: Timestamp) -> Markup {
    if sources.is_empty() {
        return empty("No sources", "Add one to settlehook.toml to receive webhooks.");
    }
    let bar = |stats: &Stats| Bar {
        label: html! { a href={ "/console/events?" (form([("source", &stats.source)])) } { (stats.source) } },
        parts: vec![("calm", stats.events.into()), ("amber", stats.duplicates.into())],
        figure: html! { (grouped(&stats.events.to_string())) },
        note: format!("{:.1}% duplicates", (stats.duplicate_ratio * Decimal::ONE_HUNDRED).round_dp(1)),
    };
    html! {
        (bars(&sources.iter().map(bar).collect::<Vec<_>>()))
        (legend(&[("calm", "Events"), ("amber", "Duplicates, which had no effect")]))
        @for stats in sources {
            @if let Some(from) = stats.since.filter(|from| *from > since) {
                p.cap { (stats.source) " is busy, so it is counted only from " (from.strftime("%H:%M:%S")) "." }
            }
            @if let Some(warning) = &stats.warning { p.cap { (stats.source) ": " (warning) } }
        }
        @if *unread > 0 { p.cap { "Not shown: " (counted(*unread, "more source")) "." } }
    }
}

#[derive(Clone, Copy, Default)]
struct Total {
    payouts: usize,
    amount: Decimal,
}

/// A chart for each currency, since they cannot be added.
fn by_age(now: Timestamp, open: &Sample<Payout>) -> Markup {
    if open.rows.is_empty() {
        return empty("No open payouts", "Every payout has an outcome.");
    }
    let mut currencies = BTreeMap::<&str, [Total; AGES.len()]>::new();
    for payout in &open.rows {
        let hours = now.duration_since(payout.created_at).as_hours();
        let age = AGES.iter().position(|(_, ends)| hours < *ends).unwrap_or_default();
        let total = &mut currencies.entry(payout.money.currency.code()).or_default()[age];
        total.payouts += 1;
        total.amount += payout.money.amount;
    }
    let bar = |currency: &str, (name, ends): (&str, i64), total: Total| Bar {
        label: html! { (name) },
        parts: vec![(if ends > 24 { "amber" } else { "calm" }, total.amount)],
        figure: amount(total.amount, currency),
        note: counted(total.payouts, "payout"),
    };
    html! {
        @for (currency, totals) in &currencies {
            @let filled = AGES.into_iter().zip(*totals).filter(|(_, total)| total.payouts > 0);
            h3 { (currency) }
            (bars(&filled.map(|(age, total)| bar(currency, age, total)).collect::<Vec<_>>()))
        }
        @if open.is_capped { p.cap { "Only the oldest 100 in each state are counted; there are more." } }
    }
}
