//! The result of a `reconcile` job. It is stored with the job, so a field that is added needs a default.

use formats::reports::Summary;
use rules::ids::ReportId;
use rules::payouts::approval::Word;
use serde::{Deserialize, Serialize};

use super::results::{Finding, MAX_FINDINGS, Results};
use crate::reports::record::{Counts, Posting, word_in_format_1};

#[derive(Debug, Serialize, Deserialize)]
pub struct Reconciled {
    pub dry_run: bool,
    /// Of all the reports together.
    pub counts: Counts,
    pub breaks: u64,
    /// The first few. The CSV has them all.
    pub findings: Vec<Finding>,
    pub reports: Vec<ReconciledReport>,
    /// The blobs of the CSV.
    pub parts: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct ReconciledReport {
    pub id: ReportId,
    pub name: String,
    pub version: usize,
    pub summary: Summary,
    pub counts: Counts,
    #[serde(default = "word_in_format_1")]
    pub word: Word,
    #[serde(default)]
    pub would_post: Vec<Posting>,
}

impl Reconciled {
    pub(super) fn of(files: Vec<Results>, dry_run: bool) -> Self {
        let mut findings = Vec::new();
        let mut reports = Vec::new();
        let mut parts = Vec::new();
        for Results { report, findings: found, .. } in files {
            findings.extend(found);
            // Each report's first part is the CSV's header, which is wanted once.
            let headers = if reports.is_empty() { 0 } else { 1 };
            parts.extend(report.result_parts.into_iter().skip(headers));
            reports.push(ReconciledReport {
                id: report.id,
                name: report.name,
                version: report.version,
                summary: report.summary,
                counts: report.counts,
                word: report.word,
                would_post: report.would_post,
            });
        }
        findings.truncate(MAX_FINDINGS);
        let counts = reports.iter().fold(Counts::default(), |sum, report| sum.plus(report.counts));
        Self { dry_run, counts, breaks: counts.breaks(), findings, reports, parts }
    }
}
