//! An endpoint as it is stored.

use jiff::Timestamp;
use platform::secrets::Secret;
use platform::store::{Condition, Index, Item, Key, Write};
use rules::Result;
use rules::event_types::TypeFilter;
use rules::ids::EndpointId;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::sealing;
use crate::stack::Stack;
use crate::subscriptions::subscription_key;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Endpoint {
    pub id: EndpointId,
    pub client: String,
    pub url: String,
    pub events: TypeFilter,
    pub description: Option<String>,
    pub disabled: Option<Disabled>,
    pub created_at: Timestamp,
    pub version: u64,
    pub(super) sealed_secret: String,
    /// Signs beside the current one until this time.
    pub(super) previous_secret: Option<(String, Timestamp)>,
    /// The ids of the latest rotations, newest first, so that none is made twice.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(super) rotations: Vec<String>,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Disabled {
    pub at: Timestamp,
    pub reason: String,
}

/// What a client sets. In an update, what is left out stays as it is.
#[derive(Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Changes {
    pub url: Option<String>,
    pub events: Option<TypeFilter>,
    pub description: Option<String>,
    pub enabled: Option<bool>,
}

pub(super) fn key(id: &EndpointId) -> Key {
    Key::new(format!("endpoint#{id}"), "endpoint")
}

impl Endpoint {
    /// Moves the endpoint to its next version.
    pub(super) fn writes(&mut self) -> Vec<Write> {
        let unchanged = Condition::Version(self.version);
        self.version += 1;
        let item = Item::new(&key(&self.id), self)
            .versioned(self.version)
            .listed(Index::All, "endpoints".into(), self.created_at, &self.id)
            .listed(Index::Client, format!("endpoints#{}", self.client), self.created_at, &self.id);
        let subscription = Item::new(&subscription_key(&self.client, &self.id), &self.events);
        vec![Write::Put(item, unchanged), Write::Put(subscription, Condition::Always)]
    }

    pub(super) async fn secrets(&self, stack: &Stack) -> Result<Vec<Secret>> {
        let mut secrets = vec![sealing::unseal(stack, &self.id, &self.sealed_secret).await?];
        if let Some((previous, _)) = self.previous_secret.as_ref().filter(|(_, until)| stack.host.now() < *until) {
            // One sealed under a key that has since been lost must not stop the new one from signing.
            secrets.extend(sealing::unseal(stack, &self.id, previous).await.ok());
        }
        Ok(secrets)
    }

    pub(super) fn apply(&mut self, changes: &Changes, now: Timestamp) {
        self.url = changes.url.clone().unwrap_or(self.url.clone());
        self.events = changes.events.clone().unwrap_or(self.events.clone());
        self.description = changes.description.clone().or(self.description.take());
        match changes.enabled {
            Some(true) => self.disabled = None,
            Some(false) => {
                _ = self.disabled.get_or_insert(Disabled { at: now, reason: "switched off through the API".into() })
            }
            None => {}
        }
    }
}
