use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use settlehook::local::pump;
use settlehook::local::queues::{Address, VISIBILITY};
use shared::platform::queue::{Queue, Queues};

use crate::world::gate::{Fault, Plan};
use crate::world::{DAY, MINUTE, SECRET, SETTINGS, World, column, entry};

#[tokio::test(start_paused = true)]
async fn twenty_deliveries_at_once_are_one_event() {
    let world = World::new().await;
    let answers =
        join_all((0..20).map(|_| world.post_signed("feed", SECRET, entry("evt_1", "1250.005").to_string()))).await;
    assert!(answers.iter().all(|answer| answer.status == 202));
    tokio::join!(world.invoke(Queue::Events), world.invoke(Queue::Events));
    let [published] = &world.messages(Queue::Output).await[..] else { panic!("expected one message") };
    let hash = published["data"]["source_hash"].as_str().unwrap();
    assert_eq!((&published["type"], &published["client"]), (&json!("webhook.received"), &json!("default")));
    assert_eq!(
        published["data"]["entry"],
        json!({"account_id": "ACC-1", "amount": "1250.005", "currency": null, "posted_at": "2026-07-15T14:03:00Z", "sequence_no": null, "source_hash": hash})
    );
    let expected = [vec!["NEW"], vec!["DUPLICATE"; 19]].concat();
    assert_eq!(column(&world.get(&format!("/v1/events/{hash}")).await["decisions"], "/match_decision"), expected);
    assert_eq!(world.decisions().len(), 20);
}

#[tokio::test(start_paused = true)]
async fn ten_new_plain_events_cost_a_put_each_and_one_look_at_the_endpoints() {
    let world = World::new().await;
    for id in 0..10 {
        world.post_signed("feed", SECRET, entry(&id.to_string(), "1").to_string()).await.ok();
    }
    world.gate.count("");
    world.drain().await;
    assert_eq!(world.gate.count("table"), 11);
}

#[tokio::test(start_paused = true)]
async fn the_same_id_with_another_amount_is_a_conflict_and_another_source_is_another_event() {
    let world = World::new().await;
    for (source, amount) in [("feed", "10.5"), ("feed", "10.50"), ("feed", "10.51"), ("ordered", "10.5")] {
        world.deliver(source, &entry("evt_1", amount)).await;
    }
    assert_eq!(world.decisions(), ["NEW", "DUPLICATE", "CONFLICT", "NEW"]);
    assert_eq!(column(&world.get("/v1/dead-letters").await["data"], "/reason"), ["CONFLICT"]);
    assert_eq!(world.messages(Queue::Output).await.len(), 2);
}

#[tokio::test(start_paused = true)]
async fn only_the_record_that_failed_is_reported_and_a_bad_one_holds_up_nothing() {
    let world = World::new().await;
    for id in ["first", "second", "third"] {
        world.post_signed("feed", SECRET, entry(id, "1").to_string()).await.ok();
    }
    world.queues.send(Queue::Events, "not an envelope".to_owned().into()).await.unwrap();
    world.gate.set(|call| {
        if call.name.starts_with("table") && call.mentions("second") { Fault::FailBefore } else { Fault::None }.into()
    });
    let batch = world.queues.receive(Address::Live(Queue::Events), 10).await.unwrap();
    assert_eq!(pump::invoke(&world.stack(), Queue::Events, batch).await, ["1", "3", "4"]);
    assert_eq!(column(&world.get("/v1/dead-letters").await["data"], "/reason"), ["MALFORMED_MESSAGE"]);
}

#[tokio::test(start_paused = true)]
async fn the_records_of_a_batch_run_at_once() {
    let world = World::new().await;
    for id in 0..10 {
        world.post_signed("feed", SECRET, entry(&id.to_string(), "1").to_string()).await.ok();
    }
    world.gate.set(|_| Plan { before: Duration::from_millis(50), ..Plan::default() });
    let began = world.now();
    world.invoke(Queue::Events).await;
    assert_eq!(world.now().duration_since(began).as_millis(), 100, "in virtual time: one put and one send");
}

#[tokio::test(start_paused = true)]
async fn a_crash_or_a_lost_reply_after_the_claim_still_ends_in_the_hand_off() {
    for fault in [Fault::CrashAfter, Fault::LoseReply] {
        let world = World::new().await;
        world.gate.spoil("table PutItem", 1, fault);
        world.deliver("feed", &entry("evt_1", "1")).await;
        world.after(VISIBILITY).await;
        assert_eq!(world.messages(Queue::Output).await.len(), 1, "{fault:?}");
        assert_eq!(column(&world.log.of("decision"), "/redelivery"), ["true"]);
        assert_eq!((world.decisions(), world.items("event#").len()), (vec!["NEW".to_owned()], 1));
    }
}

#[tokio::test(start_paused = true)]
async fn contention_and_throttling_are_never_taken_for_a_duplicate() {
    for fault in [Fault::Conflict, Fault::Throttle] {
        let world = World::new().await;
        world.gate.spoil("table PutItem", 4, fault);
        world.deliver("feed", &entry("evt_1", "1")).await;
        world.after(MINUTE).await;
        assert_eq!(world.decisions(), ["NEW"], "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_that_has_expired_counts_as_expired_before_ttl_deletes_it() {
    let world = World::new().await;
    for wait in [Duration::ZERO, DAY * 35 - MINUTE, MINUTE] {
        tokio::time::sleep(wait).await;
        world.deliver("feed", &entry("evt_1", "1")).await;
    }
    assert_eq!(world.decisions(), ["NEW", "DUPLICATE", "NEW"]);
    let ids = column(&world.messages(Queue::Output).await, "/id");
    assert_eq!(ids[0], ids[1], "the user's code can still tell");
    tokio::time::sleep(DAY * 90 + MINUTE).await;
    world.table.table.0.sweep_ttl().unwrap();
    assert_eq!(world.items("event#").len(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_renamed_sources_events_are_listed_under_either_name() {
    let world = World::new().await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    world.deploy(&SETTINGS.replace("[sources.feed]", "[sources.bank]\nrenamed_from = 'feed'"));
    for name in ["feed", "bank"] {
        assert_eq!(column(&world.all("/v1/events", json!({"source": name})).await, "/event_id"), ["evt_1"]);
    }
}

#[tokio::test(start_paused = true)]
async fn only_the_types_asked_for_reach_the_output() {
    let world = World::with("[output]\nevents = [\"payout.succeeded\"]").await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    world.open_payout("stripe").await;
    world.repeat(2, MINUTE).await;
    assert_eq!(column(&world.messages(Queue::Output).await, "/type"), ["payout.succeeded"]);
}

#[tokio::test(start_paused = true)]
async fn a_message_from_a_newer_release_waits_and_is_not_guessed_at() {
    let world = World::new().await;
    world.queues.send(Queue::Events, json!({"v": 99, "shape": "new"}).to_string().into()).await.unwrap();
    world.drain().await;
    assert_eq!((world.messages(Queue::Events).await.len(), world.decisions().len()), (1, 0));
}
