//! Signs what we send.

use jiff::Timestamp;
use platform::http::USER_AGENT;
use platform::secrets::{ExposeSecret, Secret};
use providers::schemes::standard;
use rules::Result;

use crate::sealing::{as_secret, mac, seeded};
use crate::stack::Stack;

/// A new secret: random, or the same on each try at a call with an `Idempotency-Key`.
pub async fn generate(stack: &Stack) -> Result<Secret> {
    let seeded = seeded(stack, "endpoint").await?;
    Ok(as_secret(&seeded.unwrap_or_else(|| stack.host.random::<32>().into())))
}

/// A JSON POST, signed per Standard Webhooks with each of `secrets`, newest first.
pub fn signed_post(
    url: &str,
    id: &str,
    now: Timestamp,
    secrets: &[Secret],
    body: &[u8],
) -> Result<http::request::Builder> {
    let timestamp = now.as_second().to_string();
    let signatures = secrets.iter().map(|secret| standard::sign(secret.expose_secret(), id, &timestamp, body));
    let request = http::Request::post(url)
        .header("content-type", "application/json")
        .header("user-agent", USER_AGENT)
        .header("webhook-id", id)
        .header("webhook-timestamp", &timestamp)
        .header("webhook-signature", signatures.collect::<Result<Vec<_>, _>>()?.join(" "));
    let plain = ["x-webhook-signature", "x-webhook-signature-previous"].into_iter().zip(secrets);
    Ok(plain.fold(request, |request, (name, secret)| {
        request.header(name, format!("sha256={}", hex::encode(mac(secret.expose_secret(), body))))
    }))
}
