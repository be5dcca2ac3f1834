//! Writes a job's next version, with its events, in one transaction.

use platform::blobs::{Blobs, IN_TRANSIT};
use platform::host::Host;
use platform::metrics::Metric;
use platform::store::due::{Lane, Work};
use platform::store::{Condition, Contention, Index, Item, Write};
use rules::ids::JobId;
use rules::scope::Scope;
use rules::text::{self, derived_id, label};
use rules::{Code, Result};
use serde::Serialize;
use serde_json::{Value, json};

use super::event_data::JobSummary;
use super::job::{Job, LIFE, Status};
use super::query;
use crate::output::{Outbound, PUBLISH_GRACE, Staged};
use crate::stack::Stack;

/// Events are staged in one item. A larger result is left for the receiver to fetch.
const MAX_RESULT_IN_EVENT_BYTES: usize = 48 << 10;

/// One change to a job.
pub(super) struct Change {
    pub job: Job,
    pub writes: Vec<Write>,
    events: Vec<Outbound>,
    result: Option<Value>,
    /// How many files were done before this change.
    was_done: usize,
}

impl Change {
    pub fn of(job: &Job) -> Self {
        Self { job: job.clone(), writes: Vec::new(), events: Vec::new(), result: None, was_done: job.done }
    }

    /// Raises `job.<name>`, whose data is the job as it is now.
    pub fn raise(&mut self, stack: &Stack, name: &str) {
        self.raise_with(stack, name, |job| job);
    }

    /// Raises `job.<name>`, whose data is made from the job as it is now.
    pub fn raise_with<T: Serialize>(&mut self, stack: &Stack, name: &str, data: impl FnOnce(JobSummary) -> T) {
        let job = &self.job;
        let id = derived_id("msg", &[&job.id, &job.version.to_string(), &self.events.len().to_string()]);
        let result = self.result.as_ref().filter(|result| text::json(result).len() <= MAX_RESULT_IN_EVENT_BYTES);
        let data = data(job.view(result).into());
        let event = Outbound::new(&id, &format!("job.{name}"), stack.host.now(), &job.client, data).about(&job.id);
        self.events.push(Outbound { also_to: job.endpoint.clone().filter(|_| job.status.is_over()), ..event });
    }

    pub fn end(&mut self, stack: &Stack, status: Status, result: Option<Value>) {
        self.job.status = status;
        self.job.due_at = None;
        self.job.finished_at = Some(stack.host.now());
        self.result = result;
        self.job.checkpoint = Value::Null;
        self.writes
            .extend((0..self.was_done).map(|position| Write::Delete(self.job.result_key(position), Condition::Always)));
        self.raise(stack, &label(&status));
    }

    /// The job as written, or `None` if someone else had changed it.
    pub async fn commit(self, stack: &Stack) -> Result<Option<Job>> {
        let Self { mut job, writes, events, result, was_done } = self;
        let (now, unchanged) = (stack.host.now(), Condition::Version(job.version));
        job.version += 1;
        let mut item = Item::new(&Job::key_of(&job.id), &job)
            .versioned(job.version)
            .expiring(job.finished_at.map(|at| at + LIFE))
            .due(&Lane::new(Work::Job, &job.kind), job.due_at, 0)
            .listed(Index::All, query::partition(Scope::Everyone, job.status), job.created_at, &job.id)
            .listed(Index::Client, query::partition(Scope::Client(&job.client), job.status), job.created_at, &job.id);
        if let Some(result) = result {
            item = item.with_body(&*stack.blobs, text::json(&result).into(), IN_TRANSIT).await?;
        }
        let staged = Staged::new(&job.kind, events);
        let writes: Vec<_> =
            [Write::Put(item, unchanged)].into_iter().chain(writes).chain(staged.write(now + PUBLISH_GRACE)).collect();
        if !stack.store.write(&writes).await?.is_written() {
            return Ok(None);
        }
        tokio::join!(staged.publish(stack), clean_up(&stack.host, &*stack.blobs, &job, was_done));
        if let Some(at) = job.finished_at {
            stack.host.log("job", json!({"job_id": job.id, "kind": job.kind, "status": job.status}));
            stack.host.measure(Metric::JobsEnded, 1);
            stack.host.measure(Metric::JobsFailed, (job.status == Status::Failed).into());
            stack.host.measure(Metric::JobSeconds, at.duration_since(job.created_at).as_secs().unsigned_abs());
        }
        Ok(Some(job))
    }
}

/// Deletes the files that are no longer needed. One that stays is left to the bucket's lifecycle rule.
async fn clean_up(host: &Host, blobs: &dyn Blobs, job: &Job, was_done: usize) {
    let finished_with = if job.status.is_over() { job.files.len() } else { job.done };
    for file in job.files.iter().take(finished_with).skip(was_done) {
        if let Err(error) = blobs.delete(&file.blob).await {
            host.warn(&job.id, &error);
        }
    }
}

pub async fn cancel(stack: &Stack, scope: Scope<'_>, id: &JobId) -> Result<Job> {
    let mut contention = Contention::new(&stack.host);
    loop {
        let (job, _) = query::get(&stack.store, &stack.host, scope, id).await?;
        if job.status.is_over() {
            return Err(Code::InvalidState.because(format!("job {id} has already ended as {}", label(&job.status))));
        }
        let mut change = Change::of(&job);
        change.end(stack, Status::Cancelled, None);
        if let Some(job) = change.commit(stack).await? {
            return Ok(job);
        }
        contention.wait().await?;
    }
}
