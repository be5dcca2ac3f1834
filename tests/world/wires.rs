//! The table, the queues, the blobs and the network, each behind the gate.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::future::BoxFuture;
use serde_json::{Value, json};
use settlehook::local::queues::LocalQueues;
use settlehook::local::table::Table;
use shared::platform::blobs::{Blobs, Link};
use shared::platform::egress::Egress;
use shared::platform::egress::room::Room;
use shared::platform::http::Transport;
use shared::platform::queue::{Outgoing, Queue, Queues, Received};
use shared::rules::Result;
use shared::rules::error::{Cause, OrTransient};
use shared::rules::text::label;
use shared::rules::wire::{Request, Response, header};

use super::gate::{Call, Fault, Gate};
use super::memory::MemoryBlobs;

pub struct Gated<T> {
    pub gate: Arc<Gate>,
    pub inner: Arc<T>,
}

impl<T: Send + Sync + 'static> Gated<T> {
    pub fn new(gate: &Arc<Gate>, inner: &Arc<T>) -> Arc<Self> {
        Arc::new(Self { gate: gate.clone(), inner: inner.clone() })
    }

    async fn pass<R, F>(&self, call: Call, apply: impl FnOnce(Arc<T>, Fault) -> F) -> Result<R>
    where
        R: Send + 'static,
        F: Future<Output = Result<R>> + Send + 'static,
    {
        let applying = |fault| {
            let applying = apply(self.inner.clone(), fault);
            async move { Ok(applying.await) }
        };
        self.gate.pass(call, applying).await.or_transient("passing the gate")?
    }
}

/// The embedded DynamoDB, with the faults that it never shows by itself.
pub struct FaultyTable {
    pub table: Table,
    /// The last answer for each index partition, which a stale read repeats.
    earlier: Mutex<HashMap<String, Vec<Value>>>,
}

fn answer(status: u16, body: Value) -> Result<Response, Cause> {
    Ok(http::Response::builder().status(status).body(body.to_string().into())?)
}

impl FaultyTable {
    pub fn new(table: Table) -> Self {
        Self { table, earlier: Mutex::default() }
    }

    fn answer(&self, request: &Request, is_index_query: bool, fault: Fault) -> Result<Response, Cause> {
        if fault == Fault::Conflict || fault == Fault::Throttle {
            let input: Value = serde_json::from_slice(request.body())?;
            let (reason, exception) = match fault {
                Fault::Conflict => ("TransactionConflict", "TransactionConflictException"),
                _ => ("ThrottlingError", "ThrottlingException"),
            };
            let Some(actions) = input["TransactItems"].as_array() else {
                return answer(400, json!({"__type": exception}));
            };
            let reasons: Value = (0..actions.len())
                .map(|at| json!({"Code": if at == actions.len() / 2 { reason } else { "None" }}))
                .collect();
            return answer(400, json!({"__type": "TransactionCanceledException", "CancellationReasons": reasons}));
        }
        if !is_index_query {
            return self.table.answer(request);
        }
        let input: Value = serde_json::from_slice(request.body())?;
        let value = |name: &str| input["ExpressionAttributeValues"][name]["S"].as_str().unwrap_or_default();
        let mut earlier = self.earlier.lock().unwrap();
        let earlier = earlier.entry(value(":partition").into()).or_default();
        if fault == Fault::StaleIndex {
            let sort_key = |item: &Value| {
                item.get("due_sk").or(item.get("list_sk")).and_then(|key| key["S"].as_str()).map(String::from)
            };
            let within = |item: &&Value| {
                sort_key(item).is_some_and(|key| (value(":low")..=value(":high")).contains(&key.as_str()))
            };
            return answer(
                200,
                json!({"Items": earlier.iter().filter(within).take(input["Limit"].as_u64().unwrap_or(1000) as usize).collect::<Vec<_>>()}),
            );
        }
        let response = self.table.answer(request)?;
        let items = serde_json::from_slice::<Value>(response.body())?["Items"].as_array().cloned().unwrap_or_default();
        if !items.is_empty() {
            *earlier = items;
        }
        Ok(response)
    }
}

#[async_trait]
impl Transport for Gated<FaultyTable> {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        let operation =
            header(request.headers(), "x-amz-target").and_then(|target| target.rsplit('.').next()).unwrap_or_default();
        let mut call = Call::new(format!("table {operation}"), request.body().clone());
        let is_index_query = operation == "Query" && call.mentions("\"IndexName\"");
        call.name += if is_index_query { " index" } else { "" };
        let table = self.inner.clone();
        self.gate.pass(call, |fault| async move { table.answer(&request, is_index_query, fault) }).await
    }
}

