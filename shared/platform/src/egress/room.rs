//! Shares one process's file descriptors among deliveries, so that they never run out and nobody can take them all.
//!
//! A call that hangs cannot be taken back, so fairness lies in what is left free: a client gets only a part of the
//! *places* that others have left, and an endpoint's further calls stop short of that, for the client's other endpoints.
//!
//! Of Lambda's 1,024 descriptors, these places take 400, egress keeps 160 idle, and the table's and the bucket's pools
//! grow to about twice the storage turns each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::{Notify, Semaphore};

use crate::lock;

const PLACES: usize = 400;
/// A client stops when it has this many places for each free one. Alone, it can call all its 200 endpoints at once.
const CLIENT_SHARE: usize = 2;
/// How much of its client's allowance each of an endpoint's calls closes to the next. Alone, an endpoint has 12 calls.
const ENDPOINT_STEP: usize = 64;
const STORAGE_TURNS: usize = 32;

pub struct Room {
    taken: Mutex<Taken>,
    freed: Notify,
    /// An endpoint's deliveries wait in line, so that a freed place wakes one of them and not all.
    lines: Mutex<HashMap<String, Arc<tokio::sync::Mutex<()>>>>,
    storage: Semaphore,
}

#[derive(Default)]
struct Taken {
    total: usize,
    by_client: HashMap<String, usize>,
    by_endpoint: HashMap<String, usize>,
}

/// A client that has no place always gets one, and a batch has at most ten clients.
fn has_room(total: usize, of_client: usize, of_endpoint: usize) -> bool {
    let allowance = (PLACES.saturating_sub(total) * CLIENT_SHARE).saturating_sub(of_client);
    of_client == 0 || of_endpoint * ENDPOINT_STEP < allowance
}

impl Taken {
    fn try_take(&mut self, client: &str, endpoint: &str) -> bool {
        let of_client = self.by_client.entry(client.into()).or_default();
        let of_endpoint = self.by_endpoint.entry(endpoint.into()).or_default();
        if !has_room(self.total, *of_client, *of_endpoint) {
            return false;
        }
        *of_client += 1;
        *of_endpoint += 1;
        self.total += 1;
        true
    }

    fn give_back(&mut self, client: &str, endpoint: &str) {
        self.by_client.entry(client.into()).and_modify(|count| *count -= 1);
        self.by_endpoint.entry(endpoint.into()).and_modify(|count| *count -= 1);
        self.total -= 1;
    }
}

/// The right to have one call to an endpoint open.
pub struct Place<'a> {
    room: &'a Room,
    client: String,
    endpoint: String,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        lock(&self.room.taken).give_back(&self.client, &self.endpoint);
        self.room.freed.notify_waiters();
    }
}

impl Default for Room {
    fn default() -> Self {
        Self {
            taken: Mutex::default(),
            freed: Notify::new(),
            lines: Mutex::default(),
            storage: Semaphore::new(STORAGE_TURNS),
        }
    }
}

impl Room {
    pub async fn enter(&self, client: &str, endpoint: &str) -> Place<'_> {
        let line = lock(&self.lines).entry(endpoint.into()).or_default().clone();
        let _first_in_line = line.lock().await;
        loop {
            let freed = self.freed.notified();
            if lock(&self.taken).try_take(client, endpoint) {
                return Place { room: self, client: client.into(), endpoint: endpoint.into() };
            }
            freed.await;
        }
    }

    /// Runs calls to the table or the bucket, when few enough others are. Each opens a connection that then stays open.
    pub async fn with_storage<T>(&self, calls: impl Future<Output = T>) -> T {
        let _turn = self.storage.acquire().await;
        calls.await
    }
}
