//! Where a provider's events keep their identity, type and business fields.
//!
//! The *identity* says which event this is, and comes from signed content only. The *fingerprint* says what the event
//! states, and leaves out whatever a retry or another API version may change.

pub mod bank_feed;
mod fields;

use std::collections::HashMap;

use bytes::Bytes;
pub use fields::Field;
use fields::{Content, canonical};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

use super::envelope::Envelope;
use crate::error::{Code, Result};
use crate::settings::Source;
use crate::text::{digest, excerpt, parse_json, sha256};

/// Four times the largest batch that a provider documents.
const MAX_BATCH: usize = 1000;
const MAX_ID_BYTES: usize = 512;

/// Top-level fields that describe a delivery rather than the event.
const WRAPPER_FIELDS: [&str; 12] = [
    "api_version",
    "attempt",
    "attempt_number",
    "attempts",
    "delivered_at",
    "delivery_attempt",
    "delivery_id",
    "pending_webhooks",
    "retries",
    "retry_count",
    "sent_at",
    "timestamp",
];

#[derive(Debug, Default)]
pub enum Identity {
    /// The provider's own event id.
    Id(Field),
    /// Fields that together tell events apart. An event that lacks a required one goes by its whole content.
    Composed {
        required: Vec<Field>,
        optional: Vec<Field>,
    },
    #[default]
    Content,
    /// Different events have identical bodies, so every delivery counts as new.
    Delivery,
    BankFeed,
}

#[derive(Debug, Default)]
pub struct Layout {
    /// The field that holds a request's list of events.
    pub batch: Option<&'static str>,
    pub identity: Identity,
    /// Joined with dots, these make the event's type.
    pub kind: Vec<Field>,
    /// If none is named, everything but the wrapper fields.
    pub business: Vec<Field>,
    /// An event's account and its number within that account.
    pub sequence: Option<(Field, Field)>,
    /// A signed header whose value may only ever come with one body.
    pub bound_header: Option<&'static str>,
    /// Unsigned headers that are kept for people to search by.
    pub kept_headers: &'static [&'static str],
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Sequence {
    pub account: String,
    pub number: u64,
}

/// One event, as read from its bytes.
#[derive(Debug)]
pub struct Reading {
    pub identity: Vec<String>,
    pub kind: String,
    pub fingerprint: String,
    pub sequence: Option<Sequence>,
    pub entry: Option<bank_feed::Entry>,
    /// `Null` for a bank feed, and where the body is not JSON.
    pub json: Value,
}

impl Reading {
    /// The identity, for people.
    pub fn event_id(&self) -> String {
        excerpt(self.identity.join(":").trim_end_matches(':'))
    }
}

impl Layout {
    pub fn is_sequenced(&self) -> bool {
        self.sequence.is_some() || matches!(self.identity, Identity::BankFeed)
    }

    /// The headers that must travel with the body.
    pub fn headers(&self) -> impl Iterator<Item = &str> {
        self.kind.iter().filter_map(Field::header).chain(self.kept_headers.iter().copied())
    }

    /// The bytes of each event in a request.
    pub fn split(&self, body: &Bytes) -> Result<Vec<Bytes>> {
        let Some(name) = self.batch else { return Ok(vec![body.clone()]) };
        let fields: HashMap<String, &RawValue> = parse_json(body, Code::MalformedEvent)?;
        let list = fields.get(name).ok_or_else(|| Code::MalformedEvent.because(format!("the body has no {name}")))?;
        let events: Vec<&RawValue> = parse_json(list.get().as_bytes(), Code::MalformedEvent)?;
        if !(1..=MAX_BATCH).contains(&events.len()) {
            let message = format!("{name} has {} events; expected 1 to {MAX_BATCH}", events.len());
            return Err(Code::MalformedEvent.because(message));
        }
        Ok(events.into_iter().map(|event| body.slice_ref(event.get().as_bytes())).collect())
    }

    pub fn read(&self, source: &Source, envelope: &Envelope, body: &[u8]) -> Result<Reading> {
        let json = match &self.identity {
            Identity::BankFeed => return bank_feed::read(body, source.timezone.as_ref().map(|zone| &zone.0)),
            // These need nothing from the body, so it may be a form or anything else.
            Identity::Content => serde_json::from_slice(body).unwrap_or_default(),
            Identity::Id(field) if field.header().is_some() => serde_json::from_slice(body).unwrap_or_default(),
            _ => parse_json(body, Code::MalformedEvent)?,
        };
        let content = Content { json: &json, headers: &envelope.headers };
        let whole = |without: &[&str]| match &json {
            Value::Null => sha256(body),
            json => sha256(canonical(json, without).as_bytes()),
        };
        let by_content = || vec![format!("sha256:{}", whole(&[]))];
        let identity = match &self.identity {
            Identity::Id(field) => vec![checked_id(&field.to_string(), content.text(field))?],
            Identity::Composed { required, optional } => {
                let required: Option<Vec<_>> = required.iter().map(|field| content.text(field)).collect();
                let optional = optional.iter().map(|field| content.text(field).unwrap_or_default());
                required.map_or_else(by_content, |required| required.into_iter().chain(optional).collect())
            }
            Identity::Delivery => vec![envelope.trace_id.clone()],
            Identity::Content | Identity::BankFeed => by_content(),
        };
        // A type that comes in a header is unsigned, so it labels the event and no more.
        let stated = self.kind.iter().filter(|field| field.header().is_none()).chain(&self.business);
        let stated: Vec<_> = stated.map(|field| content.text(field).unwrap_or_default()).collect();
        let fingerprint = match self.business.as_slice() {
            [] => whole(&WRAPPER_FIELDS),
            _ => digest(&stated.iter().map(String::as_str).collect::<Vec<_>>()),
        };
        let kind: Vec<_> = self.kind.iter().filter_map(|field| content.text(field)).collect();
        let kind = if kind.is_empty() { "unknown".into() } else { excerpt(&kind.join(".")) };
        let sequence = self.sequence.as_ref().filter(|_| source.window().is_some());
        let sequence =
            sequence.map(|(account, number)| read_sequence(&content, account, number)).transpose()?.flatten();
        Ok(Reading { identity, kind, fingerprint, sequence, entry: None, json })
    }
}

fn checked_id(name: &str, id: Option<String>) -> Result<String> {
    let id = id.filter(|id| !id.trim().is_empty() && id.len() <= MAX_ID_BYTES);
    id.ok_or_else(|| Code::MalformedEvent.because(format!("{name} is missing, empty or over {MAX_ID_BYTES} bytes")))
}

fn parse_sequence_no(text: &str) -> Result<u64> {
    let number = text.parse::<i64>().ok().and_then(|number| u64::try_from(number).ok());
    number.ok_or_else(|| Code::MalformedEvent.because(format!("{:?} is not a sequence number", excerpt(text))))
}

fn read_sequence(content: &Content, account: &Field, number: &Field) -> Result<Option<Sequence>> {
    let Some(number) = content.text(number) else { return Ok(None) };
    let account = checked_id(&account.to_string(), content.text(account))?;
    Ok(Some(Sequence { account, number: parse_sequence_no(&number)? }))
}
