use std::time::Duration;

use serde_json::json;
use settlehook::local::queues::{Address, MAX_RECEIVES, VISIBILITY};
use shared::platform::pointer::Pointer;
use shared::platform::queue::{Queue, Queues};
use shared::platform::store::Key;
use shared::platform::store::due::{Lane, Work};

use crate::world::gate::{Fault, Plan};
use crate::world::{DAY, HOUR, MINUTE, SECRET, SETTINGS, World, column, entry};

fn naive(id: &str) -> serde_json::Value {
    json!({"event_id": id, "account_id": "A", "amount": "1", "posted_at": "2026-07-15T16:03:00"})
}

async fn only_letter(world: &World) -> serde_json::Value {
    let mut letters = world.all("/v1/dead-letters", json!({})).await;
    assert_eq!(letters.len(), 1, "{letters:?}");
    letters.remove(0)
}

#[tokio::test(start_paused = true)]
async fn a_naive_time_takes_no_claim_and_goes_through_once_the_source_has_a_zone() {
    let world = World::new().await;
    world.deliver("feed", &naive("evt_1")).await;
    let first = only_letter(&world).await;
    assert_eq!((&first["reason"], &first["attempts"]), (&json!("NAIVE_TIMESTAMP"), &json!(1)));
    world.post("/v1/dead-letters/redrive", json!({"limit": 10})).await.ok();
    world.drain().await;
    let again = only_letter(&world).await;
    assert_eq!((&again["id"], &again["trace_id"], &again["attempts"]), (&first["id"], &first["trace_id"], &json!(2)));
    assert_eq!(column(&again["history"], "/actor/name"), ["", "admin", ""]);

    world.deploy(&SETTINGS.replace("[sources.feed]", "[sources.feed]\ntimezone = \"Europe/Berlin\""));
    world.post("/v1/dead-letters/redrive", json!({"limit": 10, "reason": "NAIVE_TIMESTAMP"})).await.ok();
    world.drain().await;
    assert_eq!(column(&world.messages(Queue::Output).await, "/data/entry/posted_at"), ["2026-07-15T14:03:00Z"]);
    assert_eq!(world.get("/v1/dead-letters").await["data"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_claim_whose_publishing_kept_failing_is_published_by_the_redrive() {
    let world = World::new().await;
    world.gate.spoil("queue send output", usize::MAX, Fault::FailBefore);
    world.post_signed("feed", SECRET, entry("evt_1", "1").to_string() + &" ".repeat(800_000)).await.ok();
    world.repeat(MAX_RECEIVES as usize + 1, HOUR).await;
    assert_eq!(only_letter(&world).await["reason"], "RETRIES_EXHAUSTED");
    world.gate.heal();
    tokio::time::sleep(DAY * 30).await;
    world.blobs.0.lock().unwrap().retain(|key, _| key.starts_with("kept/"));
    world.post("/v1/dead-letters/redrive", json!({"limit": 1})).await.ok();
    world.drain().await;
    assert_eq!(
        column(&world.messages(Queue::Output).await, "/id"),
        column(&world.get("/v1/events").await["data"], "/source_hash")
    );
    assert!(!world.decisions().contains(&"DUPLICATE".into()));
}

#[tokio::test(start_paused = true)]
async fn what_the_users_code_gave_up_on_becomes_a_letter_and_goes_back_to_its_queue() {
    let mut ordered = entry("evt_1", "1");
    ordered["sequence_no"] = 1.into();
    for (source, queue) in [("feed", Queue::Output), ("ordered", Queue::Ordered)] {
        let world = World::new().await;
        world.deliver(source, &ordered).await;
        let published = world.messages(queue).await;
        for _ in 0..=MAX_RECEIVES {
            world.queues.receive(Address::Live(queue), 1).await.unwrap();
            tokio::time::sleep(VISIBILITY).await;
        }
        assert_eq!(world.sweep().await.dead_letters, 1);
        assert_eq!(only_letter(&world).await["source_hash"], published[0]["id"]);
        world.post("/v1/dead-letters/redrive", json!({})).await.ok();
        assert_eq!(world.messages(queue).await, published);
    }
}

#[tokio::test(start_paused = true)]
async fn a_redrive_keeps_to_its_filter_limit_and_rate_and_a_dry_run_sends_nothing() {
    let world = World::new().await;
    for id in 0..5 {
        world.deliver("feed", &naive(&id.to_string())).await;
    }
    world.deliver("ordered", &naive("other source")).await;
    let mut request = json!({"source": "feed", "limit": 4, "rate_per_s": 2, "dry_run": true});
    assert_eq!(
        column(&world.post("/v1/dead-letters/redrive", request.clone()).await.ok()["data"], "/source"),
        ["feed"; 4]
    );
    assert!(world.messages(Queue::Events).await.is_empty());
    request["dry_run"] = false.into();
    assert_eq!(world.post("/v1/dead-letters/redrive", request).await.ok()["redriven"], 4);
    assert_eq!((world.messages(Queue::Events).await.len(), world.queues.backlog(Queue::Events).await.unwrap()), (4, 2));
    assert_eq!(
        world.post("/v1/dead-letters/redrive", json!({"sorce": "feed"})).await.status,
        400,
        "a typo must not redrive everything"
    );
}

#[tokio::test(start_paused = true)]
async fn a_conflict_can_be_applied_as_new_once_or_discarded() {
    let world = World::new().await;
    for amount in ["1", "2", "3"] {
        world.deliver("feed", &entry("evt_1", amount)).await;
        tokio::time::sleep(MINUTE).await;
    }
    let ids = column(&world.get("/v1/dead-letters").await["data"], "/id");
    let act = async |id: &str, action: &str| {
        world.post(&format!("/v1/dead-letters/{id}/{action}"), json!({"reason": "the bank confirmed"})).await
    };
    let discarded = act(&ids[0], "discard").await.ok();
    assert_eq!(
        (&discarded["history"][1]["reason"], &discarded["history"][1]["actor"]["name"]),
        (&json!("the bank confirmed"), &json!("admin"))
    );
    act(&ids[1], "apply").await.ok();
    assert_eq!([act(&ids[0], "apply").await.status, act(&ids[1], "apply").await.status], [409, 409]);
    world.drain().await;
    let output = world.messages(Queue::Output).await;
    assert_eq!(column(&output, "/data/entry/amount"), ["1", "2"]);
    assert_ne!(output[0]["id"], output[1]["id"]);
}

#[tokio::test(start_paused = true)]
async fn a_pointer_to_a_missing_payout_is_a_dead_letter_and_no_effect() {
    let world = World::new().await;
    Pointer::new(Lane::new(Work::Payout, "stripe"), Key::new("payout#pyt_gone", "payout"))
        .wake_at(&world.stack().host, &*world.stack().queues, world.now())
        .await;
    world.drain().await;
    assert_eq!(only_letter(&world).await["reason"], "MISSING_RECORD");
    assert!(world.stripe().creates().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_late_redrive_does_not_apply_a_conflict_or_make_a_duplicate_new() {
    let world = World::new().await;
    for amount in ["10", "999"] {
        world.deliver("feed", &entry("evt_1", amount)).await;
    }
    world.post_signed("feed", SECRET, entry("evt_1", "10").to_string()).await.ok();
    world.after(DAY * 36).await;
    assert_eq!(world.post("/v1/dead-letters/redrive", json!({"limit": 10})).await.ok()["redriven"], 0);
    assert_eq!(
        world.post("/v1/dead-letters/redrive", json!({"id": only_letter(&world).await["id"]})).await.status,
        409
    );
    assert_eq!(world.decisions(), ["NEW", "CONFLICT", "DUPLICATE"]);
}

/// A world with one open letter, and the call that sends it back: an apply of a conflict, or else a redrive.
async fn with_letter(is_conflict: bool) -> (World, String, String, serde_json::Value) {
    let world = World::new().await;
    let bodies = if is_conflict { vec![entry("evt_1", "1"), entry("evt_1", "2")] } else { vec![naive("evt_1")] };
    for body in bodies {
        world.deliver("feed", &body).await;
    }
    let id = only_letter(&world).await["id"].as_str().unwrap().to_owned();
    let discard = format!("/v1/dead-letters/{id}/discard");
    match is_conflict {
        true => (world, discard, format!("/v1/dead-letters/{id}/apply"), json!({"reason": "r"})),
        false => (world, discard, "/v1/dead-letters/redrive".into(), json!({"id": id})),
    }
}

#[tokio::test(start_paused = true)]
async fn of_a_discard_and_a_sending_that_race_exactly_one_happens() {
    for is_conflict in [true, false] {
        for lead_ms in (-45_i64..=45).step_by(10) {
            let (world, discard, send, body) = with_letter(is_conflict).await;
            world.gate.set(|_| Plan { before: Duration::from_millis(10), ..Plan::default() });
            let after = async |ms: i64, path: &str, body| {
                tokio::time::sleep(Duration::from_millis(ms.try_into().unwrap_or(0))).await;
                world.post(path, body).await.status
            };
            let statuses = tokio::join!(after(lead_ms, &discard, json!({"reason": "r"})), after(-lead_ms, &send, body));
            let sent = world.messages(Queue::Events).await.len();
            assert!([((200, 409), 0), ((409, 200), 1)].contains(&(statuses, sent)), "{lead_ms}: {statuses:?} {sent}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_letter_whose_sender_dies_stays_open_and_cannot_be_discarded() {
    for fault in [Fault::CrashBefore, Fault::CrashAfter, Fault::FailBefore] {
        let (world, discard, apply, body) = with_letter(true).await;
        world.gate.spoil("queue send events", 1, fault);
        assert_ne!(world.post(&apply, body.clone()).await.status, 200);
        world.after(DAY).await;
        assert_eq!(only_letter(&world).await["sending"]["actor"]["name"], "admin");
        assert_eq!(world.post(&discard, body.clone()).await.refusal(), (409, "INVALID_STATE"));
        assert_eq!(world.post(&apply, body).await.ok()["state"], "redriven");
        world.drain().await;
        let mut amounts = column(&world.messages(Queue::Output).await, "/data/entry/amount");
        amounts.dedup();
        assert_eq!(amounts, ["1", "2"], "{fault:?}");
        assert_eq!(world.get("/v1/events").await["data"].as_array().unwrap().len(), 2);
    }
}

#[tokio::test(start_paused = true)]
async fn a_letter_that_fails_again_before_it_is_closed_stays_open_with_its_history() {
    let (world, discard, redrive, body) = with_letter(false).await;
    world.gate.spoil("queue send events", 1, Plan { after: Duration::from_secs(2), ..Plan::default() });
    let (redriven, ()) = tokio::join!(world.post(&redrive, body), world.after(Duration::from_secs(1)));
    assert_eq!(redriven.ok()["redriven"], 1);
    assert_eq!(column(&only_letter(&world).await["history"], "/state"), ["open", "redriven", "open"]);
    world.post(&discard, json!({"reason": "r"})).await.ok();
}

#[tokio::test(start_paused = true)]
async fn a_conflict_that_the_queue_repeats_keeps_its_ruling() {
    let world = World::new().await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    world.gate.spoil("queue send events", 1, Fault::Duplicate);
    world.deliver("feed", &entry("evt_1", "2")).await;
    let path = format!("/v1/dead-letters/{}", only_letter(&world).await["id"].as_str().unwrap());
    world.post(&format!("{path}/apply"), json!({"reason": "r"})).await.ok();
    world.after(MINUTE).await;
    assert_eq!(world.post(&format!("{path}/discard"), json!({"reason": "r"})).await.status, 409);
}

#[tokio::test(start_paused = true)]
async fn letters_that_keep_failing_take_turns() {
    let world = World::new().await;
    for id in 0..6 {
        world.deliver("feed", &naive(&id.to_string())).await;
        tokio::time::sleep(MINUTE).await;
    }
    let mut picked = Vec::new();
    for _ in 0..6 {
        picked.extend(column(&world.post("/v1/dead-letters/redrive", json!({"limit": 2})).await.ok()["data"], "/id"));
        world.after(MINUTE).await;
    }
    let mut oldest_first = column(&world.all("/v1/dead-letters", json!({})).await, "/id");
    oldest_first.reverse();
    assert_eq!(picked, [&oldest_first[..]; 2].concat());
}

#[tokio::test(start_paused = true)]
async fn a_letter_whose_message_is_gone_does_not_hold_up_the_rest() {
    let world = World::new().await;
    world.post_signed("feed", SECRET, naive("large").to_string() + &" ".repeat(50_000)).await.ok();
    world.repeat(2, MINUTE).await;
    world.deliver("feed", &naive("small")).await;
    world.blobs.0.lock().unwrap().clear();
    let redrive = async || world.post("/v1/dead-letters/redrive", json!({"limit": 1})).await.ok()["redriven"].take();
    assert_eq!([redrive().await, redrive().await], [0, 1]);
    assert_eq!(only_letter(&world).await["history"][1]["reason"], "BODY_MISSING");
}

#[tokio::test(start_paused = true)]
async fn a_renamed_sources_letters_are_found_by_either_name() {
    let world = World::new().await;
    world.deliver("feed", &naive("evt_1")).await;
    world.deploy(&SETTINGS.replace("[sources.feed]", "[sources.bank]\nrenamed_from = \"feed\""));
    for source in ["bank", "feed"] {
        assert_eq!(world.all("/v1/dead-letters", json!({"source": source})).await.len(), 1);
        let found = world.post("/v1/dead-letters/redrive", json!({"source": source, "dry_run": true})).await.ok();
        assert_eq!(found["data"].as_array().unwrap().len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn a_closed_letter_expires_unless_erasure_needs_it_to_find_a_blob() {
    for (padding_kib, expires) in [(1, true), (40, false), (800, false)] {
        let world = World::new().await;
        let mut event = entry("evt_1", "not an amount");
        event["padding"] = "x".repeat(padding_kib << 10).into();
        world.deliver("feed", &event).await;
        let id = column(&world.all("/v1/dead-letters", json!({})).await, "/id").remove(0);
        let will_expire = || world.items("letter#")[0].get("expires_at").is_some();
        world.post(&format!("/v1/dead-letters/{id}/discard"), json!({"reason": "r"})).await.ok();
        assert_eq!(will_expire(), expires, "{padding_kib}");
        world.post(&format!("/v1/dead-letters/{id}/erase"), json!({"reason": "r"})).await.ok();
        assert!(will_expire());
    }
}
