//! The `reconcile` job. Each file is fetched if need be, read whole, and only then matched a batch at a time. After
//! the last file come our payouts that none of them had.

mod fetch;
mod matching;
mod missing;
mod parse;
mod results;

use std::time::Duration;

use async_trait::async_trait;
use jiff::Timestamp;
use jiff::civil::Date;
pub(super) use matching::payouts_of;
use results::Results;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::read::{DateOrder, DecimalSeparator, Format};
use super::record::Counts;
use crate::Stack;
use crate::error::{Code, OrTransient, Result};
use crate::jobs::Job;
use crate::jobs::kinds::{Kind, Step, checkpoint, params};
use crate::settings::Source;

pub const KIND: &str = "reconcile";
const STEP_FOR: Duration = Duration::from_secs(8);

pub struct Reconcile;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct Params {
    source: String,
    #[serde(default)]
    dry_run: bool,
    /// In place of files: fetch this UTC day from the provider.
    day: Option<Date>,
    /// The days that the files cover, where they do not say or their lines do not span them.
    first_day: Option<Date>,
    last_day: Option<Date>,
    format: Option<Format>,
    decimal_separator: Option<DecimalSeparator>,
    date_order: Option<DateOrder>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Phase {
    #[default]
    Start,
    Fetching(fetch::Progress),
    Matching(Results, matching::Progress),
    Missing(Results, Option<String>),
}

/// What every phase works with.
struct Run<'a> {
    stack: &'a Stack,
    job: &'a Job,
    source: &'a Source,
    params: Params,
    deadline: Timestamp,
}

impl Run<'_> {
    fn has_time(&self) -> bool {
        self.stack.host.now() < self.deadline
    }

    /// A dry run leaves nothing behind for good.
    fn evidence_life(&self) -> Option<Duration> {
        crate::platform::blobs::IN_TRANSIT.filter(|_| self.params.dry_run)
    }

    async fn advance(&self, phase: Phase) -> Result<Result<Results, Phase>> {
        Ok(Err(match (phase, self.job.file()) {
            (Phase::Start, Some(file)) => self.parse(&file.name, self.download(file).await?, Vec::new()).await?,
            (Phase::Start, None) => Phase::Fetching(self.begin_fetch().await?),
            (Phase::Fetching(progress), _) => self.fetch(progress).await?,
            (Phase::Matching(results, progress), _) => match self.match_lines(results, progress).await? {
                Phase::Missing(results, _) if self.job.done + 1 < self.job.files.len() => return Ok(Ok(results)),
                phase => phase,
            },
            (Phase::Missing(mut results, cursor), _) => match self.find_missing(&mut results, cursor).await? {
                None => return Ok(Ok(results)),
                cursor => Phase::Missing(results, cursor),
            },
        }))
    }
}

#[async_trait]
impl Kind for Reconcile {
    fn check(&self, stack: &Stack, client: &str, given: &Value, files: usize) -> Result<()> {
        let Params { source, day, first_day, last_day, .. } = params(given)?;
        let source = stack.settings.source_of(Some(client), &source)?;
        let refuse = |why: &str| Err(Code::InvalidRequest.because(why));
        let today = jiff::tz::TimeZone::UTC.to_datetime(stack.host.now()).date();
        match (files, day) {
            _ if [day, first_day, last_day].iter().flatten().any(|day| day.year() < 2000 || *day > today) => {
                refuse("a day must be from 2000 to today")
            }
            _ if first_day.is_some() != last_day.is_some() || first_day > last_day => {
                refuse("give first_day and last_day together, in order")
            }
            (0, Some(_)) if source.payouts.is_none() => {
                refuse("only a source with payouts can fetch a day from its provider")
            }
            (0, None) | (1.., Some(_)) => refuse("reconcile takes either files, or a day to fetch from the provider"),
            _ => Ok(()),
        }
    }

    /// A corrected file under the same key is a new version, not a repeat.
    fn keys_by_content(&self) -> bool {
        true
    }

    async fn step(&self, stack: &Stack, job: &Job) -> Result<Step> {
        let params: Params = params(&job.params)?;
        let run = Run {
            stack,
            job,
            source: stack.settings.source(&params.source)?,
            params,
            deadline: stack.host.now() + STEP_FOR,
        };
        let mut results = match Box::pin(run.advance(checkpoint(job)?)).await? {
            Ok(results) => results,
            Err(phase) => return Ok(Step::More(json!(phase))),
        };
        if !run.params.dry_run {
            results.report.keep(stack).await?;
        }
        Ok(Step::Done { result: json!(results), events: Vec::new() })
    }

    fn result(&self, job: &Job, results: Vec<Value>) -> Value {
        let results: Vec<Results> =
            results.into_iter().filter_map(|result| serde_json::from_value(result).ok()).collect();
        let counts = results.iter().fold(Counts::default(), |sum, each| sum.plus(each.report.counts));
        let shown = |each: &Results| {
            let report = &each.report;
            json!({"id": report.id, "name": report.name, "version": report.version, "summary": report.summary, "counts": report.counts})
        };
        json!({
            "dry_run": job.params["dry_run"] == true,
            "counts": counts,
            "breaks": counts.breaks(),
            "findings": results.iter().flat_map(|each| &each.findings).take(results::MAX_FINDINGS).collect::<Vec<_>>(),
            "reports": results.iter().map(shown).collect::<Value>(),
            "parts": results.iter().enumerate().flat_map(|(file, each)| &each.report.result_parts[usize::from(file > 0)..]).collect::<Vec<_>>(),
        })
    }
}

/// Midnight, UTC.
fn start_of(day: Date) -> Result<Timestamp> {
    day.to_zoned(jiff::tz::TimeZone::UTC).map(|zoned| zoned.timestamp()).or_transient("reading a date")
}
