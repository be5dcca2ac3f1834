//! Finds a source's secrets or keys and tries its scheme with them. The scheme always comes from the settings,
//! never from the request.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};

use super::envelope::Headers;
use super::schemes::fetched_keys::FetchedKeys;
use super::schemes::{Failure, Scheme, Signed, adyen, paypal, plaid, shared_secret, standard, truelayer, wise};
use crate::error::{Code, Result};
use crate::platform::host::Host;
use crate::platform::secrets::{CACHED, ExposeSecret, RECENT, Reference, Secret, Secrets};
use crate::settings::Source;
use crate::text::excerpt;

#[derive(Debug)]
pub struct Verified {
    /// The reference of the secret or key that matched, or the id of a fetched key.
    pub by: String,
    pub headers: Headers,
}

pub struct Verifier {
    secrets: Arc<Secrets>,
    fetched: FetchedKeys,
}

impl Verifier {
    pub fn new(host: Host, secrets: Arc<Secrets>) -> Self {
        Self { secrets, fetched: FetchedKeys::new(host) }
    }

    /// A request that is not genuine is `BAD_SIGNATURE`. Any other error is our own fault.
    pub async fn verify(&self, source: &Source, request: &Signed<'_>) -> Result<Verified> {
        let (secrets, public_key) = (source.secrets.as_slice(), source.public_key.as_slice());
        let mut verified = match &source.provider.scheme {
            Scheme::Hmac(scheme) => self.any(secrets, |_, secret| scheme.verify(source, request, secret)).await?,
            Scheme::Standard(scheme) => {
                let keys: Vec<_> = [secrets, public_key].concat();
                let is_public = |reference: &Reference| source.public_key.as_ref() == Some(reference);
                self.any(&keys, |reference, key| standard::verify(scheme, source, request, key, is_public(reference)))
                    .await?
            }
            Scheme::StandardV2a => self.any(public_key, |_, key| standard::verify_v2a(source, request, key)).await?,
            Scheme::AdyenItems => self.any(secrets, |_, secret| adyen::verify(request, secret)).await?,
            Scheme::SharedSecret(header) => {
                self.any(secrets, |_, secret| shared_secret::verify(header, request, secret)).await?
            }
            Scheme::Wise => self.any(public_key, |_, key| wise::verify(source, request, key)).await?,
            Scheme::PayPal => {
                let transmission = paypal::Transmission::read(source, request)?;
                let given = source.certificate.as_ref().or(source.public_key.as_ref());
                self.given_or(given, transmission.certificate(source, &self.fetched), |key| transmission.verify(key))
                    .await?
            }
            Scheme::Plaid => {
                let token = plaid::Token::read(source, request)?;
                let fetch = token.key_set(&self.secrets, &self.fetched);
                self.given_or(source.jwks.as_ref(), fetch, |keys| token.verify(keys)).await?
            }
            Scheme::TrueLayer => {
                let signature = truelayer::Signature::read(source, request)?;
                self.given_or(source.jwks.as_ref(), signature.key_set(&self.fetched), |keys| signature.verify(keys))
                    .await?
            }
        };
        for name in source.provider.layout.headers() {
            if let Ok(value) = request.header(name) {
                verified.headers.entry(name.into()).or_insert_with(|| excerpt(value));
            }
        }
        Ok(verified)
    }

    /// The header that answers a provider's challenge, if the request is one.
    pub async fn handshake(&self, source: &Source, request: &Signed<'_>) -> Result<Option<(HeaderName, HeaderValue)>> {
        let (Scheme::Standard(scheme), Some(reference)) = (&source.provider.scheme, source.secrets.first()) else {
            return Ok(None);
        };
        let Ok(challenge) = request.header(standard::CHALLENGE) else { return Ok(None) };
        let secret = self.secrets.get(reference, RECENT).await?;
        Ok(Some(standard::answer(scheme, challenge, secret.expose_secret())?))
    }

    async fn any(
        &self,
        references: &[Reference],
        check: impl Fn(&Reference, &str) -> Result<Headers, Failure>,
    ) -> Result<Verified> {
        let mut unavailable = None;
        // The second round reads the secrets afresh, in case one has just been rotated.
        for max_age in [CACHED, RECENT] {
            unavailable = None;
            for reference in references {
                match self.secrets.get(reference, max_age).await.map(|secret| check(reference, secret.expose_secret()))
                {
                    Ok(Ok(headers)) => return Ok(Verified { by: reference.to_string(), headers }),
                    Ok(Err(Failure::NoMatch)) => {}
                    Ok(Err(Failure::UnusableKey(expected))) => {
                        unavailable = Some(Code::InvalidSettings.because(format!("{reference} is not {expected}")));
                    }
                    Ok(Err(failure)) => return Err(failure.into()),
                    Err(error) => unavailable = Some(error),
                }
            }
        }
        // The secret that we could not read may be the one that signed, so the sender should try again.
        Err(unavailable.unwrap_or_else(|| Failure::NoMatch.into()))
    }

    async fn given_or(
        &self,
        given: Option<&Reference>,
        fetch: impl Future<Output = Result<(String, Secret)>>,
        check: impl Fn(&str) -> Result<Headers, Failure>,
    ) -> Result<Verified> {
        if let Some(given) = given {
            return self.any(std::slice::from_ref(given), |_, key| check(key)).await;
        }
        let (id, key) = fetch.await?;
        Ok(Verified { headers: check(key.expose_secret())?, by: id })
    }
}
