//! SQS's semantics on SQLite: visibility, delay, receive counts, FIFO groups and dead-lettering.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, Transaction, params};
use shared::platform::host::Clock;
use shared::platform::lock;
use shared::platform::queue::{Outgoing, Queue, Queues, Received};
use shared::rules::error::OrTransient;
use shared::rules::text::label;
use shared::rules::time::DAY;
use shared::rules::{Error, Result};
use tokio::sync::Notify;

/// These three are the template's.
pub const MAX_RECEIVES: u32 = 10;
pub const VISIBILITY: Duration = Duration::from_secs(360);
const RETENTION: Duration = Duration::from_secs(14 * DAY.as_secs());
const MAX_MESSAGE_BYTES: usize = 1 << 20;
const DEDUP_WINDOW: Duration = Duration::from_secs(300);

const SCHEMA: &str = "
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = NORMAL;
    CREATE TABLE IF NOT EXISTS messages (
        id INTEGER PRIMARY KEY AUTOINCREMENT, queue TEXT NOT NULL, grp TEXT, sent_at INTEGER NOT NULL,
        visible_at INTEGER NOT NULL, receives INTEGER NOT NULL DEFAULT 0, body TEXT NOT NULL);
    CREATE INDEX IF NOT EXISTS by_visibility ON messages (queue, visible_at);
    CREATE INDEX IF NOT EXISTS by_age ON messages (queue, id);
    CREATE TABLE IF NOT EXISTS dedup (id TEXT PRIMARY KEY, until INTEGER NOT NULL);
    -- Whoever had these in hand is gone.
    UPDATE messages SET visible_at = 0 WHERE receives > 0;";

/// A queue or its dead-letter queue.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Address {
    Live(Queue),
    Dead(Queue),
}

impl Address {
    pub fn name(self) -> String {
        match self {
            Self::Live(queue) => label(&queue),
            Self::Dead(queue) => format!("{}-dlq", label(&queue)),
        }
    }
}

pub struct LocalQueues {
    database: Arc<Mutex<Connection>>,
    clock: Arc<dyn Clock>,
    arrivals: [Notify; Queue::ALL.len()],
}

fn millis(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

impl LocalQueues {
    /// The path `:memory:` keeps nothing.
    pub fn open(path: &Path, clock: Arc<dyn Clock>) -> anyhow::Result<Self> {
        let database = Connection::open(path)?;
        database.execute_batch(SCHEMA)?;
        Ok(Self { database: Arc::new(Mutex::new(database)), clock, arrivals: Default::default() })
    }

    /// Runs `work` in a transaction, with the time in milliseconds.
    async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Transaction, i64) -> rusqlite::Result<T> + Send + 'static,
    ) -> Result<T> {
        let (database, now) = (self.database.clone(), self.clock.now().as_millisecond());
        let done = super::blocking(move || {
            let mut database = lock(&database);
            let transaction = database.transaction()?;
            let result = work(&transaction, now)?;
            transaction.commit().map(|()| result)
        });
        done.await.or_transient("using the local queue")?.or_transient("using the local queue")
    }

    /// Returns when a message may have arrived.
    pub async fn arrival(&self, queue: Queue) {
        self.arrivals[queue as usize].notified().await
    }

    pub async fn receive(&self, address: Address, limit: usize) -> Result<Vec<Received>> {
        self.with(move |database, now| {
            // A FIFO group waits while one of its earlier messages is hidden.
            let query = match address {
                Address::Live(Queue::Ordered) => {
                    "SELECT id, receives, grp, body FROM messages WHERE queue = ?1 AND grp NOT IN
                     (SELECT grp FROM messages WHERE queue = ?1 AND visible_at > ?2) ORDER BY id LIMIT ?3"
                }
                _ => "SELECT id, receives, grp, body FROM messages WHERE queue = ?1 AND visible_at <= ?2 ORDER BY visible_at LIMIT ?3",
            };
            let mut received = Vec::new();
            for message in read(database, query, params![address.name(), now, limit])? {
                if let (Address::Live(queue), MAX_RECEIVES..) = (address, message.receives) {
                    let dead = "UPDATE messages SET queue = ?2, visible_at = ?3 WHERE id = ?1";
                    database.execute(dead, params![message.id, Address::Dead(queue).name(), now])?;
                    continue;
                }
                let hide = "UPDATE messages SET receives = receives + 1, visible_at = ?2 WHERE id = ?1";
                database.prepare_cached(hide)?.execute(params![message.id, now + millis(VISIBILITY)])?;
                received.push(Received { receives: message.receives + 1, ..message });
            }
            Ok(received)
        })
        .await
    }

    /// The messages after the id `after`, oldest first, left as they are.
    pub async fn peek(&self, address: Address, after: i64, limit: usize) -> Result<Vec<Received>> {
        let query = "SELECT id, receives, grp, body FROM messages WHERE queue = ?1 AND id > ?2 ORDER BY id LIMIT ?3";
        self.with(move |database, _| read(database, query, params![address.name(), after, limit])).await
    }

    pub async fn delete(&self, receipts: Vec<String>) -> Result<()> {
        self.with(move |database, _| {
            let mut delete = database.prepare_cached("DELETE FROM messages WHERE id = ?1")?;
            receipts.iter().try_for_each(|receipt| delete.execute([receipt]).map(drop))
        })
        .await
    }

    /// Drops output that nobody read in time, as SQS would. Our own queues keep everything.
    pub async fn expire(&self) -> Result<()> {
        self.with(|database, now| {
            database.execute(
                "DELETE FROM messages WHERE queue IN ('output', 'ordered') AND sent_at < ?1",
                [now - millis(RETENTION)],
            )?;
            database.execute("DELETE FROM dedup WHERE until < ?1", [now]).map(drop)
        })
        .await
    }
}