#[async_trait]
impl Queues for Gated<LocalQueues> {
    async fn send(&self, queue: Queue, message: Outgoing) -> Result<()> {
        let call = Call::new(format!("queue send {}", label(&queue)), message.body.clone());
        self.pass(call, |queues, fault| async move {
            if fault == Fault::Duplicate {
                let late = if queue == Queue::Ordered { Duration::ZERO } else { Duration::from_secs(40) };
                queues.send(queue, Outgoing { delay: message.delay + late, ..message.clone() }).await?;
            }
            queues.send(queue, message).await
        })
        .await
    }

    async fn backlog(&self, queue: Queue) -> Result<u64> {
        self.pass(Call::new("queue backlog".into(), ""), |queues, _| async move { queues.backlog(queue).await }).await
    }

    async fn hide(&self, queue: Queue, receipt: &str, wait: Duration) -> Result<()> {
        let receipt = receipt.to_owned();
        self.pass(
            Call::new("queue hide".into(), ""),
            |queues, _| async move { queues.hide(queue, &receipt, wait).await },
        )
        .await
    }

    async fn receive_dead(&self, queue: Queue) -> Result<Vec<Received>> {
        self.pass(
            Call::new("queue receive dead".into(), ""),
            |queues, _| async move { queues.receive_dead(queue).await },
        )
        .await
    }

    async fn delete_dead(&self, queue: Queue, receipt: &str) -> Result<()> {
        let receipt = receipt.to_owned();
        self.pass(Call::new("queue delete dead".into(), ""), |queues, _| async move {
            queues.delete_dead(queue, &receipt).await
        })
        .await
    }
}

#[async_trait]
impl Blobs for Gated<MemoryBlobs> {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let key = key.to_owned();
        self.pass(Call::new("blobs put".into(), key.clone()), |blobs, _| async move { blobs.put(&key, bytes).await })
            .await
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let key = key.to_owned();
        self.pass(Call::new("blobs get".into(), key.clone()), |blobs, _| async move { blobs.get(&key).await }).await
    }

    async fn get_part(&self, key: &str, range: std::ops::Range<u64>) -> Result<Option<Bytes>> {
        let key = key.to_owned();
        self.pass(Call::new("blobs get part".into(), key.clone()), |blobs, _| async move {
            blobs.get_part(&key, range).await
        })
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        let key = key.to_owned();
        self.pass(Call::new("blobs delete".into(), key.clone()), |blobs, _| async move { blobs.delete(&key).await })
            .await
    }

    fn link(&self, key: &str, link: Link, life: Duration) -> Result<String> {
        self.inner.link(key, link, life)
    }
}

pub type Server = Arc<dyn Fn(Request) -> BoxFuture<'static, Result<Response, Cause>> + Send + Sync>;

/// In-process servers, by host name. Nothing is ever dialled.
#[derive(Default)]
pub struct Network(pub Mutex<BTreeMap<String, Server>>);

impl Network {
    pub fn serve<F>(&self, host: &str, server: impl Fn(Request) -> F + Send + Sync + 'static)
    where
        F: Future<Output = Result<Response, Cause>> + Send + 'static,
    {
        self.0.lock().unwrap().insert(host.into(), Arc::new(move |request| Box::pin(server(request))));
    }
}

#[async_trait]
impl Transport for Network {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        let server = self.0.lock().unwrap().get(request.uri().host().unwrap_or_default()).cloned();
        server.ok_or("no such host in this world")?(request).await
    }
}

#[async_trait]
impl Transport for Gated<Network> {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        let host = request.uri().host().unwrap_or_default().trim_end_matches(".test");
        let (call, network) =
            (Call::new(format!("http {host} {}", request.method()), request.body().clone()), self.inner.clone());
        self.gate.pass(call, |_| async move { network.send(request).await }).await
    }
}

/// One instance's way to endpoints. The real guard has tests of its own, on real sockets.
pub struct Unguarded {
    pub network: Arc<Gated<Network>>,
    pub room: Room,
}

#[async_trait]
impl Transport for Unguarded {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        self.network.send(request).await
    }
}

#[async_trait]
impl Egress for Unguarded {
    async fn check(&self, _: &str) -> Result<()> {
        Ok(())
    }

    fn room(&self) -> &Room {
        &self.room
    }
}
