//! `Idempotency-Key`. A call that moves money writes its record in its own transaction, for good, and answers with a
//! [`Recorded`]. The API keeps the record of every other POST, and gives its handler a [`Seed`].

use std::marker::PhantomData;

use platform::host::Host;
use platform::store::{Condition, Item, Key, Store, Write};
use rules::ids::Prefixed;
use rules::text::{self, check_text, derived_id, digest};
use rules::{Code, Error, Result};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Is `true` on an answer that an earlier call made.
pub const REPLAYED_HEADER: &str = "Idempotent-Replayed";

#[derive(Serialize, Deserialize)]
struct Record {
    request: String,
    result: Value,
}

/// A call's result, kept as the JSON that was first answered, so that a later release repeats it unchanged.
#[derive(Debug)]
pub struct Recorded<T> {
    pub json: Value,
    /// An earlier call made this result, and this one has had no effect.
    pub is_replay: bool,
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

pub struct Idempotent {
    pub key: String,
    pub record: Key,
    /// A digest.
    pub request: String,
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

pub fn conflict() -> Error {
    let message =
        "this Idempotency-Key was used with another request, or by another caller; repeat that one, or use a new key";
    Code::IdempotencyConflict.because(message)
}

/// What every try at one call shares. Ids and secrets that derive from it are the same in each, so a try that follows
/// a crash makes nothing twice.
#[derive(Clone, Serialize, Deserialize)]
pub struct Seed {
    value: String,
    /// An earlier try may have taken effect.
    pub is_retry: bool,
}

tokio::task_local! {
    static SEED: Seed;
}

impl Seed {
    pub fn new(host: &Host) -> Self {
        Self { value: host.random_id(), is_retry: false }
    }

    pub fn for_retry(&self) -> Self {
        Self { value: self.value.clone(), is_retry: true }
    }

    /// Makes this the seed of the call that `work` serves.
    pub async fn during<T>(self, work: impl Future<Output = T>) -> T {
        SEED.scope(self, work).await
    }
}

/// `None` outside a call with an `Idempotency-Key`.
pub fn seed() -> Option<String> {
    SEED.try_with(|seed| seed.value.clone()).ok()
}

/// Whether an earlier try at the present call may have made its things already.
pub fn is_retry() -> bool {
    SEED.try_with(|seed| seed.is_retry).unwrap_or(false)
}

/// The id of the one thing of its kind that the present call makes: the same on each try, and random without a key.
pub fn new_id<Id: Prefixed>(host: &Host) -> Id {
    new_name(host, Id::PREFIX).into()
}

/// The same for a thing that is never looked up, and so has no type of id.
pub fn new_name(host: &Host, prefix: &str) -> String {
    seed().map_or_else(|| format!("{prefix}_{}", host.random_id()), |seed| derived_id(prefix, &[prefix, &seed]))
}
