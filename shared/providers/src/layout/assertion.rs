//! An *assertion* is all that an event says under its signature, less what only describes one delivery of it.
//!
//! Every field counts unless it is known to describe the delivery, so a field that nobody thought of cannot hide a
//! difference. Assertions are read only when two deliveries meet under one key with different bytes.

use rules::text::sha256;
use serde_json::{Value, json};

use super::fields::{Content, canonical};
use super::scan::Scan;
use super::{Identity, Layout, bank_feed};
use crate::{Headers, Registration};

const COUNTERS: [&str; 6] = ["attempt", "attempt_number", "attempts", "delivery_attempt", "retries", "retry_count"];
const OTHER_DELIVERY_FIELDS: [&str; 5] = ["api_version", "delivered_at", "delivery_id", "pending_webhooks", "sent_at"];
/// When the event happened, to most senders. One that counts its attempts may stamp each anew.
const TIMESTAMP: &str = "timestamp";

/// The top-level fields that a fingerprint leaves out.
pub(super) fn wrapper_fields() -> Vec<&'static str> {
    [&COUNTERS[..], &OTHER_DELIVERY_FIELDS, &[TIMESTAMP]].concat()
}

/// Which part of a body is its assertion.
#[derive(Debug, Default)]
pub enum Stated {
    #[default]
    Everything,
    /// The settings have named the fields that count.
    BusinessFields,
    /// The signature covers only this text, and anyone could change the rest on a captured request.
    SignedText(fn(&Value) -> String),
}

#[derive(Debug)]
pub struct Assertion {
    content: Value,
    /// The delivery fields that were taken out of `content`.
    delivery: serde_json::Map<String, Value>,
}

impl Layout {
    pub fn assertion(&self, source: &Registration, body: &[u8]) -> Assertion {
        let only = |content| Assertion { content, delivery: serde_json::Map::new() };
        let Ok(parsed) = serde_json::from_slice::<Value>(body) else { return only(sha256(body).into()) };
        let mut json = Scan::of(body).exact().unwrap_or(parsed);
        match self.stated {
            Stated::Everything => {}
            Stated::SignedText(text_of) => return only(text_of(&json).into()),
            Stated::BusinessFields => {
                let content = Content { json: &json, headers: &Headers::new() };
                let id = if let Identity::Id(field) = &self.identity { content.text(field) } else { None };
                return only(json!([id, self.fingerprint(&content, body)]));
            }
        }
        if matches!(self.identity, Identity::BankFeed)
            && let Ok(reading) = bank_feed::read(body, source.zone.as_ref())
            && let Some(members) = json.as_object_mut()
        {
            // The fingerprint stands for the entry, whose amount and time have several spellings.
            members.retain(|name, _| !bank_feed::FIELDS.contains(&name.as_str()));
            members.insert("event_id".into(), json!([reading.identity, reading.fingerprint]));
        }
        let usual = COUNTERS.iter().chain(&OTHER_DELIVERY_FIELDS);
        let delivery = usual.chain(self.delivery_fields).filter_map(|path| {
            let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
            Some((path.to_string(), json.pointer_mut(parent)?.as_object_mut()?.remove(name)?))
        });
        Assertion { delivery: delivery.collect(), content: json }
    }
}

impl Assertion {
    pub const DIGEST_DIGITS: usize = 32;

    pub fn digest(&self) -> String {
        let mut digest = sha256(canonical(&self.content, &[]).as_bytes());
        digest.truncate(Self::DIGEST_DIGITS);
        digest
    }

    /// Whether an honest retry could have other bytes.
    pub fn varies_by_delivery(&self) -> bool {
        !self.delivery.is_empty()
    }

    /// `is_pulled` says that one of the two came from the provider's API, which may show an event with other fields.
    pub fn agrees_with(&self, other: &Self, is_pulled: bool) -> bool {
        let differs = |name: &str| self.delivery.get(name) != other.delivery.get(name);
        if is_pulled || differs("api_version") {
            return shared_fields_agree(&self.content, &other.content);
        }
        let ignored: &[&str] = if COUNTERS.into_iter().any(differs) { &[TIMESTAMP] } else { &[] };
        canonical(&self.content, ignored) == canonical(&other.content, ignored)
    }
}

/// Another API version adds, drops, empties and expands fields. It does not give one field another value.
fn shared_fields_agree(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Object(ours), Value::Object(theirs)) => {
            ours.iter().all(|(name, ours)| theirs.get(name).is_none_or(|theirs| shared_fields_agree(ours, theirs)))
        }
        (Value::Array(ours), Value::Array(theirs)) => {
            ours.len() == theirs.len() && ours.iter().zip(theirs).all(|(a, b)| shared_fields_agree(a, b))
        }
        (Value::Null, _) | (_, Value::Null) => true,
        // An expanded field is the object that its id named.
        (Value::Object(expanded), id @ Value::String(_)) | (id @ Value::String(_), Value::Object(expanded)) => {
            expanded.get("id").is_some_and(|own| own.is_null() || own == id)
        }
        _ => canonical(ours, &[]) == canonical(theirs, &[]),
    }
}
