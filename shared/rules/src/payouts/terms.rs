//! What a client asks to have paid.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::money::Money;

/// In the provider's own terms.
pub type Beneficiary = BTreeMap<String, String>;

/// What the client asked for.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Terms {
    pub reference: String,
    pub account: String,
    pub source: String,
    #[serde(flatten)]
    pub money: Money,
    pub beneficiary: Beneficiary,
    pub rail: Option<String>,
}
