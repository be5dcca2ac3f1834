//! The `data` of an endpoint's events.

use schemars::JsonSchema;
use serde::Serialize;

use crate::ids::EndpointId;

#[derive(Debug, Serialize, JsonSchema)]
pub struct DisabledEndpoint<'a> {
    pub id: &'a EndpointId,
    pub url: &'a str,
    pub reason: &'a str,
}

#[derive(Debug, Serialize, JsonSchema)]
pub struct PingedEndpoint<'a> {
    pub id: &'a EndpointId,
}
