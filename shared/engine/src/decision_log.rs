//! The log line that records a decision about a delivery, and the metrics that go with it.

use platform::host::Host;
use platform::metrics::Metric;
use rules::events::decision::Decision;
use rules::ids::{LetterId, SourceHash, TraceId};
use rules::text::label;
use rules::{Code, Error};
use serde::Serialize;

#[derive(Serialize)]
pub struct AuditLine<'a> {
    pub trace_id: Option<&'a TraceId>,
    pub source: Option<&'a str>,
    pub source_hash: Option<&'a SourceHash>,
    pub match_decision: Decision,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    /// The reference of the secret that matched. A rotation is over when the old one no longer appears.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub secret: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dead_letter: Option<&'a LetterId>,
    /// Our own queue delivered this again; the decision was made before.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub redelivery: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub shadow: bool,
}

impl<'a> AuditLine<'a> {
    pub fn new(trace_id: Option<&'a TraceId>, match_decision: Decision) -> Self {
        Self {
            trace_id,
            source: None,
            source_hash: None,
            match_decision,
            reason: None,
            detail: None,
            secret: None,
            dead_letter: None,
            redelivery: false,
            shadow: false,
        }
    }

    pub fn because(self, error: &Error) -> Self {
        Self { reason: Some(label(&error.code())), detail: Some(error.to_string()), ..self }
    }

    pub fn write(self, host: &Host) {
        self.measure(host);
        host.log("decision", self);
    }

    fn measure(&self, host: &Host) {
        let count = |metric| host.measure_by(metric, 1, self.source.map(|source| ("Source", source)));
        match self.match_decision {
            _ if host.monitoring.is_none() || self.redelivery => {}
            Decision::Rejected => {
                host.measure(Metric::SignatureFailures, (self.reason == Some(label(&Code::BadSignature))).into())
            }
            Decision::Conflict => host.measure(Metric::Conflicts, 1),
            Decision::DeadLettered => host.measure(Metric::DeadLetters, 1),
            Decision::Duplicate => [Metric::Deliveries, Metric::Duplicates].into_iter().for_each(count),
            Decision::New | Decision::Held | Decision::Late => count(Metric::Deliveries),
            Decision::Released | Decision::OutOfOrderFlushed | Decision::Ignored => {}
        }
    }
}
