//! `Idempotency-Key`. The record of a call is written in the call's own transaction and never expires.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::error::{Code, Result};
use crate::store::{Condition, Item, Key, Store, Write};
use crate::text::{self, check_text, digest};

#[derive(Serialize, Deserialize)]
struct Record {
    request: String,
    result: Value,
}

/// A call's result, kept as the JSON that was first answered, so that a later release repeats it unchanged.
#[derive(Debug, Serialize)]
#[serde(transparent, bound = "")]
pub struct Recorded<T> {
    pub json: Value,
    /// An earlier call made this result, and this one has had no effect.
    #[serde(skip)]
    pub is_replay: bool,
    #[serde(skip)]
    of: PhantomData<fn() -> T>,
}

impl<T> Recorded<T> {
    pub fn replayed(self) -> Self {
        Self { is_replay: true, ..self }
    }
}

impl<T: Serialize> From<T> for Recorded<T> {
    fn from(result: T) -> Self {
        Self { json: json!(result), is_replay: false, of: PhantomData }
    }
}

impl<T: JsonSchema> JsonSchema for Recorded<T> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        generator.subschema_for::<T>()
    }
}

pub struct Idempotent {
    pub key: String,
    record: Key,
    request: String,
}

impl Idempotent {
    /// `request` is the call in normal form, so that `10.5` and `10.50` are one request.
    pub fn new(client: &str, operation: &str, key: &str, request: &impl Serialize) -> Result<Self> {
        check_text("Idempotency-Key", key, 255)?;
        let record = Key::new(format!("idempotency#{}", digest(&[client, operation, key])), "call");
        Ok(Self { key: key.into(), record, request: digest(&[&text::json(request)]) })
    }

    /// The result of the first call with this key, if there was one.
    pub async fn first_result<T>(&self, store: &Store) -> Result<Option<Recorded<T>>> {
        match store.get_doc::<Record>(&self.record).await? {
            Some(record) if record.request != self.request => Err(conflict()),
            record => Ok(record.map(|record| Recorded { json: record.result, is_replay: true, of: PhantomData })),
        }
    }

    pub fn record<T>(&self, result: &Recorded<T>) -> Write {
        let record = Record { request: self.request.clone(), result: result.json.clone() };
        Write::Put(Item::new(&self.record, &record), Condition::Absent)
    }
}

pub fn conflict() -> crate::Error {
    Code::IdempotencyConflict.because("this Idempotency-Key was used with another body; send that body, or a new key")
}
