//! What jobs can do. Built-in kinds and the user's own go through one trait.

use std::time::Duration;

use async_trait::async_trait;
use rules::error::OrCorrupt;
use rules::text::excerpt;
use rules::{Code, Result};
use serde::Deserialize;
use serde_json::Value;

use super::job::{Failure, Job};
use crate::settings::Schedule;
use crate::stack::Stack;

pub enum Advance {
    /// The file needs another step, from this checkpoint.
    More(Value),
    /// `events` are names and data of the kind's own events.
    Done {
        result: Value,
        events: Vec<(String, Value)>,
    },
    Failed(Failure),
}

#[async_trait]
pub trait JobKind: Send + Sync {
    /// Refuses a submission that could never run.
    fn check(&self, stack: &Stack, client: &str, params: &Value, files: usize) -> Result<()>;

    /// Works on the job's next file. A transient error is tried again, and a refusal fails the file.
    async fn advance(&self, stack: &Stack, job: &Job) -> Result<Advance>;

    /// The job's result, from one result for each file; a failed file's is null.
    fn result(&self, job: &Job, results: Vec<Value>) -> Value;

    /// Whether a business key stands for one submission's params and files, and not for any under that key.
    fn keys_by_content(&self) -> bool {
        false
    }

    fn timeout(&self) -> Duration {
        Duration::from_secs(30)
    }

    fn retry_schedule(&self) -> Vec<Duration> {
        default_retries()
    }
}

pub(crate) fn default_retries() -> Vec<Duration> {
    Schedule::of(&[2, 10, 30, 120, 600, 1800, 3600]).0
}

/// A kind's `params`, or a refusal that names the field at fault.
pub fn params<T: serde::de::DeserializeOwned>(params: &Value) -> Result<T> {
    serde_path_to_error::deserialize(params)
        .map_err(|error| Code::InvalidRequest.because(format!("params: {}", excerpt(&error.to_string()))))
}

/// Where a built-in kind left off.
pub fn checkpoint<T: serde::de::DeserializeOwned + Default>(job: &Job) -> Result<T> {
    let checkpoint = Option::deserialize(&job.checkpoint).or_corrupt(|| format!("the checkpoint of job {}", job.id))?;
    Ok(checkpoint.unwrap_or_default())
}
