//! The decisions about later deliveries of an event, as they are kept.

use jiff::Timestamp;
use platform::store::{Item, Key};
use rules::events::decision::Decision;
use rules::ids::TraceId;
use rules::text::sortable;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::event::Event;
use crate::webhooks::envelope::Origin;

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
