//! Wise signs the body with one RSA key for all of its customers, so only the subscription says whose an event is.

use serde::Deserialize;

use super::{Failure, Signed, rsa};
use crate::settings::Source;
use crate::webhooks::envelope::Headers;

/// What Wise sends to try a URL, before the subscription has an id.
const SET_UP_TEST: &str = "00000000-0000-0000-0000-000000000000";

fn subscription(body: &[u8]) -> Option<String> {
    #[derive(Deserialize)]
    struct Event {
        subscription_id: String,
    }
    serde_json::from_slice(body).ok().map(|event: Event| event.subscription_id)
}

pub fn verify(source: &Source, request: &Signed, key: &str) -> Result<Headers, Failure> {
    rsa::verify(key, request.body, request.header("x-signature-sha256")?)?;
    match subscription(request.body) {
        Some(id) if id == SET_UP_TEST || source.webhook_id.contains(&id) => Ok(Headers::new()),
        _ => Err(Failure::Untrusted("Wise signed this, but for a subscription that webhook_id does not list")),
    }
}

/// Goes by the body. `X-Test-Notification` is unsigned.
pub fn is_set_up_test(body: &[u8]) -> bool {
    subscription(body).is_some_and(|id| id == SET_UP_TEST)
}
