//! CloudWatch metrics, written as log lines in its embedded format. A metric costs money for each hour in which it is
//! written, so zeros are left out, and only the essential ones are written unless the full set is asked for.

use rules::text::label;
use serde::Serialize;
use serde_json::json;

use crate::host::Host;

pub const NAMESPACE: &str = "settlehook";
pub const DIMENSION: &str = "Deployment";

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub enum Metric {
    SignatureFailures,
    Conflicts,
    DeadLetters,
    SilentSources,
    ReviewsOpened,
    OldestUnknownPayoutSeconds,
    /// By `Currency`.
    UnknownPayoutValue,
    /// Also by `Class`, in the full set.
    ProviderErrors,
    LedgerProblems,
    OpenBreaks,
    PollerPasses,

    // From here on, the full set only.
    /// Also by `Source`.
    Deliveries,
    /// Also by `Source`.
    Duplicates,
    SecondsToEffect,
    Retries,
    JobsEnded,
    JobsFailed,
    JobSeconds,
    DeliveryAttempts,
    DeliveryFailures,
}

impl Host {
    pub fn measure(&self, metric: Metric, value: u64) {
        self.measure_by(metric, value, None);
    }

    /// `by` is a further dimension and its value, of which there must be few.
    pub fn measure_by(&self, metric: Metric, value: u64, by: Option<(&str, &str)>) {
        let is_essential = metric <= Metric::PollerPasses;
        let is_duration = matches!(metric, Metric::SecondsToEffect | Metric::JobSeconds);
        let Some(monitoring) =
            self.monitoring.as_ref().filter(|it| (it.is_full || is_essential) && (value > 0 || is_duration))
        else {
            return;
        };
        let dimensions = match by {
            // A sum over currencies would mean nothing.
            Some((name, _)) if metric == Metric::UnknownPayoutValue => json!([[DIMENSION, name]]),
            Some((name, _)) if monitoring.is_full => json!([[DIMENSION], [DIMENSION, name]]),
            _ => json!([[DIMENSION]]),
        };
        let definition = json!({"Namespace": NAMESPACE, "Dimensions": dimensions, "Metrics": [{"Name": metric}]});
        let aws = json!({"Timestamp": self.now().as_millisecond(), "CloudWatchMetrics": [definition]});
        let mut line = json!({"_aws": aws, DIMENSION: monitoring.deployment, label(&metric): value});
        by.into_iter().for_each(|(name, value)| line[name] = value.into());
        self.log("metric", line);
    }
}
