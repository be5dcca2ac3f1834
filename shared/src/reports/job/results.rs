//! What a file's reconciliation has come to so far.

use serde::{Deserialize, Serialize};

use super::Run;
use crate::error::Result;
use crate::payouts::Payout;
use crate::reports::breaks::{self, Break, Difference, Kind, State};
use crate::reports::judge::Covered;
use crate::reports::read::Line;
use crate::reports::record::Report;
use crate::sheet;
use crate::text::{excerpt, label};

/// Shown with the job. The CSV has them all.
pub const MAX_FINDINGS: usize = 25;
pub const HEADER: [&str; 10] = [
    "file",
    "line",
    "result",
    "payout_id",
    "provider_payout_id",
    "reference",
    "amount",
    "currency",
    "status",
    "detail",
];

#[derive(Serialize, Deserialize)]
pub struct Results {
    pub report: Report,
    pub covered: Option<Covered>,
    pub findings: Vec<Finding>,
    /// Blobs that list the payouts that had a line.
    pub reported: Vec<String>,
    /// This step's CSV rows.
    #[serde(skip)]
    pub rows: Vec<[String; 10]>,
}

/// A provider account that a fetched statement lacks, because the provider refused to list it.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct UnreadAccount {
    pub account: String,
    pub why: String,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Finding {
    pub result: Kind,
    pub line: Option<u64>,
    pub payout_id: Option<String>,
    pub detail: String,
    pub differences: Vec<Difference>,
}

/// A line, a payout, or both, and what is wrong with them.
pub struct Outcome<'a> {
    pub line: Option<&'a Line>,
    pub payout: Option<&'a Payout>,
    /// `None` for a match.
    pub kind: Option<Kind>,
    pub differences: Vec<Difference>,
}

impl Outcome<'_> {
    fn detail(&self, report: &Report) -> String {
        let differences = self
            .differences
            .iter()
            .map(|it| format!("{} is {} in the report and {} here", it.field, it.theirs, it.ours));
        match (self.kind, self.line, self.payout) {
            (Some(Kind::UnknownToUs), Some(line), _) => {
                format!("no payout of ours is {}, for {} {}", name_of(line), line.amount, line.currency.code())
            }
            (Some(Kind::Timing), _, Some(payout)) => format!(
                "{} for {} is not in the report, and is near its edge",
                payout.terms.reference, payout.terms.money
            ),
            (Some(Kind::MissingFromReport), _, Some(payout)) => {
                format!("{} for {} is not in the report", payout.terms.reference, payout.terms.money)
            }
            (Some(Kind::Unbalanced), _, _) => excerpt(&report.summary.warnings.join("; ")),
            _ => differences.collect::<Vec<_>>().join("; "),
        }
    }

    pub fn break_id(&self, report: &Report) -> String {
        let subject =
            self.payout.map(|payout| payout.id.clone()).or(self.line.map(|line| subject_of(line, &report.id)));
        breaks::id_of(&report.source, &subject.unwrap_or(report.id.clone()))
    }

    pub fn as_break(&self, run: &Run, report: &Report) -> Option<Break> {
        Some(Break {
            id: self.break_id(report),
            state: if self.kind? == Kind::Timing { State::Timing } else { State::Open },
            kind: self.kind?,
            detail: self.detail(report),
            source: report.source.clone(),
            client: report.client.clone(),
            report: report.id.clone(),
            payout_id: self.payout.map(|payout| payout.id.clone()),
            line: self.line.cloned(),
            differences: self.differences.clone(),
            opened_at: run.stack.host.now(),
            closed: None,
            version: 0,
        })
    }
}

fn name_of(line: &Line) -> &str {
    line.provider_payout_id.as_deref().or(line.reference.as_deref()).unwrap_or("this line without an id")
}

/// A line that names nothing is known by its place in its file.
pub fn subject_of(line: &Line, report_id: &str) -> String {
    let is_named = line.provider_payout_id.is_some() || line.reference.is_some();
    if is_named { breaks::line_subject(name_of(line)) } else { format!("{report_id} {}", line.line) }
}

impl Results {
    pub fn note(&mut self, outcome: &Outcome) {
        let (detail, counts) = (outcome.detail(&self.report), &mut self.report.counts);
        *match outcome.kind {
            None => &mut counts.matched,
            Some(Kind::Mismatched) => &mut counts.mismatched,
            Some(Kind::UnknownToUs) => &mut counts.unknown_to_us,
            Some(Kind::MissingFromReport) => &mut counts.missing_from_report,
            Some(Kind::Timing) => &mut counts.timing_differences,
            Some(Kind::Unbalanced) => &mut counts.unbalanced,
        } += 1;
        let (line, payout_id) = (outcome.line.map(|line| line.line), outcome.payout.map(|payout| payout.id.clone()));
        let (provider_payout_id, reference, amount, currency, status) = match (outcome.line, outcome.payout) {
            (Some(line), _) => (
                line.provider_payout_id.clone(),
                line.reference.clone(),
                line.amount.to_string(),
                line.currency.code(),
                line.status.clone(),
            ),
            (None, Some(Payout { provider_payout_id, terms, state, .. })) => (
                provider_payout_id.clone(),
                Some(terms.reference.clone()),
                terms.money.amount.to_string(),
                terms.money.currency.code(),
                label(state),
            ),
            (None, None) => Default::default(),
        };
        self.rows.push([
            self.report.name.clone(),
            line.map(|line| line.to_string()).unwrap_or_default(),
            outcome.kind.map_or("matched".into(), |kind| label(&kind)),
            payout_id.clone().unwrap_or_default(),
            provider_payout_id.unwrap_or_default(),
            reference.unwrap_or_default(),
            amount,
            currency.into(),
            status,
            detail.clone(),
        ]);
        if let Some(result) = outcome.kind.filter(|_| self.findings.len() < MAX_FINDINGS) {
            self.findings.push(Finding {
                result,
                line,
                payout_id,
                detail: excerpt(&detail),
                differences: outcome.differences.clone(),
            });
        }
    }

    /// Whether this step's rows are as many as one part should hold.
    pub fn is_full(&self) -> bool {
        self.rows.len() >= 10_000
    }

    pub async fn flush(&mut self, run: &Run<'_>) -> Result<()> {
        if !self.rows.is_empty() {
            let csv = sheet::csv(std::mem::take(&mut self.rows));
            self.report.result_parts.push(run.stack.blobs.keep(csv.into(), run.evidence_life()).await?);
        }
        Ok(())
    }
}
