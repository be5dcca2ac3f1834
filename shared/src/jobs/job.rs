//! A job as it is stored.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::Error;
use crate::keys::Actor;
use crate::store::{Item, Key, Store};
use crate::text::label;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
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

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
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
    pub id: String,
    pub client: String,
    pub kind: String,
    pub key: Option<String>,
    pub params: Value,
    /// An endpoint that is told when the job ends.
    pub endpoint: Option<String>,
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
    pub fn key_of(id: &str) -> Key {
        Key::new(format!("job#{id}"), "job")
    }

    /// Where one file's result waits until the job ends.
    pub(super) fn result_key(&self, position: usize) -> Key {
        Key::new(Self::key_of(&self.id).pk, format!("result#{position:03}"))
    }

    /// The results of the files that are done.
    pub async fn earlier_results(&self, store: &Store) -> crate::Result<Vec<Value>> {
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

    pub fn view(&self, result: Option<&Value>) -> Value {
        let (total, failed) = (self.files.len(), self.files.iter().filter(|file| file.error.is_some()).count());
        let files = self.files.iter().enumerate().map(|(position, file)| {
            let status = match (position < self.done, &file.error) {
                (true, None) => Status::Completed,
                (true, Some(_)) => Status::Failed,
                (false, _) if position == self.done || self.status.is_over() => self.status,
                (false, _) => Status::Pending,
            };
            json!({"name": file.name, "size": file.size, "status": status, "error": file.error})
        });
        json!({
            "id": self.id,
            "client": self.client,
            "kind": self.kind,
            "key": self.key,
            "params": self.params,
            "status": self.status,
            "status_url": format!("/v1/jobs/{}", self.id),
            "progress": {
                "total_files": total,
                "processed_files": self.done.min(total) - failed,
                "failed_files": failed,
                "percentage": self.done * 100 / total.max(1),
            },
            "files": files.collect::<Value>(),
            "result": result,
            "error": self.error,
            "created_at": self.created_at,
            "finished_at": self.finished_at,
        })
    }
}
