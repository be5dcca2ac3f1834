//! An endpoint as the API shows it.

use jiff::Timestamp;
use platform::secrets::{ExposeSecret, Secret};
use platform::store::Item;
use rules::Result;
use rules::event_types::TypeFilter;
use rules::ids::EndpointId;
use rules::money::Decimal;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::endpoint::{Disabled, Endpoint};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "Endpoint")]
pub struct View {
    pub id: EndpointId,
    pub client: String,
    pub url: String,
    pub events: TypeFilter,
    pub description: Option<String>,
    pub enabled: bool,
    pub disabled: Option<Disabled>,
    pub success_count: u64,
    pub failure_count: u64,
    pub last_success_at: Option<Timestamp>,
    pub created_at: Timestamp,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "EndpointWithSecret")]
pub struct WithSecret {
    #[serde(flatten)]
    pub endpoint: View,
    /// Signs the endpoint's deliveries. It is shown only this once.
    pub secret: String,
}

impl View {
    pub(super) fn with_secret(self, secret: &Secret) -> WithSecret {
        WithSecret { endpoint: self, secret: secret.expose_secret().into() }
    }
}

impl Endpoint {
    pub(super) fn view(&self, counts: Option<&Item>) -> Result<View> {
        let count = |name| {
            counts.map_or(Ok(Decimal::ZERO), |item| item.number(name)).map(|count| u64::try_from(count).unwrap_or(0))
        };
        Ok(View {
            id: self.id.clone(),
            client: self.client.clone(),
            url: self.url.clone(),
            events: self.events.clone(),
            description: self.description.clone(),
            enabled: self.disabled.is_none(),
            disabled: self.disabled.clone(),
            success_count: count("successes")?,
            failure_count: count("failures")?,
            last_success_at: counts.and_then(|item| item.text("last_success_at")?.parse().ok()),
            created_at: self.created_at,
        })
    }
}
