//! Listing, delivery figures, replay and backfill.

use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use settlehook::sandbox::BookedPayout;
use settlehook::sandbox::script::{Instructions, Outcome, Webhooks};
use shared::platform::queue::Queue;

use crate::world::{ADMIN, DAY, HOUR, MINUTE, World, column, entry};

#[tokio::test(start_paused = true)]
async fn pages_cover_every_event_once_newest_first() {
    let world = World::new().await;
    for id in 0..23 {
        world.deliver(["feed", "ordered"][id % 2], &entry(&id.to_string(), "1")).await;
        tokio::time::sleep(Duration::from_millis(1)).await;
    }
    let expected: Vec<_> = (0..23).rev().map(|id| id.to_string()).collect();
    assert_eq!(column(&world.all("/v1/events", json!({"limit": 4})).await, "/event_id"), expected);
    assert_eq!(world.all("/v1/events", json!({"limit": 6, "source": "feed"})).await.len(), 12);
}

#[tokio::test(start_paused = true)]
async fn delivery_figures_show_the_retries_and_warn_near_the_ttl() {
    let world = World::new().await;
    world.deliver("feed", &entry("once", "1")).await;
    for wait in [Duration::ZERO, Duration::from_secs(10), HOUR] {
        tokio::time::sleep(wait).await;
        world.deliver("feed", &entry("retried", "1")).await;
    }
    let stats = world.get("/v1/sources/feed/deliveries").await;
    assert_eq!(
        (&stats["duplicate_ratio"], &stats["longest_horizon_s"], &stats["warning"]),
        (&json!("0.5000"), &json!(3610), &Value::Null)
    );
    assert_eq!(stats["gaps_s"], json!({"min": 10, "median": 3600, "max": 3600}));
    tokio::time::sleep(DAY * 30).await;
    world.deliver("feed", &entry("retried", "1")).await;
    tokio::time::sleep(DAY * 100).await;
    world.table.table.0.sweep_ttl().unwrap();
    assert!(world.get("/v1/sources/feed/deliveries").await["warning"].as_str().unwrap().contains("raise dedup_ttl"));
}

#[tokio::test(start_paused = true)]
async fn a_replay_sends_the_chosen_events_again_unchanged() {
    let world = World::new().await;
    let event = |id: &str, kind: &str| json!({"id": id, "type": kind});
    world.deliver("stripe", &event("early", "charge.failed")).await;
    tokio::time::sleep(MINUTE).await;
    let mut request = json!({"source": "stripe", "type": "charge.*", "since": world.now(), "dry_run": true});
    world.deliver("stripe", &event("wanted", "charge.failed")).await;
    world.deliver("stripe", &event("other", "plan.created")).await;
    for dry_run in [true, false] {
        request["dry_run"] = dry_run.into();
        assert_eq!(world.post("/v1/events/replay", request.clone()).await.ok()["events"], 1);
    }
    let output = world.messages(Queue::Output).await;
    assert_eq!((output.len(), &output[3]), (4, &output[1]));
}

#[tokio::test(start_paused = true)]
async fn a_backfill_applies_the_missed_events_and_not_the_seen_ones() {
    let (world, since) = (World::new().await, crate::world::memory::START);
    for (webhooks, count) in [(Webhooks::Deliver, 3), (Webhooks::Drop, 110)] {
        world.stripe().tell(Instructions {
            webhooks: Some(webhooks),
            outcome: Some(Outcome::Stuck),
            ..Instructions::default()
        });
        (0..count).for_each(|_| {
            drop(world.stripe().book(BookedPayout { currency: "usd".into(), amount: 1, ..BookedPayout::default() }))
        });
        world.after(MINUTE).await;
    }
    world
        .client(ADMIN)
        .pages(Method::POST, "/v1/sources/stripe/backfill", json!({"since": since}), |_| Ok(true))
        .await
        .unwrap();
    world.drain().await;
    let duplicates = world.decisions().iter().filter(|decision| *decision == "DUPLICATE").count();
    assert_eq!((world.messages(Queue::Output).await.len(), duplicates), (113, 3));
    let too_old = world.post("/v1/sources/stripe/backfill", json!({"since": since - DAY * 31})).await;
    assert_eq!(too_old.refusal(), (400, "INVALID_REQUEST"));
}
