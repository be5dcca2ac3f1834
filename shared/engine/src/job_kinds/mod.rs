//! Every kind of job, by its name: the built-in ones and the user's own.

pub mod export;
pub mod handler;

use rules::jobs::{BUILT_IN, EXPORT, RECONCILE};
use rules::text::excerpt;
use rules::{Code, Result};

use crate::jobs::kind::JobKind;
use crate::reports::job;
use crate::stack::Stack;

pub fn named<'a>(stack: &'a Stack, name: &str) -> Result<Box<dyn JobKind + 'a>> {
    match (name, stack.settings.jobs.get(name)) {
        (EXPORT, _) => Ok(Box::new(export::Export)),
        (RECONCILE, _) => Ok(Box::new(job::Reconcile)),
        (_, Some(settings)) => Ok(Box::new(handler::UserKind(settings))),
        (_, None) => {
            let known: Vec<_> = BUILT_IN.into_iter().chain(stack.settings.jobs.keys().map(String::as_str)).collect();
            Err(Code::InvalidRequest.because(format!(
                "there is no job kind {:?}; there are {}",
                excerpt(name),
                known.join(", ")
            )))
        }
    }
}
