//! The gate before a shadow source goes live.

use std::collections::BTreeMap;
use std::path::PathBuf;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use shared::money::{parse_decimal, parse_json_decimal};

use super::args::{Period, read_input};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, items, say, text};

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

fn field_differences(event: &Value, applied: &Applied) -> Vec<String> {
    let differs = |name: &str| {
        let raw = applied.get(name)?;
        let (ours, theirs) = (if name == "type" { &event[name] } else { &event["entry"][name] }.as_str()?, plain(raw));
        let same = match name {
            "amount" => parse_json_decimal(raw).ok() == parse_decimal(ours).ok(),
            "posted_at" => theirs.parse::<Timestamp>().ok() == ours.parse().ok(),
            "currency" => theirs.eq_ignore_ascii_case(ours),
            _ => theirs == ours,
        };
        (!same).then(|| format!("{name} would be {ours} and is {theirs}"))
    };
    ["type", "account_id", "amount", "currency", "posted_at"].into_iter().filter_map(differs).collect()
}

impl Compare {
    pub async fn run(self, remote: &Remote) -> Exit {
        let mut actual = self
            .actual
            .as_deref()
            .map(|path| read_actual(&read_input(path)?).with_context(|| path.display().to_string()))
            .transpose()?;
        let query = json!({"source": self.source, "since": self.period.since, "until": self.period.until});
        let events = remote.list("/v1/events/compare", query, usize::MAX).await?;
        let (mut differences, mut compared) = (Vec::new(), 0);
        for event in &events {
            let id = event["event_id"].as_str().unwrap_or_default();
            let mut found: Vec<_> = items(&event["differences"]).iter().map(text).collect();
            match actual.as_mut().map(|actual| actual.remove(id).unwrap_or_default()).as_deref() {
                Some([]) => found.push("would be applied, and was not".into()),
                Some([once]) => found.extend(field_differences(event, once)),
                Some(often) => found.push(format!("would be applied once, and was applied {} times", often.len())),
                None => {}
            }
            compared += usize::from(actual.is_some() || !event["projected"]["payout"].is_null());
            differences.extend(found.into_iter().map(|difference| json!({"event_id": id, "difference": difference})));
        }
        let unseen = actual
            .into_iter()
            .flatten()
            .map(|(id, _)| json!({"event_id": id, "difference": "was applied, and never arrived here"}));
        differences.extend(unseen);
        let passed = differences.is_empty() && compared > 0;
        remote.show(
            &json!({"passed": passed, "events": events.len(), "compared": compared, "differences": differences}),
            |_| {
                if !differences.is_empty() {
                    screen::table(&differences, "event_id difference");
                }
                say(format!("{} shadow events, {compared} compared, {} differences.", events.len(), differences.len()));
                if compared == 0 {
                    say("Nothing could be compared. Events that touch no payout here need --actual FILE.");
                }
            },
        )?;
        verdict(passed)
    }
}
