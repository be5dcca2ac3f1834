//! Works on a job that is due, for as long as one invocation can.

use std::time::Duration;

use jiff::Timestamp;
use platform::batch::Again;
use platform::store::{Condition, Item, Key, Write};
use rules::error::OrTransient;
use rules::time::at_once;
use rules::{Code, Error, Result};
use serde_json::Value;

use super::commit::Change;
use super::event_data::{JobWithDetail, JobWithFile};
use super::job::{Failure, Job, Status};
use super::kind::{Advance, JobKind};
use crate::stack::Stack;

/// No step begins later than this into an invocation, so that the longest still ends in time.
const BEGIN_STEPS_FOR: Duration = Duration::from_secs(15);
const LEASE_MARGIN: Duration = Duration::from_secs(10);

/// Finds a kind by its name.
pub type Kinds = for<'a> fn(&'a Stack, &str) -> Result<Box<dyn JobKind + 'a>>;

pub async fn run(stack: &Stack, kinds: Kinds, key: &Key) -> Result<Again> {
    // A job that is gone has expired, which it does only after it has ended.
    let job = stack.store.get_doc::<Job>(key).await?.filter(|job| job.due_at.is_some_and(|at| at <= stack.host.now()));
    let Some(job) = job else { return Ok(None) };
    let kind = match kinds(stack, &job.kind) {
        Ok(kind) => kind,
        Err(gone) => return fail(stack, &job, &gone).await,
    };
    let runner = Runner { stack, kind: &*kind, last_start: stack.host.now() + BEGIN_STEPS_FOR };
    let mut next = runner.lease(&job).commit(stack).await?;
    while let Some(job) = next {
        let (change, goes_on) = runner.advance(&job).await?;
        next = change.commit(stack).await?;
        if !goes_on {
            return Ok(next.and_then(|job| job.due_at));
        }
    }
    Ok(None)
}

async fn fail(stack: &Stack, job: &Job, error: &Error) -> Result<Again> {
    let mut change = Change::of(job);
    change.job.error = Some(error.into());
    change.end(stack, Status::Failed, None);
    change.commit(stack).await.map(|_| None)
}

struct Runner<'a> {
    stack: &'a Stack,
    kind: &'a dyn JobKind,
    last_start: Timestamp,
}

impl Runner<'_> {
    fn hold(&self, job: &mut Job) {
        job.tries += 1;
        job.due_at = Some(self.stack.host.now() + self.kind.timeout() + LEASE_MARGIN);
    }

    fn lease(&self, job: &Job) -> Change {
        let mut change = Change::of(job);
        self.hold(&mut change.job);
        if job.status == Status::Pending {
            change.job.status = Status::Processing;
            change.raise(self.stack, "started");
        }
        change
    }

    /// The change that one step makes, and whether it keeps the lease for another.
    async fn advance(&self, job: &Job) -> Result<(Change, bool)> {
        let (stack, schedule, mut change) = (self.stack, self.kind.retry_schedule(), Change::of(job));
        let exhausted = |why: String| Advance::Failed((&Code::RetriesExhausted.because(why)).into());
        let advanced = if job.tries > schedule.len() + 1 {
            Ok(exhausted("the worker died on every try".into()))
        } else {
            tokio::time::timeout(self.kind.timeout(), self.kind.advance(stack, job))
                .await
                .or_transient("waiting for the step")
                .flatten()
        };
        let advance = match (advanced, schedule.get(job.tries - 1)) {
            (Ok(advance), _) => advance,
            (Err(fault @ Error::Transient { .. }), Some(wait)) => {
                stack.host.warn(&job.id, &fault);
                change.job.due_at = Some(stack.host.now() + stack.host.jitter(*wait));
                return Ok((change, false));
            }
            (Err(fault @ Error::Transient { .. }), None) => exhausted(fault.to_string()),
            (Err(refusal), _) => Advance::Failed((&refusal).into()),
        };
        match advance {
            Advance::More(checkpoint) => change.job.checkpoint = checkpoint,
            Advance::Done { result, events } => {
                for (name, detail) in events {
                    let name = format!("{}.{name}", job.kind);
                    let file = job.file().map(|file| file.name.clone());
                    change.raise_with(stack, &name, |job| JobWithDetail { job, file, detail });
                }
                self.finish_file(&mut change, Ok(result)).await?
            }
            Advance::Failed(failure) => self.finish_file(&mut change, Err(failure)).await?,
        }
        change.job.tries = 0;
        let goes_on = !change.job.status.is_over() && stack.host.now() < self.last_start;
        if goes_on {
            self.hold(&mut change.job);
        } else if !change.job.status.is_over() {
            change.job.due_at = Some(at_once(stack.host.now()));
        }
        Ok((change, goes_on))
    }

    /// A job fails only if every file has. Otherwise it completes, and says which files failed.
    async fn finish_file(&self, change: &mut Change, outcome: Result<Value, Failure>) -> Result<()> {
        let (stack, position) = (self.stack, change.job.done);
        let (result, error) = outcome.map_or_else(|failure| (Value::Null, Some(failure)), |result| (result, None));
        change.job.done = position + 1;
        change.job.checkpoint = Value::Null;
        if let Some(file) = change.job.files.get_mut(position) {
            file.error = error.clone();
            let file = file.name.clone();
            let data = |job| JobWithFile { job, file, file_result: result.clone(), file_error: error.clone() };
            change.raise_with(stack, "file_processed", data);
        }
        let job = &change.job;
        if job.done < job.files.len() {
            change.writes.push(Write::Put(Item::new(&job.result_key(position), &result), Condition::Always));
        } else if error.is_some() && job.files.iter().all(|file| file.error.is_some()) {
            change.job.error = error;
            change.end(stack, Status::Failed, None);
        } else {
            let mut results = job.earlier_results(&stack.store).await?;
            results.push(result);
            let result = self.kind.result(job, results);
            change.end(stack, Status::Completed, Some(result));
        }
        Ok(())
    }
}
