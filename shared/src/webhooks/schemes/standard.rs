//! Standard Webhooks, which Svix also speaks.

use http::{HeaderName, HeaderValue};
use ring::signature::{ED25519, UnparsedPublicKey};
use ring::{digest, hmac};

use super::hmac::{Algorithm, Encoding, Hmac, TimeFormat, TimeIn};
use super::{Failure, Signed, matched};
use crate::settings::Source;
use crate::webhooks::envelope::Headers;

pub const ID_HEADER: &str = "webhook-id";
pub const CHALLENGE: &str = "webhook-challenge";
const PUBLIC_KEY_PREFIX: &str = "whpk_";

pub fn scheme() -> Hmac {
    let timestamp = TimeIn::Header("webhook-timestamp|svix-timestamp".into());
    let scheme = Hmac::of_body("webhook-signature|svix-signature").prefixed("v1,").base64();
    Hmac {
        key_encoding: Some(Encoding::Base64),
        id_header: Some(format!("{ID_HEADER}|svix-id")),
        ..scheme.timed("{id}.{timestamp}.{body}", timestamp, TimeFormat::Seconds)
    }
}

/// `v1a` for a public key and `v1` for a secret, so that a public key can never serve as an HMAC key.
pub fn verify(
    scheme: &Hmac,
    source: &Source,
    request: &Signed,
    key: &str,
    is_public: bool,
) -> Result<Headers, Failure> {
    if is_public || key.starts_with(PUBLIC_KEY_PREFIX) {
        return verify_ed25519(scheme, "v1a,", source, request, key, |signed| signed);
    }
    scheme.verify(source, request, key)
}

/// Signs a digest that includes the endpoint's id.
pub fn verify_v2a(source: &Source, request: &Signed, key: &str) -> Result<Headers, Failure> {
    verify_ed25519(&scheme(), "v2a,", source, request, key, |signed| {
        let endpoint = source.endpoint_id.as_deref().unwrap_or_default().as_bytes();
        digest::digest(&digest::SHA256, &[endpoint, b".", &signed].concat()).as_ref().to_vec()
    })
}

fn verify_ed25519(
    scheme: &Hmac,
    prefix: &str,
    source: &Source,
    request: &Signed,
    key: &str,
    message: impl Fn(Vec<u8>) -> Vec<u8>,
) -> Result<Headers, Failure> {
    let key = Encoding::Base64.decode(key.strip_prefix(PUBLIC_KEY_PREFIX).unwrap_or(key)).filter(|key| key.len() == 32);
    let key = UnparsedPublicKey::new(&ED25519, key.ok_or(Failure::UnusableKey("an Ed25519 key starting with whpk_"))?);
    let signatures = scheme.signatures(request, prefix)?;
    let claims = scheme.claims(request)?;
    let message = message(scheme.parts(source, &claims, request.body).concat());
    matched(signatures.iter().any(|signature| key.verify(&message, signature).is_ok()))?;
    scheme.accept(source, request, &claims)
}

/// Answers a challenge under a derived key, so that the answer can never pass as a signature.
pub fn answer(scheme: &Hmac, challenge: &str, secret: &str) -> Result<(HeaderName, HeaderValue), Failure> {
    let key = Algorithm::Sha256.key(scheme.tag(secret, &[b"wev-v1"])?.as_ref());
    let answer = format!("v1,{}", Encoding::Base64.encode(hmac::sign(&key, challenge.as_bytes()).as_ref()));
    let answer = answer.try_into().map_err(|_| Failure::malformed("the challenge cannot be answered"))?;
    Ok((HeaderName::from_static("webhook-challenge-response"), answer))
}

/// A `v1` signature for something that we send.
pub fn sign(secret: &str, id: &str, timestamp: &str, body: &[u8]) -> Result<String, Failure> {
    let tag = scheme().tag(secret, &[id.as_bytes(), b".", timestamp.as_bytes(), b".", body])?;
    Ok(format!("v1,{}", Encoding::Base64.encode(tag.as_ref())))
}
