//! What the rules need to know of a provider's API: the request that is stored before it is sent, and its time limits.

use std::time::Duration;

use serde::{Deserialize, Serialize};

/// A request to a provider, without its address or credentials.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub path: String,
    pub headers: Vec<(String, String)>,
    /// With a body it is a POST, and without one a GET.
    pub body: Option<String>,
}

impl Call {
    pub fn get(path: String) -> Self {
        Self { path, headers: Vec::new(), body: None }
    }

    pub fn post(path: &str, content_type: &str, body: String) -> Self {
        Self { body: Some(body), ..Self::get(path.into()) }.with_header("content-type", content_type)
    }

    pub fn with_header(mut self, name: &str, value: &str) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }
}

#[derive(Debug, Clone, Copy)]
pub struct Timing {
    /// How long the provider promises to remember an idempotency key.
    pub key_life: Duration,
    /// How long after an outcome it can still change.
    pub return_window: Duration,
}
