//! CloudWatch metrics, written as log lines in its embedded format. template.yaml has an alarm on each.

use serde_json::json;

use crate::Stack;

pub const NAMESPACE: &str = "settlehook";
pub const DIMENSION: &str = "Deployment";

pub const DEAD_LETTERS: &str = "DeadLetters";
pub const LEDGER_PROBLEMS: &str = "LedgerProblems";
pub const REVIEWS_OPENED: &str = "ReviewsOpened";

pub fn count(stack: &Stack, name: &str, value: usize) {
    let definition =
        json!({"Namespace": NAMESPACE, "Dimensions": [[DIMENSION]], "Metrics": [{"Name": name, "Unit": "Count"}]});
    let aws = json!({"Timestamp": stack.host.now().as_millisecond(), "CloudWatchMetrics": [definition]});
    stack.host.log("metric", json!({"_aws": aws, DIMENSION: stack.deployment, name: value}));
}
