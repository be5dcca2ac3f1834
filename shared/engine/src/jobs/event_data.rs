//! The `data` of a job's events.

use jiff::Timestamp;
use rules::ids::JobId;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

use super::job::{Failure, Status};
use super::view::{Progress, View};

/// A job without its `params` and `files`, which can be long and would repeat in every event.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobSummary {
    pub id: JobId,
    pub client: String,
    pub kind: String,
    pub key: Option<String>,
    pub status: Status,
    pub status_url: String,
    pub progress: Progress,
    /// Null until the job has ended. A result over 48 KiB is null too, and is at `status_url`.
    pub result: Value,
    pub error: Option<Failure>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

impl From<View> for JobSummary {
    fn from(job: View) -> Self {
        Self {
            id: job.id,
            client: job.client,
            kind: job.kind,
            key: job.key,
            status: job.status,
            status_url: job.status_url,
            progress: job.progress,
            result: job.result,
            error: job.error,
            created_at: job.created_at,
            finished_at: job.finished_at,
        }
    }
}

/// A job, and what came of one of its files.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobWithFile {
    #[serde(flatten)]
    pub job: JobSummary,
    /// The file's name.
    pub file: String,
    pub file_result: Value,
    pub file_error: Option<Failure>,
}

/// A job, and what its handler had to tell.
#[derive(Debug, Serialize, JsonSchema)]
pub struct JobWithDetail {
    #[serde(flatten)]
    pub job: JobSummary,
    /// The name of the file that the handler was called for.
    pub file: Option<String>,
    /// The `data` that the handler gave its event.
    pub detail: Value,
}
