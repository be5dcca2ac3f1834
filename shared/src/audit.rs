//! The *audit trail*: who asked for which change, why, and what they were told.
//!
//! The *intent* is stored before the work begins and the outcome after it, so nothing takes effect without a record.
//! Records hold no body and no secret, and do not expire.

use axum::response::Response;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Stack;
use crate::error::{Code, OrTransient, Result};
use crate::idempotency::REPLAYED_HEADER;
use crate::keys::{Actor, Role};
use crate::scope::Scope;
use crate::store::{Index, Item, Key, Listing, Page, PageRequest, shard, shards};
use crate::text::{check_name, excerpt};

pub const MAX_REASON_CHARS: usize = 500;
const LIST: &str = "audit";

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    pub actor: Actor,
    pub role: Role,
    /// The client that the key acted for.
    pub client: String,
    /// The method and route, such as `POST /v1/payouts/{id}/resolve`.
    pub action: String,
    /// The path that was called.
    pub target: String,
    /// The source that the call named, as a pause or a replay does.
    pub source: Option<String>,
    pub reason: Option<String>,
    pub dry_run: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "AuditRecord")]
pub struct Record {
    pub id: String,
    pub at: Timestamp,
    #[serde(flatten)]
    pub intent: Intent,
    /// The HTTP status. Null if the call is still running or was cut off, when it may or may not have taken effect.
    pub status: Option<u16>,
    pub error: Option<Code>,
    /// The id of what the call made.
    pub made: Option<String>,
    /// The call repeated an `Idempotency-Key`, and had no effect.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub replayed: bool,
}

#[derive(Debug, Default, Deserialize, JsonSchema)]
pub struct Filter {
    /// A key's id.
    pub actor: Option<String>,
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

fn by_actor(id: &str) -> String {
    format!("{LIST}#{id}")
}

impl Record {
    fn item(&self) -> Item {
        Item::new(&Key::new(format!("audit#{}", self.id), "record"), self)
            .listed(Index::All, shard(LIST, &self.id), self.at, &self.id)
            .listed(Index::Client, by_actor(&self.intent.actor.id), self.at, &self.id)
    }
}

/// Stores `intent`, runs `work`, and stores how it ended. If the intent cannot be stored, `work` does not run.
pub async fn record(stack: &Stack, mut intent: Intent, work: impl Future<Output = Response>) -> Result<Response> {
    // A refused call's text has passed no check.
    intent.target = excerpt(&intent.target);
    intent.source = intent.source.filter(|source| check_name("source", source).is_ok());
    intent.reason = intent.reason.map(|reason| reason.chars().take(MAX_REASON_CHARS).collect());
    let id = format!("aud_{}", stack.host.random_id());
    let mut record =
        Record { id, at: stack.host.now(), intent, status: None, error: None, made: None, replayed: false };
    stack.store.put(record.item()).await?;

    #[derive(Default, Deserialize)]
    struct Told {
        id: Option<String>,
    }
    let (head, body) = work.await.into_parts();
    let body = axum::body::to_bytes(body, usize::MAX).await.or_transient("reading an answer")?;
    record.replayed = head.headers.contains_key(REPLAYED_HEADER);
    if matches!(head.status.as_u16(), 201 | 202) && !record.replayed {
        record.made = serde_json::from_slice::<Told>(&body).unwrap_or_default().id;
    }
    (record.status, record.error) = (Some(head.status.as_u16()), head.extensions.get().copied());
    // The work is done, and its caller must hear so.
    stack.store.put(record.item()).await.unwrap_or_else(|error| stack.host.warn(&record.id, &error));
    Ok(Response::from_parts(head, body.into()))
}

pub async fn list(stack: &Stack, scope: Scope<'_>, filter: &Filter, page: &PageRequest) -> Result<Page<Record>> {
    let listing = match &filter.actor {
        Some(id) => check_name("actor", id).map(|()| Listing::new(Index::Client, vec![by_actor(id)]))?,
        None => Listing::new(Index::All, shards(LIST)),
    };
    let records: Page<Record> = stack.store.list_docs(&listing.during(filter.since, filter.until), page).await?;
    Ok(records.filter_map(|record| scope.covers(&record.intent.client).then_some(record)))
}
