//! Every outside call passes the *gate*, which decides when it happens and what goes wrong with it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use bytes::Bytes;
use shared::rules::error::Cause;
use tokio::sync::Notify;

pub struct Call {
    /// Such as `table PutItem`, `queue send output` or `provider POST`.
    pub name: String,
    pub body: Bytes,
}

impl Call {
    pub fn new(name: String, body: impl Into<Bytes>) -> Self {
        Self { name, body: body.into() }
    }

    pub fn mentions(&self, text: &str) -> bool {
        String::from_utf8_lossy(&self.body).contains(text)
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Fault {
    #[default]
    None,
    FailBefore,
    /// Applied, but the reply is lost.
    LoseReply,
    CrashBefore,
    CrashAfter,
    /// Only for the table's writes.
    Conflict,
    /// Only for the table.
    Throttle,
    /// Only for queries of an index.
    StaleIndex,
    /// Only for sends to a queue.
    Duplicate,
}

#[derive(Debug, Clone, Copy, Default)]
pub struct Plan {
    pub fault: Fault,
    /// The call still takes effect after this, even if its caller has given up or died.
    pub before: Duration,
    pub after: Duration,
}

impl From<Fault> for Plan {
    fn from(fault: Fault) -> Self {
        Self { fault, ..Self::default() }
    }
}

type Planner = Box<dyn FnMut(&Call) -> Plan + Send>;

#[derive(Default)]
pub struct Gate {
    planner: Mutex<Option<Planner>>,
    pub calls: Mutex<Vec<String>>,
}

tokio::task_local! {
    static CRASH: Arc<Notify>;
}

/// Runs one invocation. `None` if it crashed.
pub async fn mortal<T>(invocation: impl Future<Output = T>) -> Option<T> {
    let crash = Arc::new(Notify::new());
    tokio::select! {
        biased;
        () = crash.notified() => None,
        done = CRASH.scope(crash.clone(), Box::pin(invocation)) => Some(done),
    }
}

async fn crash() -> Cause {
    if CRASH.try_with(|crash| crash.notify_one()).is_ok() {
        std::future::pending::<()>().await;
    }
    "injected: crashed".into()
}

impl Gate {
    pub fn set(&self, planner: impl FnMut(&Call) -> Plan + Send + 'static) {
        *self.planner.lock().unwrap() = Some(Box::new(planner));
    }

    /// Applies `plan` to the next `times` calls whose names start with `name`.
    pub fn spoil(&self, name: &'static str, mut times: usize, plan: impl Into<Plan>) {
        let plan = plan.into();
        self.set(move |call| {
            let is_hit = times > 0 && call.name.starts_with(name);
            times -= usize::from(is_hit);
            if is_hit { plan } else { Plan::default() }
        });
    }

    pub fn heal(&self) {
        *self.planner.lock().unwrap() = None;
    }

    /// How many calls starting with `name` there have been since this was last asked.
    pub fn count(&self, name: &str) -> usize {
        self.counts([name])[0]
    }

    pub fn counts<const N: usize>(&self, names: [&str; N]) -> [usize; N] {
        let calls = std::mem::take(&mut *self.calls.lock().unwrap());
        names.map(|name| calls.iter().filter(|call| call.starts_with(name)).count())
    }

    /// `apply` is given the fault, for those that only its service knows how to show.
    pub async fn pass<T, F>(&self, call: Call, apply: impl FnOnce(Fault) -> F) -> Result<T, Cause>
    where
        T: Send + 'static,
        F: Future<Output = Result<T, Cause>> + Send + 'static,
    {
        let plan = self.planner.lock().unwrap().as_mut().map(|planner| planner(&call)).unwrap_or_default();
        self.calls.lock().unwrap().push(call.name);
        match plan.fault {
            Fault::CrashBefore => return Err(crash().await),
            Fault::FailBefore => return Err("injected: failed before it applied".into()),
            _ => {}
        }
        let applying = apply(plan.fault);
        let result = tokio::spawn(async move {
            pause(plan.before).await;
            applying.await
        });
        let result = result.await?;
        pause(plan.after).await;
        match plan.fault {
            Fault::CrashAfter => Err(crash().await),
            Fault::LoseReply => Err("injected: the reply was lost".into()),
            _ => result,
        }
    }
}

async fn pause(wait: Duration) {
    if !wait.is_zero() {
        tokio::time::sleep(wait).await;
    }
}
