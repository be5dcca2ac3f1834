//! The one HMAC implementation. Providers differ only in the data that describes it.

use base64::Engine;
use base64::engine::{DecodePaddingMode, GeneralPurpose, GeneralPurposeConfig};
use bytes::Bytes;
use jiff::Timestamp;
use serde::Deserialize;

use super::mac::{Algorithm, Tag};
use super::{Failure, Scheme, Signature, Signed, matched, missing_secrets, with_any_of};
use crate::{Headers, Registration};

/// Bounds the work that one request can ask for.
const MAX_SIGNATURES: usize = 16;

const BASE64: GeneralPurpose = GeneralPurpose::new(
    &base64::alphabet::STANDARD,
    GeneralPurposeConfig::new().with_decode_padding_mode(DecodePaddingMode::Indifferent),
);

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Encoding {
    #[default]
    Hex,
    Base64,
}

impl Encoding {
    pub(crate) fn encode(self, bytes: &[u8]) -> String {
        match self {
            Self::Hex => hex::encode(bytes),
            Self::Base64 => BASE64.encode(bytes),
        }
    }

    pub(crate) fn decode(self, text: &str) -> Option<Vec<u8>> {
        match self {
            Self::Hex => hex::decode(text).ok(),
            Self::Base64 => BASE64.decode(text).ok(),
        }
    }

    /// Decodes a secret that is not used as plain text.
    pub(crate) fn key_bytes(self, secret: &str) -> Result<Vec<u8>, Failure> {
        let expected = if matches!(self, Self::Hex) { "hex" } else { "base64" };
        let bytes = self.decode(secret.strip_prefix("whsec_").unwrap_or(secret));
        bytes.filter(|bytes| !bytes.is_empty()).ok_or(Failure::UnusableKey(expected))
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TimeFormat {
    #[default]
    Seconds,
    Milliseconds,
    Rfc3339,
    /// Signed, but held to no window: the provider may not renew it on a retry.
    Unchecked,
}

impl TimeFormat {
    fn parse(self, text: &str) -> Option<Timestamp> {
        match self {
            Self::Seconds => Timestamp::from_second(text.parse().ok()?).ok(),
            Self::Milliseconds => Timestamp::from_millisecond(text.parse().ok()?).ok(),
            Self::Rfc3339 | Self::Unchecked => text.parse().ok(),
        }
    }

    fn format(self, at: Timestamp) -> String {
        match self {
            Self::Seconds => at.as_second().to_string(),
            Self::Milliseconds | Self::Unchecked => at.as_millisecond().to_string(),
            Self::Rfc3339 => format!("{at:.0}"),
        }
    }
}

#[derive(Debug, Clone)]
pub enum TimeIn {
    Header(String),
    /// An item of the signature header, after this prefix.
    Item(String),
}

/// A header's name may list alternatives, as in `webhook-id|svix-id`.
#[derive(Debug, Clone)]
pub struct Hmac {
    pub header: String,
    /// Goes before each signature in the header.
    pub prefix: String,
    /// The signed text, with `{body}`, `{timestamp}`, `{id}` and `{url}` filled in.
    pub signed: String,
    pub algorithm: Algorithm,
    pub encoding: Encoding,
    /// How the secret is decoded into the key. By default it is not.
    pub key_encoding: Option<Encoding>,
    pub timestamp: Option<(TimeIn, TimeFormat)>,
    pub id_header: Option<String>,
}

/// The parts of a request that are signed beside its body.
#[derive(Clone, Copy)]
pub(super) struct Claims<'a> {
    pub id: &'a str,
    pub timestamp: &'a str,
}

fn first_name(names: &str) -> &str {
    names.split('|').next().unwrap_or(names)
}

fn either_header<'a>(request: &Signed<'a>, names: &str) -> Result<&'a str, Failure> {
    let found = names.split('|').find_map(|name| request.header(name).ok());
    found.ok_or_else(|| Failure::NoHeader(first_name(names).into()))
}

impl Hmac {
    /// Hex HMAC-SHA256 of the body alone.
    pub fn of_body(header: &str) -> Self {
        Self {
            header: header.into(),
            prefix: String::new(),
            signed: "{body}".into(),
            algorithm: Algorithm::Sha256,
            encoding: Encoding::Hex,
            key_encoding: None,
            timestamp: None,
            id_header: None,
        }
    }

    /// One header of the form `t=<time>,v1=<signature>`.
    pub fn t_and_v1(header: &str, format: TimeFormat) -> Self {
        Self::of_body(header).prefixed("v1=").timed("{timestamp}.{body}", TimeIn::Item("t=".into()), format)
    }

    pub fn prefixed(self, prefix: &str) -> Self {
        Self { prefix: prefix.into(), ..self }
    }

    pub fn base64(self) -> Self {
        Self { encoding: Encoding::Base64, ..self }
    }

    pub fn timed(self, signed: &str, place: TimeIn, format: TimeFormat) -> Self {
        Self { signed: signed.into(), timestamp: Some((place, format)), ..self }
    }

