//! Verifies a Stripe webhook and queues it.

use std::env;
use std::time::UNIX_EPOCH;

use aws_config::BehaviorVersion;
use hmac::{Hmac, KeyInit, Mac};
use lambda_http::{Body, Error, Request, Response, service_fn, tracing};
use sha2::Sha256;

const MAX_SKEW_S: u64 = 300;

#[tokio::main]
async fn main() -> Result<(), Error> {
    tracing::init_default_subscriber();
    let sqs = &aws_sdk_sqs::Client::new(&aws_config::load_defaults(BehaviorVersion::latest()).await);
    let (secret, queue) = (&env::var("WEBHOOK_SECRET")?, &env::var("EVENTS_QUEUE_URL")?);
    lambda_http::run(service_fn(|request: Request| async move {
        if verify(secret, &request).is_none() {
            tracing::warn!("bad signature");
            return Ok::<_, Error>(Response::builder().status(401).body(Body::Empty)?);
        }
        sqs.send_message().queue_url(queue).message_body(str::from_utf8(request.body())?).send().await?;
        Ok(Response::builder().status(200).body(Body::Empty)?)
    }))
    .await
}

fn verify(secret: &str, request: &Request) -> Option<()> {
    let items = request.headers().get("stripe-signature")?.to_str().ok()?.split(',');
    let signed_at = items.clone().find_map(|item| item.strip_prefix("t="))?;
    let fresh = UNIX_EPOCH.elapsed().ok()?.as_secs().abs_diff(signed_at.parse().ok()?) <= MAX_SKEW_S;
    let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).ok()?;
    let mac = mac.chain_update(signed_at).chain_update(".").chain_update(request.body());
    let mut signatures = items.filter_map(|item| hex::decode(item.strip_prefix("v1=")?).ok());
    (fresh && signatures.any(|signature| mac.clone().verify_slice(&signature).is_ok())).then_some(())
}
