//! Plaid sends an ES256 JWT that holds the body's digest.

use jiff::Timestamp;
use ring::signature::{ECDSA_P256_SHA256_FIXED, UnparsedPublicKey};
use serde::Deserialize;
use serde_json::{Value, json};

use super::fetched_keys::FetchedKeys;
use super::{Failure, Signed, jose, matched};
use crate::error::{Code, Result};
use crate::platform::secrets::{CACHED, ExposeSecret, Secret, Secrets};
use crate::settings::Source;
use crate::text::sha256;
use crate::webhooks::envelope::Headers;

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

pub struct Token<'a> {
    source: &'a Source,
    request: &'a Signed<'a>,
    kid: String,
    signed: String,
    signature: Vec<u8>,
    claims: Claims,
}

impl<'a> Token<'a> {
    pub fn read(source: &'a Source, request: &'a Signed<'a>) -> Result<Self, Failure> {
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

    pub fn verify(&self, key_set: &str) -> Result<Headers, Failure> {
        let key = jose::find_key(key_set, &self.kid)?;
        if key["expired_at"].as_i64().is_some_and(|expired_at| expired_at <= self.request.now.as_second()) {
            return Err(Failure::Untrusted("the key that signed this has expired"));
        }
        let key = UnparsedPublicKey::new(&ECDSA_P256_SHA256_FIXED, jose::point(&key, 32)?);
        matched(key.verify(self.signed.as_bytes(), &self.signature).is_ok())?;
        matched(self.claims.request_body_sha256 == sha256(self.request.body))?;
        let issued_at = Timestamp::from_second(self.claims.iat).map_err(|_| Failure::malformed("iat is not a time"))?;
        self.request.check_fresh(issued_at, self.source.max_skew()).map(|()| Headers::new())
    }

    pub async fn key_set(&self, secrets: &Secrets, keys: &FetchedKeys) -> Result<(String, Secret)> {
        let request = async {
            let reference = self.source.api_key.as_ref().ok_or_else(|| Code::InvalidSettings.because("no api_key"))?;
            let secret = secrets.get(reference, CACHED).await?;
            let body =
                json!({"client_id": self.source.client_id, "secret": secret.expose_secret(), "key_id": self.kid});
            let environment = if self.source.sandbox { "sandbox" } else { "production" };
            let request = http::Request::post(format!("https://{environment}.plaid.com/webhook_verification_key/get"));
            Ok(request.header("content-type", "application/json").body(body.to_string().into()))
        };
        keys.get(self.source, &self.kid, request, |response| {
            let answer: Value = serde_json::from_slice(response.body())?;
            match answer["error_code"].as_str() {
                None if answer["key"].is_object() => Ok(Some(json!({"keys": [answer["key"]]}).to_string())),
                Some("INVALID_WEBHOOK_VERIFICATION_KEY_ID") => Ok(None),
                code => Err(format!("Plaid answered {} {}", response.status(), code.unwrap_or_default()).into()),
            }
        })
        .await
    }
}
