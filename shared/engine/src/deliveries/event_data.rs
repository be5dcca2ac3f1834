//! The `data` of an endpoint's events.

use rules::ids::EndpointId;
use schemars::JsonSchema;
use serde::Serialize;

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
