//! Many endpoints at once: who waits for whom, and how many connections it takes.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use futures_util::future::join_all;
use serde_json::{Value, json};
use shared::platform::queue::Queue;

use super::deliveries;
use crate::world::gate::Plan;
use crate::world::{ADMIN, HOUR, MINUTE, Receiver, World, column};

/// A client with `count` endpoints at `url`. Returns its key and its last endpoint.
async fn client_with(world: &World, name: &str, count: usize, url: &str) -> (String, Value) {
    let (key, mut last) = (world.key_from(ADMIN, name, "client").await, Value::Null);
    for _ in 0..count {
        // Within the limit on changes a minute.
        tokio::time::sleep(Duration::from_secs(1)).await;
        last = world.call(&key, "POST /v1/endpoints", json!({"url": url, "events": ["job.created"]}), None).await.ok();
    }
    (key, last)
}

async fn raise(world: &World, key: &str, events: usize) {
    for _ in 0..events {
        world.submit(key, &[("kind", "export")], &[]).await.ok();
    }
}

#[tokio::test(start_paused = true)]
async fn hanging_endpoints_delay_neither_another_client_nor_their_own_clients_healthy_one() {
    let world = World::new().await;
    world.network.serve("hanging.test", |_| async { Err("it hung".into()) });
    let healthy = Receiver::new(&world, "healthy");
    let (crowded, _) = client_with(&world, "crowded", 58, "https://hanging.test").await;
    let (_, own) = client_with(&world, "crowded", 1, &healthy.url).await;
    let (other, others) = client_with(&world, "other", 1, &healthy.url).await;
    raise(&world, &crowded, 9).await;
    raise(&world, &other, 1).await;
    world.gate.spoil("http hanging", usize::MAX, Plan { after: HOUR, ..Plan::default() });
    let began = world.now().to_string();
    world.invoke(Queue::Deliveries).await;
    assert_eq!(column(&deliveries(&world, &others).await, "/attempts/0/at"), [began.as_str()]);
    assert_eq!(column(&deliveries(&world, &own).await, "/attempts/0/at"), [began.as_str(); 9]);
    assert_eq!(world.docs("delivery#").len(), 9 * 59 + 1, "what found no place is stored all the same");
}

#[tokio::test(start_paused = true)]
async fn ten_messages_to_fifty_endpoints_take_few_connections_and_all_arrive_once() {
    const CALL: Duration = Duration::from_millis(20);
    let world = World::new().await;
    let [open, most_open, answered] = [(); 3].map(|()| Arc::new(AtomicUsize::new(0)));
    let counters = [open, most_open.clone(), answered.clone()];
    world.network.serve("slow.test", move |_| {
        let [open, most_open, answered] = counters.clone();
        async move {
            most_open.fetch_max(open.fetch_add(1, Relaxed) + 1, Relaxed);
            tokio::time::sleep(Duration::from_millis(4500)).await;
            open.fetch_sub(1, Relaxed);
            answered.fetch_add(1, Relaxed);
            Ok(Receiver::reply(200, Value::Null))
        }
    });
    let (key, _) = client_with(&world, "shop", 50, "https://slow.test").await;
    raise(&world, &key, 10).await;
    let (most_table_calls, mut table_calls_end) = (Arc::new(AtomicUsize::new(0)), Vec::new());
    let most = most_table_calls.clone();
    world.gate.set(move |call| {
        if !call.name.starts_with("table") {
            return Plan::default();
        }
        let now = tokio::time::Instant::now();
        table_calls_end.retain(|end| *end > now);
        table_calls_end.push(now + CALL);
        most.fetch_max(table_calls_end.len(), Relaxed);
        Plan { after: CALL, ..Plan::default() }
    });
    // The local stack runs batches side by side in one process.
    let stack = world.stack();
    join_all((0..2).map(|_| world.invoke_on(&stack, Queue::Deliveries, 5))).await;
    world.gate.heal();
    assert!(
        most_open.load(Relaxed) <= 270 && most_table_calls.load(Relaxed) <= 64,
        "{most_open:?} {most_table_calls:?}"
    );
    world.after(MINUTE).await;
    assert_eq!(answered.load(Relaxed), 500);
}
