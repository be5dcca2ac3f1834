//! Verifies the whole ledger once a day, a few seconds in each of the poller's passes.

use jiff::{SignedDuration, Timestamp};
use platform::metrics::Metric;
use platform::store::{Condition, Item, Key, Write};
use rules::Result;
use serde::{Deserialize, Serialize};

use super::{Findings, Position};
use crate::stack::Stack;

const EVERY: SignedDuration = SignedDuration::from_hours(24);
/// Sooner after a problem, so that the alarm clears once it is mended.
const AGAIN_AFTER_PROBLEM: SignedDuration = SignedDuration::from_mins(15);
const BUDGET: SignedDuration = SignedDuration::from_secs(10);

#[derive(Debug, Default, Serialize, Deserialize)]
struct Schedule {
    version: u64,
    position: Option<Position>,
    problems_so_far: usize,
    finished_at: Option<Timestamp>,
    problems_last_pass: usize,
}

pub async fn verify_some(stack: &Stack) -> Result<()> {
    let key = Key::new("verification", "schedule");
    let mut schedule: Schedule = stack.store.get_doc(&key).await?.unwrap_or_default();
    let rest = if schedule.problems_last_pass > 0 { AGAIN_AFTER_PROBLEM } else { EVERY };
    if schedule.position.is_some() || schedule.finished_at.is_none_or(|at| at + rest <= stack.host.now()) {
        let mut findings = Findings::default();
        schedule.position = super::run(stack, schedule.position.unwrap_or_default(), BUDGET, &mut findings).await?;
        stack.host.log("ledger_verified", &findings);
        schedule.problems_so_far += findings.problems.len();
        if schedule.position.is_none() {
            schedule.problems_last_pass = std::mem::take(&mut schedule.problems_so_far);
            schedule.finished_at = Some(stack.host.now());
        }
        let unchanged = Condition::Version(schedule.version);
        schedule.version += 1;
        // If an overlapping pass got in first, its progress stands.
        stack
            .store
            .write(&[Write::Put(Item::new(&key, &schedule).versioned(schedule.version), unchanged)])
            .await
            .map(drop)?;
    }
    let problems = schedule.problems_so_far.max(schedule.problems_last_pass);
    stack.host.measure(Metric::LedgerProblems, problems as u64);
    Ok(())
}
