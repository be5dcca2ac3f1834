//! Reads a whole file before anything is applied, keeps it as evidence, and leaves its lines in blobs.

use std::collections::HashSet;
use std::fs::File;
use std::hash::{BuildHasher, RandomState};
use std::io::{BufRead, BufReader, BufWriter, Read, Seek, Write};

use futures_util::{StreamExt, stream};

use super::matching::{Progress, StoredLine};
use super::results::{HEADER, Outcome, Results, UnreadAccount};
use super::{Phase, Run, start_of};
use crate::error::{Code, OrTransient, Result};
use crate::platform::blobs::{DAY, IN_TRANSIT};
use crate::reports::breaks::Kind;
use crate::reports::judge::Covered;
use crate::reports::read::{self, Format, Meaning, Options, Period, Summary};
use crate::reports::record::{Counts, Report};
use crate::text::{derived_id, json};
use crate::{jobs, sheet};

/// A part fits an API answer.
const PART_BYTES: u64 = 3 << 20;
const SPOOLING: &str = "spooling a report";

impl Run<'_> {
    pub(super) async fn download(&self, file: &jobs::File) -> Result<File> {
        let mut spool = tempfile::tempfile().or_transient(SPOOLING)?;
        let parts = (0..file.size.div_ceil(PART_BYTES))
            .map(|part| self.stack.blobs.get_part(&file.blob, part * PART_BYTES..(part + 1) * PART_BYTES));
        let mut parts = stream::iter(parts.collect::<Vec<_>>()).buffered(4);
        while let Some(part) = parts.next().await {
            let part =
                part?.ok_or_else(|| Code::BodyMissing.because(format!("{} is no longer in the bucket", file.name)))?;
            spool.write_all(&part).or_transient(SPOOLING)?;
        }
        Ok(spool)
    }

    /// A statement that we fetched is in our own form, whatever the settings say of the user's files.
    fn options(&self) -> Options {
        let (given, settings) =
            (&self.params, if self.params.day.is_some() { Options::default() } else { self.source.report.clone() });
        Options {
            format: given.format.or(settings.format),
            decimal_separator: given
                .day
                .map(|_| read::DecimalSeparator::Point)
                .or(given.decimal_separator)
                .or(settings.decimal_separator),
            date_order: given.date_order.or(settings.date_order),
            ..settings
        }
    }

    pub(super) async fn parse(&self, name: &str, mut file: File, _unread: Vec<UnreadAccount>) -> Result<Phase> {
        let (mut summary, lines, counts) = spool_lines(&mut file, &self.options())?;
        let given = self.params.first_day.zip(self.params.last_day).or(self.params.day.zip(self.params.day));
        summary.period = given.map(|(first, last)| Period { first, last }).or(summary.period);
        if summary.period.is_none() {
            summary.warnings.push(
                "the file has no dates, so missing payouts were not looked for; give first_day and last_day".into(),
            );
        }
        let covered = summary.period.filter(|period| period.first.year() >= 1970 && period.last.year() < 9000).map(
            |Period { first, last }| {
                Result::<_>::Ok(Covered {
                    start: start_of(first)?,
                    end: start_of(last)? + DAY,
                    by_booking: summary.format == Format::Camt053,
                })
            },
        );
        let file_parts = self.keep_parts(file, false, self.evidence_life()).await?;
        let digests = file_parts.iter().filter_map(|key| key.rsplit('/').next());
        let period = json(&summary.period);
        let report = Report {
            id: derived_id("rep", &[self.source.name.as_str(), &period].into_iter().chain(digests).collect::<Vec<_>>()),
            source: self.source.name.clone(),
            client: self.source.client().into(),
            name: name.into(),
            summary,
            version: 0,
            counts,
            job: self.job.id.clone(),
            reconciled_at: self.stack.host.now(),
            file_parts,
            result_parts: vec![self.stack.blobs.keep(sheet::csv([HEADER]).into(), self.evidence_life()).await?],
        };
        let mut results = Results {
            report,
            covered: covered.transpose()?,
            findings: Vec::new(),
            reported: Vec::new(),
            rows: Vec::new(),
        };
        if results.report.summary.balanced == Some(false) {
            self.settle(
                &mut results,
                &[Outcome { line: None, payout: None, kind: Some(Kind::Unbalanced), differences: Vec::new() }],
            )
            .await?;
            results.flush(self).await?;
        }
        Ok(Phase::Matching(results, Progress::new(self.keep_parts(lines, true, IN_TRANSIT).await?)))
    }

    async fn keep_parts(
        &self,
        mut file: File,
        whole_lines: bool,
        life: Option<std::time::Duration>,
    ) -> Result<Vec<String>> {
        file.rewind().or_transient(SPOOLING)?;
        let mut file = BufReader::new(file);
        let parts = std::iter::from_fn(|| {
            let mut part = Vec::new();
            let read = file.by_ref().take(PART_BYTES).read_to_end(&mut part);
            let read = read.and_then(|_| if whole_lines { file.read_until(b'\n', &mut part) } else { Ok(0) });
            read.map(|_| Some(part).filter(|part| !part.is_empty())).or_transient(SPOOLING).transpose()
        });
        let kept = parts.map(|part| async move { self.stack.blobs.keep(part?.into(), life).await });
        futures_util::TryStreamExt::try_collect(stream::iter(kept).buffered(4).boxed()).await
    }
}

/// The file's payout lines as JSON Lines, each marked if it pays what an earlier line has paid.
fn spool_lines(file: &mut File, options: &Options) -> Result<(Summary, File, Counts)> {
    file.rewind().or_transient(SPOOLING)?;
    let mut lines = BufWriter::new(tempfile::tempfile().or_transient(SPOOLING)?);
    let (mut paid, hasher, mut counts) = (HashSet::new(), RandomState::new(), Counts::default());
    let summary = read::read(file, options, |line| {
        if line.meaning == Meaning::NotAPayout {
            counts.not_payouts += 1;
            return Ok(());
        }
        let name =
            line.provider_payout_id.as_ref().or(line.reference.as_ref()).filter(|_| line.meaning == Meaning::Paid);
        let repeated = name.is_some_and(|name| !paid.insert(hasher.hash_one(name)));
        writeln!(lines, "{}", json(&StoredLine { line, repeated })).or_transient(SPOOLING)
    })?;
    Ok((summary, lines.into_inner().map_err(|error| error.into_error()).or_transient(SPOOLING)?, counts))
}
