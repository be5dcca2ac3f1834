//! Wise signs the body with one RSA key for all of its customers.

use serde_json::Value;

use super::{Failure, Signed, rsa};
use crate::settings::Source;
use crate::webhooks::envelope::Headers;

pub fn verify(source: &Source, request: &Signed, key: &str) -> Result<Headers, Failure> {
    rsa::verify(key, request.body, request.header("x-signature-sha256")?)?;
    if let Some(ours) = &source.webhook_id {
        let body: Value = serde_json::from_slice(request.body).unwrap_or_default();
        if body["subscription_id"] != ours.as_str() {
            return Err(Failure::Untrusted("Wise signed this, but for a subscription other than webhook_id"));
        }
    }
    Ok(Headers::new())
}