fn read(database: &Transaction, query: &str, params: impl rusqlite::Params) -> rusqlite::Result<Vec<Received>> {
    let message = |row: &rusqlite::Row| {
        let id = row.get::<_, i64>(0)?.to_string();
        Ok(Received { receipt: id.clone(), id, receives: row.get(1)?, group: row.get(2)?, body: row.get(3)? })
    };
    database.prepare_cached(query)?.query_map(params, message)?.collect()
}

#[async_trait]
impl Queues for LocalQueues {
    async fn send(&self, queue: Queue, message: Outgoing) -> Result<()> {
        let refused = |c: char| c < ' ' && !"\t\n\r".contains(c) || matches!(c, '\u{fffe}' | '\u{ffff}');
        if message.body.len() > MAX_MESSAGE_BYTES || message.body.contains(refused) {
            return Err(Error::transient("sending to the local queue", "SQS would refuse this message"));
        }
        self.with(move |database, now| {
            if let Some(id) = &message.dedup_id {
                let first = "INSERT INTO dedup VALUES (?1, ?2) ON CONFLICT DO UPDATE SET until = ?2 WHERE until <= ?3";
                if database.prepare_cached(first)?.execute(params![id, now + millis(DEDUP_WINDOW), now])? == 0 {
                    return Ok(());
                }
            }
            let insert = "INSERT INTO messages (queue, grp, sent_at, visible_at, body) VALUES (?1, ?2, ?3, ?4, ?5)";
            let values = params![label(&queue), message.group, now, now + millis(message.delay), message.body];
            database.prepare_cached(insert)?.execute(values).map(drop)
        })
        .await?;
        self.arrivals[queue as usize].notify_one();
        Ok(())
    }

    async fn backlog(&self, queue: Queue) -> Result<u64> {
        let count = "SELECT count(*) FROM messages WHERE queue = ?1 AND visible_at <= ?2";
        self.with(move |database, now| database.query_row(count, params![label(&queue), now], |row| row.get(0))).await
    }

    async fn hide(&self, _: Queue, receipt: &str, wait: Duration) -> Result<()> {
        let (receipt, hide) = (receipt.to_owned(), "UPDATE messages SET visible_at = ?2 WHERE id = ?1");
        self.with(move |database, now| database.execute(hide, params![receipt, now + millis(wait)]).map(drop)).await
    }

    async fn receive_dead(&self, queue: Queue) -> Result<Vec<Received>> {
        self.receive(Address::Dead(queue), 10).await
    }

    async fn delete_dead(&self, _: Queue, receipt: &str) -> Result<()> {
        self.delete(vec![receipt.into()]).await
    }
}
