//! An answer in its two forms: the API's type for people, and the JSON that came for `--json`.

use std::ops::Deref;

use anyhow::Context;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};

/// The JSON is kept because writing `T` out again would lose whatever a newer stack has added to it.
pub struct Answer<T> {
    pub typed: T,
    pub json: Value,
}

impl<T: Serialize> Answer<T> {
    /// A result that the command has worked out itself.
    pub fn of(typed: T) -> Self {
        Self { json: json!(typed), typed }
    }
}

impl<T> Deref for Answer<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.typed
    }
}

impl<'de, T: DeserializeOwned> Deserialize<'de> for Answer<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let json = Value::deserialize(deserializer)?;
        Ok(Self { typed: T::deserialize(&json).map_err(D::Error::custom)?, json })
    }
}

/// Reads the JSON of a call that has succeeded.
pub fn read<T: DeserializeOwned>(json: Value) -> anyhow::Result<T> {
    serde_json::from_value(json)
        .context("the call succeeded, but its answer cannot be read; use the settlehook release that the stack runs")
}
