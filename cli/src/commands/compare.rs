//! The gate before a shadow source goes live.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::path::PathBuf;

use anyhow::Context;
use serde::Serialize;
use serde_json::json;
use serde_json::value::RawValue;
use shared::engine::events::Event;
use shared::engine::events::shadow::Compared;
use shared::rules::money::parse_json_decimal;

use super::answer::Answer;
use super::args::{Period, read_input};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, Columns, say, text};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if anything differs, or if there is nothing to compare.")]
pub struct Compare {
    #[arg(long)]
    source: String,
    /// What your current system applied in the period, as JSON Lines: event_id, and any of type, account_id, amount,
    /// currency and posted_at
    #[arg(long, value_name = "FILE")]
    actual: Option<PathBuf>,
    #[command(flatten)]
    period: Period,
}

const COLUMNS: &Columns<Difference> =
    &[("event_id", |row| text(&row.event_id)), ("difference", |row| text(&row.difference))];

#[derive(Serialize)]
struct Difference {
    event_id: String,
    difference: String,
}

#[derive(Serialize)]
struct Comparison {
    passed: bool,
    events: usize,
    compared: usize,
    differences: Vec<Difference>,
}

/// A line of the `--actual` file.
type Applied = BTreeMap<String, Box<RawValue>>;

/// By event id. More than one line for an id is an event that was applied twice.
fn read_actual(bytes: &[u8]) -> anyhow::Result<BTreeMap<String, Vec<Applied>>> {
    let lines = str::from_utf8(bytes).context("the file is not UTF-8")?.trim_start_matches('\u{feff}').lines();
    let mut applied = BTreeMap::<_, Vec<_>>::new();
    for (number, line) in (1..).zip(lines).filter(|(_, line)| !line.trim().is_empty()) {
        let fields: Applied =
            serde_json::from_str(line).with_context(|| format!("line {number} is not one JSON object"))?;
        let fields: Applied = fields.into_iter().map(|(name, value)| (name.trim().to_lowercase(), value)).collect();
        let id = fields.get("event_id").map(|id| plain(id)).filter(|id| !id.is_empty());
        applied.entry(id.with_context(|| format!("line {number} has no event_id"))?).or_default().push(fields);
    }
    Ok(applied)
}

fn plain(raw: &RawValue) -> String {
    serde_json::from_str::<Option<String>>(raw.get()).map_or_else(|_| raw.get().into(), Option::unwrap_or_default)
}

fn field_differences(event: &Event, applied: &Applied) -> Vec<String> {
    let mut differences = Vec::new();
    let mut compare = |name: &str, ours: &dyn Display, is_same: &dyn Fn(&RawValue) -> bool| {
        if let Some(theirs) = applied.get(name).filter(|theirs| !is_same(theirs)) {
            differences.push(format!("{name} would be {ours} and is {}", plain(theirs)));
        }
    };
    compare("type", &event.r#type, &|theirs| plain(theirs) == event.r#type);
    if let Some(entry) = &event.entry {
        compare("account_id", &entry.account_id, &|theirs| plain(theirs) == entry.account_id);
        compare("amount", &entry.amount, &|theirs| parse_json_decimal(theirs).ok() == Some(entry.amount));
        if let Some(currency) = &entry.currency {
            compare("currency", currency, &|theirs| plain(theirs).eq_ignore_ascii_case(currency));
        }
        compare("posted_at", &entry.posted_at, &|theirs| plain(theirs).parse().ok() == Some(entry.posted_at));
    }
    differences
}

impl Compare {
    pub async fn run(self, remote: &Remote) -> Exit {
        let mut actual = self
            .actual
            .as_deref()
            .map(|path| read_actual(&read_input(path)?).with_context(|| path.display().to_string()))
            .transpose()?;
        let query = json!({"source": self.source, "since": self.period.since, "until": self.period.until});
        let events: Vec<Compared> = remote.list("/v1/events/compare", query, usize::MAX).await?;
        let (mut differences, mut compared) = (Vec::new(), 0);
        for Compared { event, differences: from_payouts } in &events {
            let id = event.event_id.as_str();
            let mut found: Vec<_> = from_payouts.iter().map(text).collect();
            match actual.as_mut().map(|actual| actual.remove(id).unwrap_or_default()).as_deref() {
                Some([]) => found.push("would be applied, and was not".into()),
                Some([once]) => found.extend(field_differences(event, once)),
                Some(often) => found.push(format!("would be applied once, and was applied {} times", often.len())),
                None => {}
            }
            let touches_payout = event.projected.as_ref().is_some_and(|projected| projected.payout.is_some());
            compared += usize::from(actual.is_some() || touches_payout);
            differences.extend(found.into_iter().map(|difference| Difference { event_id: id.into(), difference }));
        }
        for (event_id, _) in actual.into_iter().flatten() {
            differences.push(Difference { event_id, difference: "was applied, and never arrived here".into() });
        }
        let passed = differences.is_empty() && compared > 0;
        remote.show(&Answer::of(Comparison { passed, events: events.len(), compared, differences }), show)?;
        verdict(passed)
    }
}

fn show(Comparison { events, compared, differences, .. }: &Comparison) {
    if !differences.is_empty() {
        screen::table(differences, COLUMNS);
    }
    say(format!("{events} shadow events, {compared} compared, {} differences.", differences.len()));
    if *compared == 0 {
        say("Nothing could be compared. Events that touch no payout here need --actual FILE.");
    }
}
