//! Wise signs the body with one RSA key for all of its customers, so only the subscription says whose an event is.

use serde::Deserialize;

use crate::schemes::{Failure, Scheme, Signature, Signed, rsa, with_any_of};
use crate::{Headers, Registration};

/// What Wise sends to try a URL, before the subscription has an id.
const SET_UP_TEST: &str = "00000000-0000-0000-0000-000000000000";

fn subscription(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Event {
        subscription_id: String,
    }
    serde_json::from_slice(body).ok().map(|event: Event| event.subscription_id)
}

fn verify(source: &Registration, request: &Signed, key: &str) -> Result<Headers, Failure> {
    rsa::verify(key, request.body, request.header("x-signature-sha256")?)?;
    match subscription(request.body) {
        Some(id) if id == SET_UP_TEST || source.webhook_ids.contains(&id) => Ok(Headers::new()),
        _ => Err(Failure::Untrusted("Wise signed this, but for a subscription that webhook_id does not list")),
    }
}

#[derive(Debug)]
pub struct Wise;

impl Scheme for Wise {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        if source.public_key.is_none() {
            return Some("public_key");
        }
        source.webhook_ids.is_empty().then_some(
            "webhook_id, your subscription's id or a list of them: Wise signs every customer's events with one key",
        )
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(with_any_of(source.public_key.as_slice(), move |key| verify(source, request, key.text)))
    }

    /// Goes by the body. `X-Test-Notification` is unsigned.
    fn is_set_up_test(&self, body: &[u8]) -> bool {
        subscription(body).is_some_and(|id| id == SET_UP_TEST)
    }
}
