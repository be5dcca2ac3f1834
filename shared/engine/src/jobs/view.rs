//! A job as the API and the output show it.

use jiff::Timestamp;
use rules::ids::JobId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::job::{Failure, Job, Status};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Job")]
pub struct View {
    pub id: JobId,
    pub client: String,
    pub kind: String,
    pub key: Option<String>,
    pub params: Value,
    pub status: Status,
    pub status_url: String,
    pub progress: Progress,
    pub files: Vec<FileView>,
    /// Whatever the job's kind returns. Null in lists, and until the job has ended.
    pub result: Value,
    pub error: Option<Failure>,
    pub created_at: Timestamp,
    pub finished_at: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "JobProgress")]
pub struct Progress {
    pub total_files: usize,
    pub processed_files: usize,
    pub failed_files: usize,
    pub percentage: usize,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "JobFile")]
pub struct FileView {
    pub name: String,
    pub size: u64,
    pub status: Status,
    pub error: Option<Failure>,
}

impl Job {
    pub fn view(&self, result: Option<&Value>) -> View {
        let (total, failed) = (self.files.len(), self.files.iter().filter(|file| file.error.is_some()).count());
        let files = self.files.iter().enumerate().map(|(position, file)| {
            let status = match (position < self.done, &file.error) {
                (true, None) => Status::Completed,
                (true, Some(_)) => Status::Failed,
                (false, _) if position == self.done || self.status.is_over() => self.status,
                (false, _) => Status::Pending,
            };
            FileView { name: file.name.clone(), size: file.size, status, error: file.error.clone() }
        });
        View {
            id: self.id.clone(),
            client: self.client.clone(),
            kind: self.kind.clone(),
            key: self.key.clone(),
            params: self.params.clone(),
            status: self.status,
            status_url: format!("/v1/jobs/{}", self.id),
            progress: Progress {
                total_files: total,
                processed_files: self.done.min(total) - failed,
                failed_files: failed,
                percentage: self.done * 100 / total.max(1),
            },
            files: files.collect(),
            result: result.cloned().unwrap_or_default(),
            error: self.error.clone(),
            created_at: self.created_at,
            finished_at: self.finished_at,
        }
    }
}
