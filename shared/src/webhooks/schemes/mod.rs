//! Signature schemes. Each is a plain function of a request and one secret or key.

pub mod adyen;
pub mod fetched_keys;
pub mod hmac;
mod jose;
pub mod paypal;
pub mod plaid;
mod rsa;
pub mod shared_secret;
pub mod standard;
pub mod truelayer;
pub mod wise;

use std::time::Duration;

use http::HeaderMap;
use jiff::Timestamp;

use crate::error::{Code, Error};
use crate::platform::http::header;
use crate::settings::SourceSettings;

#[derive(Debug)]
pub enum Scheme {
    Hmac(hmac::Hmac),
    /// Standard Webhooks: its HMAC, its Ed25519 `v1a` and its handshake.
    Standard(hmac::Hmac),
    StandardV2a,
    AdyenItems,
    /// The named header holds the secret itself.
    SharedSecret(&'static str),
    Wise,
    PayPal,
    Plaid,
    TrueLayer,
}

impl Scheme {
    /// What a source must still be given before this scheme can work.
    pub fn missing_setting(&self, source: &SourceSettings) -> Option<&'static str> {
        let no_secrets = source.secrets.is_empty();
        match self {
            Self::Hmac(_) | Self::AdyenItems | Self::SharedSecret(_) if no_secrets => Some("secrets"),
            Self::Hmac(hmac) if hmac.signs("{url}") && source.url.is_none() => Some("url, exactly as registered"),
            Self::Standard(_) if no_secrets && source.public_key.is_none() => Some("secrets or public_key"),
            Self::StandardV2a | Self::Wise if source.public_key.is_none() => Some("public_key"),
            Self::StandardV2a if source.endpoint_id.is_none() => Some("endpoint_id"),
            Self::Wise if source.webhook_id.is_empty() => Some(
                "webhook_id, your subscription's id or a list of them: Wise signs every customer's events with one key",
            ),
            Self::PayPal if source.webhook_id.len() != 1 => Some("webhook_id, and only one"),
            Self::Plaid if source.jwks.is_none() && (source.client_id.is_none() || source.api_key.is_none()) => {
                Some("client_id and api_key, to fetch its keys, or jwks")
            }
            _ => None,
        }
    }

    /// Whether a verified request only tries the URL, and tells of no event.
    pub fn is_set_up_test(&self, body: &[u8]) -> bool {
        matches!(self, Self::Wise) && wise::is_set_up_test(body)
    }
}

/// A request as it arrived.
pub struct Signed<'a> {
    pub path: &'a str,
    pub headers: &'a HeaderMap,
    pub body: &'a [u8],
    pub now: Timestamp,
}

impl<'a> Signed<'a> {
    pub fn header(&self, name: &str) -> Result<&'a str, Failure> {
        header(self.headers, name).ok_or_else(|| Failure::NoHeader(name.into()))
    }

    /// Called once the signature has matched, so that a clock is never blamed for a forgery.
    fn check_fresh(&self, signed_at: Timestamp, max_skew: Duration) -> Result<(), Failure> {
        let off_s = self.now.as_second() - signed_at.as_second();
        if off_s.unsigned_abs() > max_skew.as_secs() {
            return Err(Failure::Skew { off_s, max_s: max_skew.as_secs() });
        }
        Ok(())
    }
}

/// Why a request is not accepted. No variant holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum Failure {
    #[error("the request has no {0} header")]
    NoHeader(String),
    #[error("{0}")]
    Malformed(String),
    #[error("no secret matched: the secret is wrong, or the body changed after it was signed")]
    NoMatch,
    #[error("the signature is good, but the clock is off by {off_s} s and max_skew_s is {max_s}")]
    Skew { off_s: i64, max_s: u64 },
    #[error("{0}")]
    Untrusted(&'static str),
    /// Our own fault. Holds what the key should have been.
    #[error("the key is not {0}")]
    UnusableKey(&'static str),
}

impl Failure {
    fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed(why.into())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let ours = matches!(failure, Failure::UnusableKey(_));
        if ours { Code::InvalidSettings } else { Code::BadSignature }.because(failure.to_string())
    }
}

fn matched(matches: bool) -> Result<(), Failure> {
    matches.then_some(()).ok_or(Failure::NoMatch)
}
