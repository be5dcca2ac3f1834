//! What was decided about one delivery, and the audit line that records it.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Event;
use crate::ids::{LetterId, SourceHash, TraceId};
use crate::metrics::Metric;
use crate::platform::host::Host;
use crate::store::{Item, Key};
use crate::text::{label, sortable};
use crate::webhooks::envelope::Origin;
use crate::{Code, Error};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Decision {
    New,
    Duplicate,
    Conflict,
    Held,
    Released,
    OutOfOrderFlushed,
    Late,
    // A test-mode event on a live source. It is stored and not handed on.
    Ignored,
    DeadLettered,
    Rejected,
}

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

    pub fn about(event: &'a Event, decision: Decision) -> Self {
        Self {
            source: Some(&event.source),
            source_hash: Some(&event.source_hash),
            secret: event.secret.as_deref(),
            shadow: event.shadow,
            ..Self::new(Some(&event.trace_id), decision)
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

/// A decision as it is kept beside the claim. The first one is the claim itself.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Decided {
    pub trace_id: TraceId,
    pub match_decision: Decision,
    pub at: Timestamp,
    pub origin: Origin,
}

impl Decided {
    pub fn on(delivery: &Event, match_decision: Decision, at: Timestamp) -> Self {
        Self { trace_id: delivery.trace_id.clone(), match_decision, at, origin: delivery.origin }
    }

    /// Deciding the same about one delivery again writes the same item.
    pub fn item(&self, delivery: &Event, expires_at: Option<Timestamp>) -> Item {
        let sk = format!("decision#{}#{}#{}", sortable(self.at), self.trace_id, delivery.place);
        Item::new(&Key::new(delivery.key().pk, sk), self).expiring(expires_at)
    }
}
