use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use http::Method;
use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};

use super::args::{id, read_input};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, items, say, text};

const UPLOAD_TIMEOUT: Duration = Duration::from_secs(900);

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
                let job =
                    submit(&remote, json!({"kind": kind, "params": params, "key": key, "endpoint": endpoint}), &files)
                        .await?;
                let job = if wait { wait_for(&remote, job).await? } else { job };
                remote.show(&job, show).and(verdict(!wait || is_whole(&job)))
            }
            Self::List { status, limit } => {
                let columns = "id created_at kind status percent=progress/percentage key error=error/code";
                remote.show_list("/v1/jobs", json!({"status": status}), limit, columns, "jobs").await
            }
            Self::Show { id } => remote.show(&remote.get(&format!("/v1/jobs/{id}"), Value::Null).await?, show),
            Self::Cancel { id } => remote
                .show(&remote.call(Method::DELETE, &format!("/v1/jobs/{id}"), &Value::Null, None, None).await?, show),
            Self::Output { id } => {
                let job = remote.get(&format!("/v1/jobs/{id}"), Value::Null).await?;
                remote.print_parts(&format!("/v1/jobs/{id}/output"), items(&job["result"]["parts"]).len().max(1)).await
            }
            Self::Secrets => {
                remote.show_list("/v1/jobs/secrets", json!({}), usize::MAX, "kind secret", "derived secrets").await
            }
        }
    }
}

pub fn is_whole(job: &Value) -> bool {
    job["status"] == "completed" && job["progress"]["failed_files"] == 0
}

/// Drawn on standard error, and only on a terminal.
fn progress(length: u64) -> anyhow::Result<ProgressBar> {
    let bar = ProgressBar::new(length)
        .with_style(ProgressStyle::with_template("{spinner} {bar:30} {percent:>3}% {elapsed} {msg}")?);
    bar.enable_steady_tick(Duration::from_millis(100));
    Ok(bar)
}

async fn upload(remote: &Remote, path: &Path) -> anyhow::Result<Value> {
    let (bytes, name) = (read_input(path)?, path.file_name().unwrap_or(path.as_os_str()).to_string_lossy());
    let mut upload = remote.post("/v1/uploads", json!({"name": name, "size": bytes.len()})).await?;
    let request = http::Request::put(text(&upload["url"])).header("content-length", bytes.len()).body(bytes.into())?;
    let answer = remote.http.send_within(UPLOAD_TIMEOUT, request).await.map_err(anyhow::Error::from_boxed)?;
    ensure!(answer.status().is_success(), "the bucket answered {}", answer.status());
    Ok(upload["id"].take())
}

pub async fn submit(remote: &Remote, mut submission: Value, files: &[PathBuf]) -> anyhow::Result<Value> {
    let (bar, mut uploads) = (progress(files.len() as u64)?.with_message("uploading"), Vec::new());
    for path in bar.wrap_iter(files.iter()) {
        uploads.push(upload(remote, path).await.with_context(|| format!("{} was not uploaded", path.display()))?);
    }
    bar.finish_and_clear();
    submission["uploads"] = uploads.into();
    remote.post("/v1/jobs", submission).await
}

pub async fn wait_for(remote: &Remote, mut job: Value) -> anyhow::Result<Value> {
    let (bar, path, mut wait) = (progress(100)?, text(&job["status_url"]), Duration::from_millis(25));
    while job["finished_at"].is_null() {
        bar.set_position(job["progress"]["percentage"].as_u64().unwrap_or(0));
        bar.set_message(format!("{} {}", text(&job["id"]), text(&job["status"])));
        tokio::time::sleep(wait).await;
        wait = (wait * 2).min(Duration::from_secs(1));
        job = remote.get(&path, Value::Null).await?;
    }
    bar.finish_and_clear();
    Ok(job)
}

pub fn show(job: &Value) {
    screen::fields(job, "id kind key status progress created_at finished_at error=error/code because=error/message");
    if !items(&job["files"]).is_empty() {
        say("");
        screen::table(items(&job["files"]), "name size status error=error/code because=error/message");
    }
    if !job["result"].is_null() {
        say(format!("\n{:#}", job["result"]));
    }
}
