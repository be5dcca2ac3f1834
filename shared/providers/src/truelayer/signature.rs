//! TrueLayer sends a detached ES512 JWS over the method, the path, chosen headers and the body.

use p521::ecdsa::signature::Verifier;
use p521::ecdsa::{self, VerifyingKey};
use rules::error::Cause;
use rules::wire::{Request, Response};
use rustls::pki_types::TrustAnchor;
use serde::Deserialize;

use crate::schemes::{Failure, Key, KeyFetch, Keys, Scheme, Signature, Signed, jose, matched};
use crate::{Headers, Registration};

const LIVE_KEYS: &str = "https://webhooks.truelayer.com/.well-known/jwks";
const SANDBOX_KEYS: &str = "https://webhooks.truelayer-sandbox.com/.well-known/jwks";
/// A header could otherwise be named thousands of times over.
const MAX_SIGNED_HEADERS: usize = 32;

#[derive(Deserialize)]
struct Header {
    alg: String,
    kid: String,
    jku: String,
    tl_version: String,
    #[serde(default)]
    tl_headers: String,
}

#[derive(Debug)]
pub struct TrueLayer;

impl Scheme for TrueLayer {
    fn missing_setting(&self, _: &Registration) -> Option<&'static str> {
        None
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(Box::new(Jws::read(source, request)?))
    }
}

struct Jws<'a> {
    source: &'a Registration,
    request: &'a Signed<'a>,
    header: Header,
    encoded_header: &'a str,
    signature: ecdsa::Signature,
}

impl<'a> Jws<'a> {
    fn read(source: &'a Registration, request: &'a Signed<'a>) -> Result<Self, Failure> {
        let [encoded_header, _, signature] = jose::split(request.header("tl-signature")?)?;
        let header: Header = jose::decode_json(encoded_header)?;
        if header.alg != "ES512" || header.tl_version != "2" {
            return Err(Failure::Untrusted("the signature is not ES512 at tl_version 2"));
        }
        // Anyone can have the sandbox sign a webhook, so a live source never fetches its keys.
        let ours = if source.sandbox { SANDBOX_KEYS } else { LIVE_KEYS };
        if header.jku != ours && !(source.jwks.is_some() && [LIVE_KEYS, SANDBOX_KEYS].contains(&header.jku.as_str())) {
            return Err(Failure::Untrusted("jku is not TrueLayer's key set for this source; see the sandbox setting"));
        }
        let signature = ecdsa::Signature::from_slice(&jose::decode(signature)?);
        let signature = signature.map_err(|_| Failure::malformed("the signature is not an ES512 one"))?;
        Ok(Self { source, request, header, encoded_header, signature })
    }
}

impl Signature for Jws<'_> {
    fn keys(&self) -> Keys<'_> {
        Keys::given_or(self.source.jwks.as_ref(), self)
    }

    fn verify(&self, key_set: Key) -> Result<Headers, Failure> {
        let point = jose::point(&jose::find_key(key_set.text, &self.header.kid)?, 66)?;
        let key = VerifyingKey::from_sec1_bytes(&point).map_err(|_| Failure::NoMatch)?;
        let mut headers = String::new();
        for name in self.header.tl_headers.split(',').filter(|name| !name.is_empty()).take(MAX_SIGNED_HEADERS) {
            headers += &format!("{name}: {}\n", self.request.header(name)?);
        }
        // A custom domain can change the path on its way in, so the registered URL wins where it is given.
        let registered = self.source.url.as_ref().and_then(|url| url.parse::<http::Uri>().ok());
        let path = registered.as_ref().map_or(self.request.path, http::Uri::path).trim_end_matches('/');
        let signed_for = |slash: &str| {
            let payload = [format!("POST {path}{slash}\n{headers}").as_bytes(), self.request.body].concat();
            key.verify(format!("{}.{}", self.encoded_header, jose::encode(&payload)).as_bytes(), &self.signature)
                .is_ok()
        };
        matched(signed_for("") || signed_for("/")).map(|()| Headers::new())
    }
}

impl KeyFetch for Jws<'_> {
    fn id(&self) -> &str {
        &self.header.kid
    }

    fn request(&self, _: Option<&str>) -> http::Result<Request> {
        http::Request::get(&self.header.jku).body(Default::default())
    }

    fn read_answer(&self, answer: &Response, _: &[TrustAnchor]) -> Result<Option<String>, Cause> {
        let key_set = String::from_utf8_lossy(answer.body()).into_owned();
        match jose::find_key(&key_set, &self.header.kid) {
            Ok(_) => Ok(Some(key_set)),
            Err(Failure::NoMatch) => Ok(None),
            Err(_) => Err(format!("TrueLayer answered {} with no key set", answer.status()).into()),
        }
    }
}
