//! CloudWatch metrics, written as log lines in its embedded format.

use serde_json::{Value, json};

use crate::Stack;

pub const NAMESPACE: &str = "settlehook";
pub const DIMENSION: &str = "Deployment";

pub const DEAD_LETTERS: &str = "DeadLetters";
pub const LEDGER_PROBLEMS: &str = "LedgerProblems";
pub const REVIEWS_OPENED: &str = "ReviewsOpened";
pub const DELIVERY_ATTEMPTS: &str = "DeliveryAttempts";
pub const DELIVERY_FAILURES: &str = "DeliveryFailures";
pub const JOBS_ENDED: &str = "JobsEnded";
pub const JOBS_FAILED: &str = "JobsFailed";
pub const JOB_SECONDS: &str = "JobSeconds";

pub fn count(stack: &Stack, name: &str, value: usize) {
    record(stack, &[(name, value as u64)]);
}

pub fn record(stack: &Stack, values: &[(&str, u64)]) {
    let metrics: Value = values.iter().map(|(name, _)| json!({"Name": name})).collect();
    let definition = json!({"Namespace": NAMESPACE, "Dimensions": [[DIMENSION]], "Metrics": metrics});
    let mut line = json!({"_aws": {"Timestamp": stack.host.now().as_millisecond(), "CloudWatchMetrics": [definition]}, DIMENSION: stack.deployment});
    values.iter().for_each(|(name, value)| line[name] = (*value).into());
    stack.host.log("metric", line);
}
