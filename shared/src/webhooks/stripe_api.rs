//! What Stripe's API offers a source beside payouts: its past events, and registering our URL.

use bytes::Bytes;
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::envelope::{Envelope, Origin};
use crate::Platform;
use crate::error::{Code, OrTransient, Result};
use crate::payouts::providers::stripe::{self, Stripe};
use crate::payouts::providers::{Call, Connection};
use crate::platform::host::Host;
use crate::platform::http::form;
use crate::platform::secrets::{Secret, Secrets};
use crate::settings::Source;
use crate::text::parse_json;

/// Stripe forgets older events.
const EVENT_LIFE: jiff::SignedDuration = jiff::SignedDuration::from_hours(30 * 24);

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Backfill {
    pub since: Timestamp,
    pub until: Option<Timestamp>,
    /// A connected account, whose events Stripe lists apart.
    pub account: Option<String>,
    pub cursor: Option<String>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Backfilled {
    pub queued: usize,
    pub next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Events<'a> {
    #[serde(borrow)]
    data: Vec<&'a RawValue>,
    has_more: bool,
}

#[derive(Deserialize)]
struct Object {
    id: String,
    secret: Option<String>,
}

async fn call(host: &Host, secrets: &Secrets, source: &Source, call: Call) -> Result<Bytes> {
    if source.provider.name != "stripe" {
        return Err(Code::InvalidRequest.because(format!("{} is not a Stripe source", source.name)));
    }
    Connection::open(host, secrets, source, &Stripe).await?.expect_success(&call).await
}

/// Queues one page of past events. They meet the same claims as webhooks do, so seen ones have no effect.
pub async fn backfill(platform: &Platform, source: &Source, period: Backfill) -> Result<Backfilled> {
    if period.cursor.is_none() && platform.host.now().duration_since(period.since) > EVENT_LIFE {
        return Err(Code::InvalidRequest.because("Stripe keeps events for 30 days; choose a later since"));
    }
    // An event seen longer ago than this has lost its claim, and would be applied again.
    if period.since < platform.host.now() - source.dedup() {
        return Err(Code::InvalidRequest.because("since is further back than the source's dedup_ttl"));
    }
    let mut query = vec![("limit", "100".to_owned()), ("created[gte]", period.since.as_second().to_string())];
    query.extend(period.until.map(|until| ("created[lte]", until.as_second().to_string())));
    query.extend(period.cursor.map(|cursor| ("starting_after", cursor)));
    let request = stripe::on_account(Call::get(format!("/v1/events?{}", form(query))), period.account.as_deref());
    let body = call(&platform.host, &platform.secrets, source, request).await?;
    let page: Events = parse_json(&body, Code::ProviderError)?;
    let last = page
        .data
        .last()
        .filter(|_| page.has_more)
        .map(|last| parse_json::<Object>(last.get().as_bytes(), Code::ProviderError));
    let envelope = || Envelope::new(&platform.host, source, Origin::Backfill);
    let sends: Vec<_> =
        page.data.iter().map(|event| envelope().send(platform, body.slice_ref(event.get().as_bytes()))).collect();
    stream::iter(sends).buffer_unordered(10).try_collect::<()>().await?;
    Ok(Backfilled { queued: page.data.len(), next_cursor: last.transpose()?.map(|last| last.id) })
}

/// Makes a webhook endpoint at Stripe. Returns its id, and its secret, which Stripe shows only this once.
pub async fn register(
    host: &Host,
    secrets: &Secrets,
    source: &Source,
    url: &str,
    events: &[String],
    connect: bool,
) -> Result<(String, Secret)> {
    let mut fields =
        vec![("url", url), ("description", "settlehook"), ("connect", if connect { "true" } else { "false" })];
    fields.extend(events.iter().map(|event| ("enabled_events[]", event.as_str())));
    let body = call(host, secrets, source, stripe::post("/v1/webhook_endpoints", form(fields))).await?;
    // Parsed quietly: an error message could quote the secret.
    let endpoint = serde_json::from_slice::<Object>(&body).ok().and_then(|made| Some((made.id, made.secret?.into())));
    endpoint.ok_or("Stripe's answer holds no secret").or_transient("registering with Stripe")
}
