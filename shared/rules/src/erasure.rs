//! The order to erase a payload, and the marker that then stands in its place.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::access::Actor;
use crate::error::{Code, Result};

/// What stands in the place of an erased payload.
#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Erasure {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: String,
    /// SHA-256 of the bytes that were erased.
    pub digest: String,
}

impl Erasure {
    /// Refuses whatever needs a payload that is gone.
    pub fn check(erased: &Option<Self>) -> Result<()> {
        erased.as_ref().map_or(Ok(()), |it| Err(Code::Erased.because(format!("the payload was erased at {}", it.at))))
    }
}

/// An operator's request to erase.
pub struct Order {
    pub at: Timestamp,
    pub by: Actor,
    pub reason: String,
    pub abandon_deliveries: bool,
}

impl Order {
    pub fn of(&self, digest: String) -> Erasure {
        Erasure { at: self.at, by: self.by.clone(), reason: self.reason.clone(), digest }
    }
}
