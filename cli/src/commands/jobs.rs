use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use shared::engine::jobs::uploads::UploadLink;
use shared::engine::jobs::{FileView, Status, View as Job};
use shared::formats::sheet;
use shared::rules::jobs::RECONCILE;
use shared::web::api::models::KindSecret;

use super::answer::Answer;
use super::args::{id, read_input};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, Columns, say, text};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);

const JOBS: &Columns<Job> = &[
    ("id", |job| text(&job.id)),
    ("created_at", |job| text(&job.created_at)),
    ("kind", |job| text(&job.kind)),
    ("status", |job| text(&job.status)),
    ("percent", |job| text(&job.progress.percentage)),
    ("key", |job| text(&job.key)),
    ("error", |job| text(&job.error.as_ref().map(|error| &error.code))),
];

const FILES: &Columns<FileView> = &[
    ("name", |file| text(&file.name)),
    ("size", |file| text(&file.size)),
    ("status", |file| text(&file.status)),
    ("error", |file| text(&file.error.as_ref().map(|error| &error.code))),
    ("because", |file| text(&file.error.as_ref().map(|error| &error.message))),
];

const SECRETS: &Columns<KindSecret> =
    &[("kind", |derived| text(&derived.kind)), ("secret", |derived| text(&derived.secret))];

#[derive(Serialize)]
pub struct NewJob {
    pub kind: String,
    pub params: Value,
    pub key: Option<String>,
    pub endpoint: Option<String>,
}

impl NewJob {
    pub fn reconcile(params: Value) -> Self {
        Self { kind: RECONCILE.into(), params, key: None, endpoint: None }
    }
}

#[derive(Serialize)]
struct Submission {
    #[serde(flatten)]
    job: NewJob,
    uploads: Vec<String>,
}

/// What the results of an export and of a reconciliation have in common.
#[derive(Deserialize)]
struct CsvResult {
    parts: Vec<String>,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Upload files and start a job on them
    #[command(
        after_help = "Examples:\n  settlehook jobs submit identity passport.jpg --key customer-42 --wait\n  settlehook jobs submit export --wait"
    )]
    Submit {
        kind: String,
        files: Vec<PathBuf>,
        /// A JSON object for the kind
        #[arg(long, default_value = "{}", value_parser = |text: &str| serde_json::from_str::<Value>(text))]
        params: Value,
        /// A business key: if a job with it is running or has completed, that one is returned
        #[arg(long)]
        key: Option<String>,
        /// An endpoint to tell when the job ends
        #[arg(long)]
        endpoint: Option<String>,
        /// Wait for the end, and exit 1 unless every file was processed
        #[arg(long)]
        wait: bool,
    },
    /// List jobs, newest first
    List {
        #[arg(long, value_parser = ["pending", "processing", "completed", "failed", "cancelled"])]
        status: Option<String>,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show one job with its files and result
    Show {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Stop a job that has not ended
    Cancel {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Print the CSV of a finished export or reconciliation
    Output {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Show the secrets that sign calls to handlers whose kinds name none
    Secrets,
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Submit { kind, files, params, key, endpoint, wait } => {
                let job = submit(&remote, NewJob { kind, params, key, endpoint }, &files).await?;
                let job = if wait { wait_for(&remote, job).await? } else { job };
                remote.show(&job, show).and(verdict(!wait || is_whole(&job)))
            }
            Self::List { status, limit } => {
                remote.show_list("/v1/jobs", json!({"status": status}), limit, JOBS, "jobs").await
            }
            Self::Show { id } => remote.show(&remote.get(&format!("/v1/jobs/{id}")).await?, show),
            Self::Cancel { id } => remote.show(&remote.delete(&format!("/v1/jobs/{id}")).await?, show),
            Self::Output { id } => {
                let job: Job = remote.get(&format!("/v1/jobs/{id}")).await?;
                let parts = CsvResult::deserialize(&job.result).map_or(0, |result| result.parts.len());
                // Of a job with no CSV, the first part is asked for all the same, so that the API says why.
                remote.print_parts(&format!("/v1/jobs/{id}/output"), parts.max(1), sheet::rewritten).await
            }
            Self::Secrets => {
                remote.show_list("/v1/jobs/secrets", json!({}), usize::MAX, SECRETS, "derived secrets").await
            }
        }
    }
}

pub fn is_whole(job: &Job) -> bool {
    job.status == Status::Completed && job.progress.failed_files == 0
}

/// Drawn on standard error, and only on a terminal.
fn progress(length: u64) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::new(length)
        .with_style(ProgressStyle::with_template("{spinner} {bar:30} {percent:>3}% {elapsed} {msg}")?);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}

/// Returns the upload's id.
async fn upload(remote: &Remote, path: &Path) -> anyhow::Result<String> {
    let (bytes, name) = (read_input(path)?, path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let link: UploadLink = remote.post("/v1/uploads", json!({"name": name, "size": bytes.len()})).await?;
    let request = http::Request::put(&link.url).header("content-length", bytes.len()).body(bytes.into())?;
    let answer = remote.client.http.send_within(UPLOAD_TIMEOUT, request).await.map_err(anyhow::Error::from_boxed)?;
    ensure!(answer.status().is_success(), "the bucket answered {}", answer.status());
    Ok(link.id.to_string())
}

pub async fn submit(remote: &Remote, job: NewJob, files: &[PathBuf]) -> anyhow::Result<Answer<Job>> {
    let (bar, mut uploads) = (progress(files.len() as u64)?.with_message("uploading"), Vec::new());
    for path in bar.wrap_iter(files.iter()) {
        uploads.push(upload(remote, path).await.with_context(|| format!("{} was not uploaded", path.display()))?);
    }
    bar.finish_and_clear();
    remote.post("/v1/jobs", Submission { job, uploads }).await
}

pub async fn wait_for(remote: &Remote, mut job: Answer<Job>) -> anyhow::Result<Answer<Job>> {
    let (bar, mut wait) = (progress(100)?, Duration::from_millis(25));
    while job.finished_at.is_none() {
        bar.set_position(job.progress.percentage as u64);
        bar.set_message(format!("{} {}", text(&job.id), text(&job.status)));
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(Duration::from_secs(1));
        job = remote.get(&job.status_url).await?;
    }
    bar.finish_and_clear();
    Ok(job)
}

fn show(job: &Job) {
    screen::fields([
        ("id", text(&job.id)),
        ("kind", text(&job.kind)),
        ("key", text(&job.key)),
        ("status", text(&job.status)),
        ("progress", text(&job.progress)),
        ("created_at", text(&job.created_at)),
        ("finished_at", text(&job.finished_at)),
        ("error", text(&job.error.as_ref().map(|error| &error.code))),
        ("because", text(&job.error.as_ref().map(|error| &error.message))),
    ]);
    if !job.files.is_empty() {
        say("");
        screen::table(&job.files, FILES);
    }
    if !job.result.is_null() {
        say(format!("\n{:#}", job.result));
    }
}
