//! The embedded DynamoDB, reached by the real SDK through its transport, with no port opened.

use std::collections::HashSet;
use std::path::Path;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use dynoxide::Database;
use dynoxide::actions::transact_write_items::{TransactWriteItemsRequest, TransactWriteItemsResponse};
use dynoxide::errors::DynoxideError;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use shared::platform::http::Transport;
use shared::platform::lock;
use shared::platform::store::schema;
use shared::rules::error::Cause;
use shared::rules::wire::{Request, Response, header};

pub const NAME: &str = "settlehook";
/// Never dialled: the transport answers for it.
pub const ENDPOINT: &str = "http://127.0.0.1:0";

/// At least this many transactions are remembered, which is far more than are made while the SDK retries one.
const REMEMBERED: usize = 100_000;

/// The database, and the tokens of the transactions that it has applied: the newer ones, then the older.
#[derive(Clone)]
pub struct Table(pub Database, Arc<Mutex<[HashSet<String>; 2]>>);

impl Table {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let database = Database::new(&path.to_string_lossy())?;
        // This sets SQLite's `synchronous` to NORMAL, as the queues have it: safe against a crash of the process.
        database.disable_bulk_loading()?;
        Self::prepare(database)
    }

    pub fn prepare(database: Database) -> anyhow::Result<Self> {
        if database.table_count()? == 0 {
            let mut definition = schema::definition();
            definition["TableName"] = NAME.into();
            database.create_table(serde_json::from_value(definition)?)?;
            let ttl = json!({"TableName": NAME, "TimeToLiveSpecification": {"AttributeName": schema::TTL_ATTRIBUTE, "Enabled": true}});
            database.update_time_to_live(serde_json::from_value(ttl)?)?;
        }
        Ok(Self(database, Arc::default()))
    }

    /// Applies a transaction once. dynoxide can too, but reads every token of the last ten minutes on each call.
    fn transact(&self, mut input: TransactWriteItemsRequest) -> Result<TransactWriteItemsResponse, DynoxideError> {
        let (token, mut applied) = (input.client_request_token.take(), lock(&self.1));
        if token.as_ref().is_some_and(|token| applied.iter().any(|tokens| tokens.contains(token))) {
            return Ok(TransactWriteItemsResponse::default());
        }
        let output = self.0.transact_write_items(input)?;
        if applied[0].len() == REMEMBERED {
            applied[1] = std::mem::take(&mut applied[0]);
        }
        applied[0].extend(token);
        Ok(output)
    }

    pub fn answer(&self, request: &Request) -> Result<Response, Cause> {
        let operation = header(request.headers(), "x-amz-target").and_then(|target| target.rsplit('.').next());
        let (database, body) = (&self.0, request.body());
        let (status, body) = match operation.unwrap_or_default() {
            "BatchGetItem" => call(body, |input| database.batch_get_item(input)),
            "DeleteItem" => call(body, |input| database.delete_item(input)),
            "GetItem" => call(body, |input| database.get_item(input)),
            "PutItem" => call(body, |input| database.put_item(input)),
            "Query" => call(body, |input| database.query(input)),
            "TransactWriteItems" => call(body, |input| self.transact(input)),
            "UpdateItem" => call(body, |input| database.update_item(input)),
            other => Ok((400, json!({"__type": "UnknownOperationException", "message": other}).to_string())),
        }?;
        Ok(http::Response::builder()
            .status(status)
            .header("content-type", "application/x-amz-json-1.0")
            .body(body.into())?)
    }
}

fn call<I: DeserializeOwned, O: Serialize>(
    body: &[u8],
    operation: impl FnOnce(I) -> Result<O, DynoxideError>,
) -> serde_json::Result<(u16, String)> {
    Ok(match operation(serde_json::from_slice(body)?) {
        Ok(output) => (200, serde_json::to_string(&output)?),
        Err(error) => (error.status_code(), error.to_json()),
    })
}

#[async_trait]
impl Transport for Table {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        let table = self.clone();
        super::blocking(move || table.answer(&request)).await?
    }
}
