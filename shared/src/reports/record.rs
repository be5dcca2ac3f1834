//! A reconciled report, kept as evidence after its job has expired.

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::read::Summary;
use crate::Stack;
use crate::error::{Code, Result};
use crate::store::{Condition, Contention, Index, Item, Key, Listing, Page, PageRequest, Write};
use crate::text::json;

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Counts {
    pub matched: u64,
    pub mismatched: u64,
    pub unknown_to_us: u64,
    pub missing_from_report: u64,
    /// Missing, but near the period's edge. These are not breaks.
    pub timing_differences: u64,
    pub unbalanced: u64,
    /// Lines that are not about payouts at all.
    pub not_payouts: u64,
}

impl Counts {
    pub fn breaks(&self) -> u64 {
        self.mismatched + self.unknown_to_us + self.missing_from_report + self.unbalanced
    }

    pub fn plus(self, other: Self) -> Self {
        Self {
            matched: self.matched + other.matched,
            mismatched: self.mismatched + other.mismatched,
            unknown_to_us: self.unknown_to_us + other.unknown_to_us,
            missing_from_report: self.missing_from_report + other.missing_from_report,
            timing_differences: self.timing_differences + other.timing_differences,
            unbalanced: self.unbalanced + other.unbalanced,
            not_payouts: self.not_payouts + other.not_payouts,
        }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Report {
    /// Derived from the source and the file's bytes.
    pub id: String,
    pub source: String,
    pub client: String,
    pub name: String,
    #[serde(flatten)]
    pub summary: Summary,
    /// 1 for the first file that covers its period, 2 for a corrected one, and so on.
    pub version: usize,
    pub counts: Counts,
    pub job: String,
    pub reconciled_at: Timestamp,
    /// The blobs of the file, and of the results as CSV.
    pub file_parts: Vec<String>,
    pub result_parts: Vec<String>,
}

fn key(id: &str) -> Key {
    Key::new(format!("report#{id}"), "report")
}

impl Report {
    /// Stores it under its version among the period's reports. The same file again keeps its first record.
    pub(super) async fn keep(&mut self, stack: &Stack) -> Result<()> {
        let period = Key::new(format!("report_period#{}", self.source), json(&self.summary.period));
        let mut contention = Contention::new(&stack.host);
        loop {
            if let Some(first) = stack.store.get_doc::<Self>(&key(&self.id)).await? {
                self.version = first.version;
                return Ok(());
            }
            let earlier: u64 = stack.store.get_doc(&period).await?.unwrap_or(0);
            self.version = earlier as usize + 1;
            let item = Item::new(&key(&self.id), self)
                .listed(Index::All, "reports".into(), self.reconciled_at, &self.id)
                .listed(Index::Client, format!("reports#{}", self.client), self.reconciled_at, &self.id);
            let count = Item::new(&period, &(earlier + 1)).versioned(earlier + 1);
            if stack
                .store
                .write(&[Write::Put(item, Condition::Absent), Write::Put(count, Condition::Version(earlier))])
                .await?
                .is_written()
            {
                return Ok(());
            }
            contention.wait().await?;
        }
    }
}

pub async fn list(stack: &Stack, client: Option<&str>, page: &PageRequest) -> Result<Page<Report>> {
    stack.store.list_docs(&Listing::owned("reports", client), page).await
}

pub async fn get(stack: &Stack, client: Option<&str>, id: &str) -> Result<Report> {
    let found = stack.store.get_owned(&key(id), client, |report: &Report| Some(&report.client)).await?;
    found.map(|(report, _)| report).ok_or_else(|| Code::NotFound.because(format!("there is no report {id}")))
}

pub async fn part(stack: &Stack, parts: &[String], part: usize) -> Result<Bytes> {
    stack
        .blobs
        .load(parts.get(part).ok_or_else(|| Code::NotFound.because(format!("there are only {} parts", parts.len())))?)
        .await
}

impl Report {
    /// Whether it covers the day of the line that opened `found`, or a later one.
    pub(super) fn supersedes(&self, found: &super::breaks::Break) -> bool {
        self.summary.period.map(|period| period.last) >= found.line.as_ref().and_then(|line| line.date)
    }
}
