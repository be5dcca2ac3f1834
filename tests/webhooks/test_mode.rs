//! Stripe's test-mode events must reach a test stage's consumers, and never a live one's.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use jiff::SignedDuration;
use serde_json::{Value, json};
use shared::platform::queue::Queue;

use super::custom::source;
use crate::world::{MINUTE, SECRET, World, column};

const LIVE_KEY: &str = "api_key = 'ssm:live'";
const TEST_KEY: &str = "api_key = 'ssm:test'";

async fn stripe(more: &str) -> World {
    let world = World::seeded(&source("stripe", more), 1).await;
    world.secrets.set("live", "rk_live_1");
    world.secrets.set("test", "sk_test_1");
    world
}

fn connected(id: &str, livemode: bool) -> Value {
    json!({"id": id, "type": "charge.succeeded", "livemode": livemode, "account": "acct_1"})
}

#[tokio::test(start_paused = true)]
async fn the_best_evidence_says_whether_a_source_is_live() {
    let beside = |key| format!("[sources.beside]\nprovider = 'stripe'\nsecrets = ['ssm:secret']\n{key}");
    for (more, is_deployed, has_had_live_event, expected) in [
        (LIVE_KEY.into(), false, false, "IGNORED"),
        (TEST_KEY.into(), true, true, "NEW"),
        (format!("{LIVE_KEY}\nsandbox = true"), true, true, "NEW"),
        (beside(LIVE_KEY), false, false, "IGNORED"),
        (beside(TEST_KEY), true, false, "NEW"),
        (beside(TEST_KEY), true, true, "IGNORED"),
        ("api_key = 'ssm:missing'".into(), true, false, "IGNORED"),
        (String::new(), true, false, "IGNORED"),
        (String::new(), false, true, "IGNORED"),
        (String::new(), false, false, "NEW"),
    ] {
        let world = stripe(&more).await;
        if has_had_live_event {
            world.deliver("s", &connected("evt_live", true)).await;
        }
        world.post_signed("s", SECRET, connected("evt_test", false).to_string()).await.ok();
        let mut instance = world.instance(world.stack().settings.clone(), SignedDuration::ZERO);
        Arc::get_mut(&mut instance).unwrap().is_deployed = is_deployed;
        world.invoke_on(&instance, Queue::Events, 1).await;
        assert_eq!(world.decisions().last().unwrap(), expected, "{more} {is_deployed} {has_had_live_event}");
        let handed_on = column(&world.messages(Queue::Output).await, "/data/event_id");
        assert_eq!(handed_on.contains(&"evt_test".into()), expected == "NEW");
    }
}

#[tokio::test(start_paused = true)]
async fn an_ignored_event_can_be_seen_and_is_neither_replayed_nor_a_dead_letter() {
    let world = stripe(LIVE_KEY).await;
    let thin = json!({"id": "evt_2", "type": "v1.payout.paid", "livemode": false, "context": "acct_1"});
    for event in [connected("evt_1", false), connected("evt_1", false), thin, connected("evt_3", true)] {
        world.deliver("s", &event).await;
        tokio::time::sleep(MINUTE).await;
    }
    assert_eq!(world.decisions(), ["IGNORED", "DUPLICATE", "IGNORED", "NEW"]);
    let line = &world.log.of("decision")[0];
    assert_eq!(line["reason"], "TEST_MODE");
    assert_eq!(world.all("/v1/find", json!({"q": line["trace_id"]})).await.len(), 1);
    assert_eq!(column(&world.get("/v1/events").await["data"], "/match_decision"), ["NEW", "IGNORED", "IGNORED"]);
    world.post("/v1/events/replay", json!({"source": "s"})).await.ok();
    assert_eq!(column(&world.messages(Queue::Output).await, "/data/event_id"), ["evt_3", "evt_3"]);
    assert_eq!(world.get("/v1/dead-letters").await["data"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_test_mode_event_waits_while_the_key_cannot_be_read() {
    let world = stripe(LIVE_KEY).await;
    world.post_signed("s", SECRET, connected("evt_1", false).to_string()).await.ok();
    world.secrets.is_down.store(true, Relaxed);
    world.drain().await;
    assert!(world.decisions().is_empty());
    world.secrets.is_down.store(false, Relaxed);
    world.after(MINUTE).await;
    assert_eq!(world.decisions(), ["IGNORED"]);
}
