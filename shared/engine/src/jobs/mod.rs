//! A *job* is long work on some files, which its *kind* *advances* a little at a time. A job without files is one task.
//!
//! Every change is written under the job's version. That fences a worker whose lease has run out, and gives a cancel
//! that races a worker one outcome. An advance can run twice, so it is given a stable idempotency key.

mod commit;
pub mod event_data;
mod job;
pub mod kind;
pub mod query;
pub mod run;
pub mod submit;
pub mod uploads;
mod view;

pub use commit::cancel;
pub use job::{Failure, File, Job, Status};
pub use view::{FileView, View};
