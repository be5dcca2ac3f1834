//! Digests, identifiers and the spelling of values inside keys and messages.

use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::error::{Code, Result};

pub fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// SHA-256 over several fields. Each is preceded by its length, so no two lists share a digest.
pub fn digest(fields: &[&str]) -> String {
    let mut hasher = Sha256::new();
    for field in fields {
        hasher.update((field.len() as u64).to_be_bytes());
        hasher.update(field.as_bytes());
    }
    hex::encode(hasher.finalize())
}

/// An id that is the same whenever `fields` are.
pub fn derived_id(prefix: &str, fields: &[&str]) -> String {
    format!("{prefix}_{}", &digest(fields)[..32])
}

/// A time at fixed width, so that text order is time order.
pub fn sortable(at: Timestamp) -> String {
    format!("{at:.3}")
}

pub fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("our own types have string keys and serialise")
}

/// The name that an enum variant has in JSON.
pub fn label(variant: &impl Serialize) -> String {
    json(variant).trim_matches('"').to_owned()
}

/// Outside text, cut short enough to quote in a message.
pub fn excerpt(text: &str) -> String {
    const MAX_CHARS: usize = 200;
    match text.char_indices().nth(MAX_CHARS) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// What [`check_name`] takes, for JSON Schema.
pub const NAME_PATTERN: &str = "^[A-Za-z0-9][A-Za-z0-9_.:@-]{0,63}$";

/// Names go into table keys and URL paths, so they hold no separator of either.
pub fn check_name(what: &str, name: &str) -> Result<()> {
    let allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.:@".contains(&byte);
    if name.len() <= 64 && name.starts_with(|c: char| c.is_ascii_alphanumeric()) && name.bytes().all(allowed) {
        return Ok(());
    }
    Err(Code::InvalidRequest
        .because(format!("{what} must be 1 to 64 letters, digits or -_.:@ and start with a letter or digit")))
}

pub fn check_text(what: &str, text: &str, max_chars: usize) -> Result<()> {
    if text.trim().is_empty() || text.chars().count() > max_chars || text.contains(char::is_control) {
        let message = format!("{what} must be 1 to {max_chars} characters on one line");
        return Err(Code::InvalidRequest.because(message));
    }
    Ok(())
}

/// Reads JSON from outside; the refusal names the field at fault.
pub fn parse_json<'a, T: serde::Deserialize<'a>>(bytes: &'a [u8], code: Code) -> Result<T> {
    serde_json::from_slice(bytes).map_err(|error| {
        // Tracking the path is slow, so it is left to a second reading.
        let located = serde_path_to_error::deserialize::<_, T>(&mut serde_json::Deserializer::from_slice(bytes));
        code.because(excerpt(&located.err().map_or_else(|| error.to_string(), |located| located.to_string())))
    })
}
