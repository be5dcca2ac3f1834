//! Standard Webhooks, which Svix also speaks.

use bytes::Bytes;
use http::{HeaderName, HeaderValue};
use jiff::Timestamp;
use ring::signature::{ED25519, UnparsedPublicKey};
use sha2::{Digest, Sha256};

use super::hmac::{Encoding, Hmac, TimeFormat, TimeIn};
use super::mac::Algorithm;
use super::{Failure, Scheme, Signature, Signed, matched, with_any_of};
use crate::{Headers, Registration};

pub const ID_HEADER: &str = "webhook-id";
const PUBLIC_KEY_PREFIX: &str = "whpk_";

pub fn hmac() -> Hmac {
    let timestamp = TimeIn::Header("webhook-timestamp|svix-timestamp".into());
    let scheme = Hmac::of_body("webhook-signature|svix-signature").prefixed("v1,").base64();
    Hmac {
        key_encoding: Some(Encoding::Base64),
        id_header: Some(format!("{ID_HEADER}|svix-id")),
        ..scheme.timed("{id}.{timestamp}.{body}", timestamp, TimeFormat::Seconds)
    }
}

/// Its HMAC, its Ed25519 `v1a` and its handshake.
#[derive(Debug)]
pub(crate) struct Standard(Hmac);

impl Default for Standard {
    fn default() -> Self {
        Self(hmac())
    }
}

impl Scheme for Standard {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        (source.secrets.is_empty() && source.public_key.is_none()).then_some("secrets or public_key")
    }

    /// `v1a` for a public key and `v1` for a secret, so that a public key can never serve as an HMAC key.
    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        let references = [source.secrets.as_slice(), source.public_key.as_slice()].concat();
        Ok(with_any_of(references, move |key| {
            if key.reference == source.public_key.as_ref() || key.text.starts_with(PUBLIC_KEY_PREFIX) {
                return verify_ed25519(&self.0, "v1a,", source, request, key.text, |signed| signed);
            }
            self.0.verify(source, request, key.text)
        }))
    }

    fn sign(
        &self,
        source: &Registration,
        secret: &str,
        id: &str,
        now: Timestamp,
        body: Bytes,
    ) -> Result<Option<(Headers, Bytes)>, Failure> {
        self.0.sign(source, secret, id, now, body)
    }

    fn challenge<'a>(&self, request: &Signed<'a>) -> Option<&'a str> {
        request.header("webhook-challenge").ok()
    }

    /// Answers under a derived key, so that the answer can never pass as a signature.
    fn answer(&self, challenge: &str, secret: &str) -> Result<(HeaderName, HeaderValue), Failure> {
        let key = Algorithm::Sha256.key(self.0.tag(secret, ["wev-v1".as_bytes()])?.as_ref());
        let answer = format!("v1,{}", Encoding::Base64.encode(key.sign([challenge.as_bytes()]).as_ref()));
        let answer = answer.try_into().map_err(|_| Failure::malformed("the challenge cannot be answered"))?;
        Ok((HeaderName::from_static("webhook-challenge-response"), answer))
    }
}

/// Signs a digest that includes the endpoint's id.
#[derive(Debug)]
pub(crate) struct StandardV2a(Hmac);

impl Default for StandardV2a {
    fn default() -> Self {
        Self(hmac())
    }
}

impl Scheme for StandardV2a {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        if source.public_key.is_none() {
            return Some("public_key");
        }
        source.endpoint_id.is_none().then_some("endpoint_id")
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        let endpoint = source.endpoint_id.as_deref().unwrap_or_default().as_bytes();
        Ok(with_any_of(source.public_key.as_slice(), move |key| {
            let digest = |signed: Vec<u8>| Sha256::digest([endpoint, b".", &signed].concat()).to_vec();
            verify_ed25519(&self.0, "v2a,", source, request, key.text, digest)
        }))
    }
}

fn verify_ed25519(
    scheme: &Hmac,
    prefix: &str,
    source: &Registration,
    request: &Signed,
    key: &str,
    message: impl Fn(Vec<u8>) -> Vec<u8>,
) -> Result<Headers, Failure> {
    let key = Encoding::Base64.decode(key.strip_prefix(PUBLIC_KEY_PREFIX).unwrap_or(key)).filter(|key| key.len() == 32);
    let key = UnparsedPublicKey::new(&ED25519, key.ok_or(Failure::UnusableKey("an Ed25519 key starting with whpk_"))?);
    let signatures = scheme.signatures(request, prefix)?;
    let claims = scheme.claims(request)?;
    let message = message(scheme.parts(source, claims, request.body).collect::<Vec<_>>().concat());
    matched(signatures.iter().any(|signature| key.verify(&message, signature).is_ok()))?;
    scheme.accept(source, request, &claims)
}

/// A `v1` signature for something that we send.
pub fn sign(secret: &str, id: &str, timestamp: &str, body: &[u8]) -> Result<String, Failure> {
    let tag = hmac().tag(secret, [id.as_bytes(), b".", timestamp.as_bytes(), b".", body])?;
    Ok(format!("v1,{}", Encoding::Base64.encode(tag.as_ref())))
}
