//! A burst of 1,000 submissions, then 100 a second. Each job has one file, calls a handler and notifies an endpoint.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use anyhow::{Result, ensure};
use serde_json::json;

use crate::stack::{KEY, Stack, at_rate, for_each, percentile, until};

const BURST: usize = 1000;
const STEADY: usize = 3000;

async fn submit(stack: &Stack) -> Result<()> {
    let part = |naming: &str, content: &str| {
        format!("--edge\r\nContent-Disposition: form-data; {naming}\r\n\r\n{content}\r\n")
    };
    let body =
        part("name=\"kind\"", "check") + &part("name=\"files\"; filename=\"a\"", &"x".repeat(1000)) + "--edge--\r\n";
    let request = http::Request::post(format!("{}/v1/jobs", stack.api.url))
        .header("content-type", "multipart/form-data; boundary=edge");
    let answer = stack.api.http.send(request.header("authorization", format!("Bearer {KEY}")).body(body.into())?).await;
    let status = answer.map_err(anyhow::Error::from_boxed)?.status();
    ensure!(status == 202, "a submission got {status}");
    Ok(())
}

pub async fn run(stack: &Stack) -> Result<()> {
    stack
        .api
        .post("/v1/endpoints", json!({"url": format!("{}/hook", stack.receiver), "events": ["job.completed"]}))
        .await?;
    let notified = async |jobs| until(async || Ok(stack.hooks.load(Relaxed) >= jobs)).await;

    let began = Instant::now();
    for_each(0..BURST, BURST, |_| submit(stack)).await?;
    let accepted = began.elapsed();
    notified(BURST).await?;
    println!("{BURST} at once: all accepted in {accepted:.1?}, all completed and notified in {:.1?}", began.elapsed());

    let began = Instant::now();
    let times = at_rate(STEADY, 100.0, |_| submit(stack)).await?.into_iter().map(|((), took)| took).collect();
    let submitted = began.elapsed();
    notified(BURST + STEADY).await?;
    println!(
        "{STEADY} at 100 a second: p95 submission {:.1?}, the last notified {:.1?} after the last submission",
        percentile(times, 95),
        began.elapsed() - submitted
    );
    let completed = stack.api.list("/v1/jobs", json!({"status": "completed"}), usize::MAX).await?.len();
    ensure!(completed == BURST + STEADY, "only {completed} completed");
    Ok(())
}
