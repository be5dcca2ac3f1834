//! A *scheme* is a way of signing webhooks. It reads a request's *signature*, which says what keys to try and checks
//! each. The schemes that several providers share are here.

pub mod hmac;
pub mod jose;
pub mod mac;
pub mod rsa;
pub mod shared_secret;
pub mod standard;

use std::borrow::Cow;
use std::fmt::Debug;
use std::time::Duration;

use bytes::Bytes;
use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use rules::error::Cause;
use rules::secret_reference::Reference;
use rules::wire::{Request, Response, header};
use rules::{Code, Error};
use rustls::pki_types::TrustAnchor;

use crate::{Headers, Registration};

pub trait Scheme: Debug + Send + Sync {
    /// What a source must still be given before this scheme can work.
    fn missing_setting(&self, source: &Registration) -> Option<&'static str>;

    /// Fails for a request that no key could make genuine, so that it causes no fetch.
    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure>;

    /// The headers and body that the provider would send. `None` if only it holds the key.
    fn sign(
        &self,
        _source: &Registration,
        _secret: &str,
        _id: &str,
        _now: Timestamp,
        _body: Bytes,
    ) -> Result<Option<(Headers, Bytes)>, Failure> {
        Ok(None)
    }

    /// What the request asks us to prove our secret on, if it is such a challenge.
    fn challenge<'a>(&self, _request: &Signed<'a>) -> Option<&'a str> {
        None
    }

    /// The header that answers a [`Self::challenge`].
    fn answer(&self, _challenge: &str, _secret: &str) -> Result<(HeaderName, HeaderValue), Failure> {
        Err(Failure::malformed("the challenge cannot be answered"))
    }

    /// Whether a verified request only tries the URL, and tells of no event.
    fn is_set_up_test(&self, _body: &[u8]) -> bool {
        false
    }
}

pub trait Signature: Send + Sync {
    fn keys(&self) -> Keys<'_>;

    /// Gives the signed headers that must travel with the body.
    fn verify(&self, key: Key) -> Result<Headers, Failure>;
}

/// Where to find the key that signed a request.
pub enum Keys<'a> {
    /// Any of these may have.
    Given(&'a [Reference]),
    Fetched(&'a dyn KeyFetch),
}

impl<'a> Keys<'a> {
    pub(super) fn given_or(given: Option<&'a Reference>, fetch: &'a dyn KeyFetch) -> Self {
        given.map_or(Self::Fetched(fetch), |given| Self::Given(std::slice::from_ref(given)))
    }
}

/// A secret, a public key or a set of them.
#[derive(Clone, Copy)]
pub struct Key<'a> {
    pub text: &'a str,
    /// `None` for one that was fetched.
    pub reference: Option<&'a Reference>,
}

/// How to ask a provider for the key that a request names.
pub trait KeyFetch: Sync {
    fn id(&self) -> &str;

    /// The secret that [`Self::request`] needs, if any.
    fn credential(&self) -> Option<&Reference> {
        None
    }

    fn request(&self, credential: Option<&str>) -> http::Result<Request>;

    /// The key's text, or `None` if the provider says that there is no such key. `roots` are the certificate
    /// authorities that we trust.
    fn read_answer(&self, answer: &Response, roots: &[TrustAnchor]) -> Result<Option<String>, Cause>;
}

/// The signature of a scheme whose keys are all in the settings.
pub(crate) fn with_any_of<'a>(
    references: impl Into<Cow<'a, [Reference]>>,
    verify: impl Fn(Key) -> Result<Headers, Failure> + Send + Sync + 'a,
) -> Box<dyn Signature + 'a> {
    Box::new(WithAnyOf { references: references.into(), verify })
}

struct WithAnyOf<'a, F> {
    references: Cow<'a, [Reference]>,
    verify: F,
}

impl<F: Fn(Key) -> Result<Headers, Failure> + Send + Sync> Signature for WithAnyOf<'_, F> {
    fn keys(&self) -> Keys<'_> {
        Keys::Given(&self.references)
    }

    fn verify(&self, key: Key) -> Result<Headers, Failure> {
        (self.verify)(key)
    }
}

pub(crate) fn missing_secrets(source: &Registration) -> Option<&'static str> {
    source.secrets.is_empty().then_some("secrets")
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
    pub(super) fn check_fresh(&self, signed_at: Timestamp, max_skew: Duration) -> Result<(), Failure> {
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
    pub(super) fn malformed(why: impl Into<String>) -> Self {
        Self::Malformed(why.into())
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        let ours = matches!(failure, Failure::UnusableKey(_));
        if ours { Code::InvalidSettings } else { Code::BadSignature }.because(failure.to_string())
    }
}

pub(crate) fn matched(matches: bool) -> Result<(), Failure> {
    matches.then_some(()).ok_or(Failure::NoMatch)
}