    pub fn signs(&self, placeholder: &str) -> bool {
        self.signed.contains(placeholder)
    }

    pub fn verify(&self, source: &Registration, request: &Signed, secret: &str) -> Result<Headers, Failure> {
        let signatures = self.signatures(request, &self.prefix)?;
        let claims = self.claims(request)?;
        let expected = self.tag(secret, self.parts(source, claims, request.body))?;
        matched(signatures.iter().any(|signature| expected.matches(signature)))?;
        self.accept(source, request, &claims)
    }

    fn separator(&self) -> char {
        if self.prefix.contains(',') { ' ' } else { ',' }
    }

    fn items<'a>(&self, request: &Signed<'a>) -> Result<impl Iterator<Item = &'a str>, Failure> {
        // API Gateway joins repeated headers with commas.
        let items = either_header(request, &self.header)?.split([self.separator(), ';']);
        Ok(items.map(|item| item.trim_matches([' ', ','])))
    }

    /// The well-formed signatures that follow `prefix`. Items of other kinds are skipped.
    pub(super) fn signatures(&self, request: &Signed, prefix: &str) -> Result<Vec<Vec<u8>>, Failure> {
        let signatures = self.items(request)?.filter_map(|item| self.encoding.decode(item.strip_prefix(prefix)?));
        Ok(signatures.take(MAX_SIGNATURES).collect())
    }

    pub(super) fn claims<'a>(&self, request: &Signed<'a>) -> Result<Claims<'a>, Failure> {
        let timestamp = match &self.timestamp {
            Some((TimeIn::Header(names), _)) => either_header(request, names)?,
            Some((TimeIn::Item(prefix), _)) => (self.items(request)?.find_map(|item| item.strip_prefix(prefix)))
                .ok_or_else(|| Failure::malformed(format!("the {} header has no {prefix} item", self.header)))?,
            None => "",
        };
        let id = self.id_header.as_ref().map(|names| either_header(request, names)).transpose()?;
        Ok(Claims { id: id.unwrap_or_default(), timestamp })
    }

    pub(super) fn parts<'a>(
        &'a self,
        source: &'a Registration,
        claims: Claims<'a>,
        body: &'a [u8],
    ) -> impl Iterator<Item = &'a [u8]> {
        let fill = move |(position, piece): (usize, &'a str)| match (position % 2, piece) {
            (1, "body") => body,
            (1, "timestamp") => claims.timestamp.as_bytes(),
            (1, "id") => claims.id.as_bytes(),
            (1, "url") => source.url.as_deref().unwrap_or_default().as_bytes(),
            _ => piece.as_bytes(),
        };
        self.signed.split(['{', '}']).enumerate().map(fill)
    }

    pub(super) fn tag<'a>(&self, secret: &str, parts: impl IntoIterator<Item = &'a [u8]>) -> Result<Tag, Failure> {
        let key = match self.key_encoding {
            Some(encoding) => self.algorithm.key(&encoding.key_bytes(secret)?),
            None => self.algorithm.key(secret.as_bytes()),
        };
        Ok(key.sign(parts))
    }

    /// What is left to do once a signature has matched: check its age, and hand on the signed id.
    pub(super) fn accept(&self, source: &Registration, request: &Signed, claims: &Claims) -> Result<Headers, Failure> {
        if let Some((_, format)) =
            self.timestamp.as_ref().filter(|(_, format)| !matches!(format, TimeFormat::Unchecked))
        {
            let signed_at =
                format.parse(claims.timestamp).ok_or_else(|| Failure::malformed("the timestamp is not a time"))?;
            request.check_fresh(signed_at, source.max_skew)?;
        }
        Ok(self.id_header.iter().map(|names| (first_name(names).into(), claims.id.into())).collect())
    }
}

impl Scheme for Hmac {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        let lacks_url = self.signs("{url}") && source.url.is_none();
        missing_secrets(source).or(lacks_url.then_some("url, exactly as registered"))
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(with_any_of(&source.secrets, move |secret| self.verify(source, request, secret.text)))
    }

    fn sign(
        &self,
        source: &Registration,
        secret: &str,
        id: &str,
        now: Timestamp,
        body: Bytes,
    ) -> Result<Option<(Headers, Bytes)>, Failure> {
        let timestamp = self.timestamp.as_ref().map(|(_, format)| format.format(now)).unwrap_or_default();
        let tag = self.tag(secret, self.parts(source, Claims { id, timestamp: &timestamp }, &body))?;
        let mut signature = format!("{}{}", self.prefix, self.encoding.encode(tag.as_ref()));
        let mut headers: Headers = self.id_header.iter().map(|name| (first_name(name).into(), id.into())).collect();
        match &self.timestamp {
            Some((TimeIn::Header(name), _)) => drop(headers.insert(first_name(name).into(), timestamp)),
            Some((TimeIn::Item(prefix), _)) => {
                signature = format!("{prefix}{timestamp}{}{signature}", self.separator())
            }
            None => {}
        }
        headers.insert(first_name(&self.header).into(), signature);
        Ok(Some((headers, body)))
    }
}
