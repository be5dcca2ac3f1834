//! A retry storm at five times the rate at which the stack can keep up with events.

use std::time::Instant;

use anyhow::{Result, ensure};

use crate::stack::{Stack, at_rate, for_each, percentile};

const EVENTS: usize = 10_000;
const STORM_S: f64 = 10.0;

pub async fn run(stack: &Stack) -> Result<()> {
    let began = Instant::now();
    for_each(0..EVENTS, 16, |number| stack.post_event(number)).await?;
    stack.until_decided(EVENTS).await?;
    let sustained = EVENTS as f64 / began.elapsed().as_secs_f64();

    // Nine in ten are retries of events that it has.
    let (count, began) = ((sustained * 5.0 * STORM_S) as usize, Instant::now());
    let answers = at_rate(count, sustained * 5.0, |number| {
        stack.post_event(if number % 10 == 0 { EVENTS + number } else { number % EVENTS })
    })
    .await?;
    let sent_per_s = count as f64 / began.elapsed().as_secs_f64();
    let accepted: Vec<_> = answers.iter().filter(|(status, _)| *status == 202).map(|(_, took)| *took).collect();
    let refused = answers.iter().filter(|(status, _)| *status == 503).count();
    ensure!(accepted.len() + refused == count, "some answers were neither 202 nor 503");
    stack.until_decided(EVENTS + accepted.len()).await?;
    println!("sustained: {sustained:.0} events a second");
    println!(
        "storm: {count} requests at {sent_per_s:.0} a second; {refused} got 503; every one acknowledged was decided"
    );
    println!("p95 acknowledgement: {:.1?}", percentile(accepted, 95));
    Ok(())
}
