//! Plaid sends an ES256 JWT that holds the body's digest.

use jiff::Timestamp;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use rules::error::Cause;
use rules::secret_reference::Reference;
use rules::text::sha256;
use rules::wire::{Request, Response};
use rustls::pki_types::TrustAnchor;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::schemes::{Failure, Key, KeyFetch, Keys, Scheme, Signature, Signed, jose, matched};
use crate::{Headers, Registration};

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: String,
}

#[derive(Deserialize)]
struct Claims {
    iat: i64,
    request_body_sha256: String,
}

#[derive(Debug)]
pub struct Plaid;

impl Scheme for Plaid {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        let can_fetch = source.client_id.is_some() && source.api_key.is_some();
        (source.jwks.is_none() && !can_fetch).then_some("client_id and api_key, to fetch its keys, or jwks")
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(Box::new(Token::read(source, request)?))
    }
}

struct Token<'a> {
    source: &'a Registration,
    request: &'a Signed<'a>,
    kid: String,
    signed: String,
    signature: Vec<u8>,
    claims: Claims,
}

impl<'a> Token<'a> {
    fn read(source: &'a Registration, request: &'a Signed<'a>) -> Result<Self, Failure> {
        let [header, claims, signature] = jose::split(request.header("plaid-verification")?)?;
        let Header { alg, kid } = jose::decode_json(header)?;
        if alg != "ES256" {
            return Err(Failure::Untrusted("the token's algorithm is not ES256"));
        }
        let signed = format!("{header}.{claims}");
        Ok(Self {
            source,
            request,
            kid,
            signed,
            signature: jose::decode(signature)?,
            claims: jose::decode_json(claims)?,
        })
    }
}

impl Signature for Token<'_> {
    fn keys(&self) -> Keys<'_> {
        Keys::given_or(self.source.jwks.as_ref(), self)
    }

    fn verify(&self, key_set: Key) -> Result<Headers, Failure> {
        let key = jose::find_key(key_set.text, &self.kid)?;
        if key["expired_at"].as_i64().is_some_and(|expired_at| expired_at <= self.request.now.as_second()) {
            return Err(Failure::Untrusted("the key that signed this has expired"));
        }
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, jose::point(&key, 32)?);
        matched(key.verify(self.signed.as_bytes(), &self.signature).is_ok())?;
        matched(self.claims.request_body_sha256 == sha256(self.request.body))?;
        let issued_at = Timestamp::from_second(self.claims.iat).map_err(|_| Failure::malformed("iat is not a time"))?;
        self.request.check_fresh(issued_at, self.source.max_skew).map(|()| Headers::new())
    }
}

impl KeyFetch for Token<'_> {
    fn id(&self) -> &str {
        &self.kid
    }

    fn credential(&self) -> Option<&Reference> {
        self.source.api_key.as_ref()
    }

    fn request(&self, secret: Option<&str>) -> http::Result<Request> {
        let body = json!({"client_id": self.source.client_id, "secret": secret, "key_id": self.kid});
        let environment = if self.source.sandbox { "sandbox" } else { "production" };
        let request = http::Request::post(format!("https://{environment}.plaid.com/webhook_verification_key/get"));
        request.header("content-type", "application/json").body(body.to_string().into())
    }

    fn read_answer(&self, answer: &Response, _: &[TrustAnchor]) -> Result<Option<String>, Cause> {
        let body: Value = serde_json::from_slice(answer.body())?;
        match body["error_code"].as_str() {
            None if body["key"].is_object() => Ok(Some(json!({"keys": [body["key"]]}).to_string())),
            Some("INVALID_WEBHOOK_VERIFICATION_KEY_ID") => Ok(None),
            code => Err(format!("Plaid answered {} {}", answer.status(), code.unwrap_or_default()).into()),
        }
    }
}
