//! A job as it is stored.

use std::time::Duration;

use jiff::Timestamp;
use platform::store::{Item, Key, Store};
use rules::access::Actor;
use rules::ids::{EndpointId, JobId};
use rules::text::label;
use rules::time::DAY;
use rules::{Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "JobStatus")]
pub enum Status {
    Pending,
    Processing,
    Completed,
    Failed,
    Cancelled,
}

impl Status {
    pub const ALL: [Self; 5] = [Self::Pending, Self::Processing, Self::Completed, Self::Failed, Self::Cancelled];

    pub fn is_over(self) -> bool {
        !matches!(self, Self::Pending | Self::Processing)
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub code: String,
    pub message: String,
}

impl From<&Error> for Failure {
    fn from(error: &Error) -> Self {
        Self { code: label(&error.code()), message: error.to_string() }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct File {
    pub name: String,
    pub content_type: Option<String>,
    pub size: u64,
    pub blob: String,
    pub error: Option<Failure>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Job {
    pub id: JobId,
    pub client: String,
    pub kind: String,
    pub key: Option<String>,
    pub params: Value,
    /// An endpoint that is told when the job ends.
    pub endpoint: Option<EndpointId>,
    /// `None` for a job that the schedule started.
    pub submitted_by: Option<Actor>,
    pub status: Status,
    pub files: Vec<File>,
    /// How many files are done, which is also the position of the next.
    pub done: usize,
    /// How far the kind has come within the next file.
    pub checkpoint: Value,
    /// Leases taken since the last step that got anywhere.
    pub tries: usize,
    pub error: Option<Failure>,
    pub due_at: Option<Timestamp>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
    pub version: u64,
}

impl Job {
    pub fn key_of(id: &JobId) -> Key {
        Key::new(format!("job#{id}"), "job")
    }

    /// Where one file's result waits until the job ends.
    pub(super) fn result_key(&self, position: usize) -> Key {
        Key::new(Self::key_of(&self.id).pk, format!("result#{position:03}"))
    }

    /// The results of the files that are done.
    pub async fn earlier_results(&self, store: &Store) -> Result<Vec<Value>> {
        store
            .get_many(&(0..self.done).map(|position| self.result_key(position)).collect::<Vec<_>>())
            .await?
            .iter()
            .map(Item::doc)
            .collect()
    }

    pub fn file(&self) -> Option<&File> {
        self.files.get(self.done)
    }

    /// The same for every try at the current file.
    pub fn idempotency_key(&self) -> String {
        format!("{}-{}", self.id, self.done)
    }
}

/// How long a job is kept after it has ended.
pub(super) const LIFE: Duration = Duration::from_secs(7 * DAY.as_secs());
