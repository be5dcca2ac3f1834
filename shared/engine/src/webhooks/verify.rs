//! Finds a source's secrets or keys and tries its scheme with them. The scheme always comes from the settings,
//! never from the request.

use std::sync::Arc;

use http::{HeaderName, HeaderValue};
use platform::host::Host;
use platform::secrets::{CACHED, ExposeSecret, RECENT, Secrets};
use providers::Headers;
use providers::schemes::{Failure, Key, Keys, Signature, Signed};
use rules::secret_reference::Reference;
use rules::text::excerpt;
use rules::{Code, Result};

use super::fetched_keys::FetchedKeys;
use crate::settings::Source;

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
        Self { fetched: FetchedKeys::new(host, secrets.clone()), secrets }
    }

    /// A request that is not genuine is `BAD_SIGNATURE`. Any other error is our own fault.
    pub async fn verify(&self, source: &Source, request: &Signed<'_>) -> Result<Verified> {
        let signature = source.provider.scheme.read(&source.registration, request)?;
        let mut verified = match signature.keys() {
            Keys::Given(references) => self.with_any_of(references, &*signature).await?,
            Keys::Fetched(fetch) => {
                let key = self.fetched.get(source, fetch).await?;
                let headers = signature.verify(Key { text: key.expose_secret(), reference: None })?;
                Verified { by: excerpt(fetch.id()), headers }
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
        let scheme = &source.provider.scheme;
        let (Some(challenge), Some(reference)) = (scheme.challenge(request), source.secrets.first()) else {
            return Ok(None);
        };
        let secret = self.secrets.get(reference, RECENT).await?;
        Ok(Some(scheme.answer(challenge, secret.expose_secret())?))
    }

    async fn with_any_of(&self, references: &[Reference], signature: &dyn Signature) -> Result<Verified> {
        let mut unavailable = None;
        // The second round reads the secrets afresh, in case one has just been rotated.
        for max_age in [CACHED, RECENT] {
            unavailable = None;
            for reference in references {
                let secret = match self.secrets.get(reference, max_age).await {
                    Ok(secret) => secret,
                    Err(error) => {
                        unavailable = Some(error);
                        continue;
                    }
                };
                match signature.verify(Key { text: secret.expose_secret(), reference: Some(reference) }) {
                    Ok(headers) => return Ok(Verified { by: reference.to_string(), headers }),
                    Err(Failure::NoMatch) => {}
                    Err(Failure::UnusableKey(expected)) => {
                        unavailable = Some(Code::InvalidSettings.because(format!("{reference} is not {expected}")));
                    }
                    Err(failure) => return Err(failure.into()),
                }
            }
        }
        // The secret that we could not read may be the one that signed, so the sender should try again.
        Err(unavailable.unwrap_or_else(|| Failure::NoMatch.into()))
    }
}
