//! Bank-feed entries. The amount is handed on with the digits that were sent, and the time in UTC.

use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use rules::money::{Decimal, parse_json_decimal};
use rules::text::{digest, excerpt, parse_json};
use rules::{Code, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{Reading, Sequence, checked_id, parse_sequence_no};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "BankFeedEntry")]
pub struct FeedItem {
    pub account_id: String,
    pub amount: Decimal,
    pub currency: Option<String>,
    pub posted_at: Timestamp,
    pub sequence_no: Option<u64>,
    pub source_hash: String,
}

/// The names in [`Sent`].
pub(super) const FIELDS: [&str; 6] = ["event_id", "account_id", "amount", "currency", "posted_at", "sequence_no"];

#[derive(Deserialize)]
struct Sent<'a> {
    #[serde(borrow)]
    event_id: &'a RawValue,
    account_id: &'a RawValue,
    amount: &'a RawValue,
    currency: Option<String>,
    posted_at: String,
    sequence_no: Option<&'a RawValue>,
}

/// A string, or a whole number as it was written.
fn text_of(raw: &RawValue) -> Option<String> {
    let is_whole = raw.get().bytes().all(|byte| byte.is_ascii_digit());
    if is_whole { Some(raw.get().into()) } else { serde_json::from_str(raw.get()).ok() }
}

/// The entry's `source_hash` is left for the caller, who derives it from the identity.
pub fn read(body: &[u8], zone: Option<&TimeZone>) -> Result<Reading> {
    let sent: Sent = parse_json(body, Code::MalformedEvent)?;
    let event_id = checked_id("event_id", text_of(sent.event_id))?;
    let sequence_no = sent.sequence_no.map(|raw| parse_sequence_no(&text_of(raw).unwrap_or_else(|| raw.get().into())));
    let entry = FeedItem {
        account_id: checked_id("account_id", text_of(sent.account_id))?,
        amount: parse_json_decimal(sent.amount)?,
        currency: sent.currency.map(|code| checked_id("currency", Some(code.to_ascii_uppercase()))).transpose()?,
        posted_at: parse_time(&sent.posted_at, zone)?,
        sequence_no: sequence_no.transpose()?,
        source_hash: String::new(),
    };
    let fingerprint = digest(&[
        &entry.account_id,
        &entry.amount.normalize().to_string(),
        entry.currency.as_deref().unwrap_or_default(),
        &entry.posted_at.to_string(),
        &entry.sequence_no.map(|number| number.to_string()).unwrap_or_default(),
    ]);
    let sequence = entry.sequence_no.map(|number| Sequence { account: entry.account_id.clone(), number });
    Ok(Reading {
        identity: vec![event_id],
        kind: "entry.posted".into(),
        fingerprint,
        sequence,
        entry: Some(entry),
        json: serde_json::Value::Null,
        may_have_former_identity: false,
    })
}

fn parse_time(text: &str, zone: Option<&TimeZone>) -> Result<Timestamp> {
    if let Ok(instant) = text.parse() {
        return Ok(instant);
    }
    let refuse = |code: Code, why| code.because(format!("posted_at {:?} {why}", excerpt(text)));
    let local: DateTime = text.parse().map_err(|_| refuse(Code::InvalidTimestamp, "is not an ISO 8601 time"))?;
    let zone =
        zone.ok_or_else(|| refuse(Code::NaiveTimestamp, "has no offset; set the source's timezone and redrive"))?;
    let instant = zone.to_ambiguous_timestamp(local).unambiguous();
    instant.map_err(|_| refuse(Code::NaiveTimestamp, "has no offset and falls in a change of the clocks"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reading(amount: &str, posted_at: &str, zone: Option<&str>) -> Result<Reading> {
        let body = format!(r#"{{"event_id":"e","account_id":"A","amount":{amount},"posted_at":"{posted_at}"}}"#);
        read(body.as_bytes(), zone.map(|name| TimeZone::get(name).unwrap()).as_ref())
    }

    #[test]
    fn spellings_of_one_amount_and_instant_share_a_fingerprint() {
        let first = reading("\"10.5\"", "2026-07-15T14:03:00Z", None).unwrap();
        for (amount, posted_at, zone) in [
            ("\"10.50\"", "2026-07-15T14:03:00+00:00", None),
            ("10.500", "2026-07-15T19:33:00.000+05:30", None),
            ("1.05e1", "2026-07-15 16:03:00", Some("Europe/Berlin")),
        ] {
            assert_eq!(
                reading(amount, posted_at, zone).unwrap().fingerprint,
                first.fingerprint,
                "{amount} {posted_at}"
            );
        }
        assert_ne!(reading("10.501", "2026-07-15T14:03:00Z", None).unwrap().fingerprint, first.fingerprint);
    }

    #[test]
    fn a_time_is_never_guessed() {
        for (posted_at, zone, code) in [
            ("2026-07-15T14:03:00", None, Code::NaiveTimestamp),
            ("2026-10-25T02:30:00", Some("Europe/Berlin"), Code::NaiveTimestamp),
            ("2026-03-29T02:30:00", Some("Europe/Berlin"), Code::NaiveTimestamp),
            ("03/04/2026", Some("Europe/Berlin"), Code::InvalidTimestamp),
        ] {
            assert_eq!(reading("1", posted_at, zone).unwrap_err().code(), code, "{posted_at}");
        }
    }
}
