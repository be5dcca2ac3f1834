//! What can be decided about one delivery of an event.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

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
