//! The calls that list an account's past events, and that register our URL for its future ones.

use bytes::Bytes;
use jiff::{SignedDuration, Timestamp};
use rules::error::OrTransient;
use rules::payouts::call::Call;
use rules::text::parse_json;
use rules::wire::form;
use rules::{Code, Result};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::calls::{on_account, post};

/// Stripe forgets older events.
const EVENT_LIFE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct PastEvents {
    /// The bytes of each, as a webhook would have brought them.
    pub events: Vec<Bytes>,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct List<'a> {
    #[serde(borrow)]
    data: Vec<&'a RawValue>,
    has_more: bool,
}

#[derive(Deserialize)]
struct Object {
    id: String,
}

/// Stripe shows the secret only once, when the endpoint is made.
#[derive(Deserialize)]
pub struct Registered {
    pub id: String,
    pub secret: String,
}

pub fn check_kept(since: Timestamp, now: Timestamp) -> Result<()> {
    if now.duration_since(since) > EVENT_LIFE {
        return Err(Code::InvalidRequest.because("Stripe keeps events for 30 days; choose a later since"));
    }
    Ok(())
}

/// `account` is a connected one, whose events Stripe lists apart.
pub fn list_call(since: Timestamp, until: Option<Timestamp>, account: Option<&str>, cursor: Option<&str>) -> Call {
    let mut query = vec![("limit", "100".to_owned()), ("created[gte]", since.as_second().to_string())];
    query.extend(until.map(|until| ("created[lte]", until.as_second().to_string())));
    query.extend(cursor.map(|cursor| ("starting_after", cursor.to_owned())));
    on_account(Call::get(format!("/v1/events?{}", form(query))), account)
}

pub fn read_list(body: &Bytes) -> Result<PastEvents> {
    let list: List = parse_json(body, Code::ProviderError)?;
    let events: Vec<_> = list.data.iter().map(|event| body.slice_ref(event.get().as_bytes())).collect();
    let last = events.last().filter(|_| list.has_more);
    let last = last.map(|last| parse_json::<Object>(last, Code::ProviderError)).transpose()?;
    Ok(PastEvents { events, next_cursor: last.map(|last| last.id) })
}

pub fn register_call(url: &str, events: &[String], connect: bool) -> Call {
    let mut fields =
        vec![("url", url), ("description", "settlehook"), ("connect", if connect { "true" } else { "false" })];
    fields.extend(events.iter().map(|event| ("enabled_events[]", event.as_str())));
    post("/v1/webhook_endpoints", form(fields))
}

pub fn read_registered(body: &[u8]) -> Result<Registered> {
    // The parser's own message could quote the secret.
    let registered = serde_json::from_slice(body).map_err(|_| "Stripe's answer holds no secret");
    registered.or_transient("registering with Stripe")
}
