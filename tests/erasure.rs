//! Erasure: every stored copy goes, and nothing else does.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use shared::platform::queue::{Queue, Queues};
use shared::rules::text::sha256;

use crate::world::gate::Fault;
use crate::world::{ADMIN, Answer, DAY, MINUTE, Receiver, SECRET, World, column, entry};

const PERSON: &str = "Erika-Mustermann";

fn personal(padding: usize) -> Value {
    let mut body = entry("evt_1", "1");
    (body["account_id"], body["padding"]) = (PERSON.into(), "x".repeat(padding).into());
    body
}

/// Looks through base64, however deep.
fn mentions(value: &Value, text: &str) -> bool {
    match value {
        Value::String(string) => {
            let decoded = BASE64_STANDARD.decode(string).ok().and_then(|bytes| String::from_utf8(bytes).ok());
            string.contains(text)
                || decoded.is_some_and(|decoded| !decoded.is_empty() && mentions(&decoded.into(), text))
                || serde_json::from_str(string).is_ok_and(|inner| mentions(&inner, text))
        }
        Value::Array(items) => items.iter().any(|item| mentions(item, text)),
        Value::Object(members) => members.values().any(|member| mentions(member, text)),
        _ => false,
    }
}

/// The kinds of item, and the lifetimes of the blobs, that hold `text`.
fn holders(world: &World, text: &str) -> Vec<String> {
    let items: Vec<_> = world.items("").into_iter().filter(|item| mentions(item, text)).collect();
    let blobs = world.blobs.0.lock().unwrap();
    let blobs = blobs.iter().filter(|(_, bytes)| mentions(&String::from_utf8_lossy(bytes).into(), text));
    let keys = column(&items, "/pk/S").into_iter().chain(blobs.map(|(key, _)| key.clone()));
    let kinds: std::collections::BTreeSet<_> = keys.map(|key| key.split(['#', '/']).next().unwrap().into()).collect();
    kinds.into_iter().collect()
}

async fn first(world: &World, list: &str, id: &str) -> String {
    let found = world.get(list).await["data"][0][id].take();
    format!("{}/{}", list.split('?').next().unwrap(), found.as_str().unwrap())
}

async fn erase(world: &World, path: &str) -> Answer {
    world.post(&format!("{path}/erase"), json!({"reason": "request 12"})).await
}

#[tokio::test(start_paused = true)]
async fn every_copy_goes_and_a_later_duplicate_brings_none_back() {
    // Inline, in the items' blobs, and too large for the output queue or for any queue.
    for padding in [0, 40 << 10, 600 << 10, 750 << 10] {
        let world = World::new().await;
        world.register(&Receiver::new(&world, "shop").url, &["*"]).await;
        let (body, mut conflict) = (personal(padding), personal(padding));
        conflict["amount"] = "2".into();
        let mut retry = body.clone();
        retry["attempt"] = 2.into();
        for sent in [&body, &retry, &conflict] {
            world.deliver("feed", sent).await;
        }
        let event = first(&world, "/v1/events", "source_hash").await;
        let (letter, before) = (first(&world, "/v1/dead-letters", "id").await, holders(&world, PERSON));
        assert_eq!(erase(&world, &event).await.refusal(), (409, "INVALID_STATE"), "the letter is open");
        assert!(before.len() > 1 && holders(&world, PERSON) == before);
        world.post(&format!("{letter}/discard"), json!({"reason": "r"})).await.ok();

        let erased = erase(&world, &event).await.ok();
        assert_eq!(erased, json!({"events": 1, "observations": 0, "deliveries": 1, "dead_letters": 1}));
        assert_eq!(erase(&world, &event).await.ok()["events"], 0);
        world.deliver("feed", &body).await;
        assert_eq!(world.decisions().last().unwrap(), "DUPLICATE");
        assert_eq!(holders(&world, PERSON), [""; 0], "{padding}");

        let shown = world.get(&event).await;
        assert_eq!(shown["erased"]["digest"], sha256(body.to_string().as_bytes()));
        assert_eq!(
            json!([shown["body"], shown["entry"], shown["erased"]["reason"]]),
            json!([null, null, "request 12"])
        );
        for request in [format!("GET {event}/body"), format!("POST {event}/duplicate")] {
            assert_eq!(world.call(ADMIN, &request, Value::Null, None).await.refusal(), (410, "ERASED"));
        }
        assert_eq!(world.post("/v1/events/replay", json!({"source": "feed"})).await.ok()["events"], 0);
        assert_eq!(world.messages(Queue::Output).await.len(), 1);
    }
}

#[tokio::test(start_paused = true)]
async fn an_event_that_has_yet_to_leave_is_not_lost() {
    let world = World::new().await;
    let mut held = personal(40 << 10);
    held["sequence_no"] = 5.into();
    world.deliver("ordered", &held).await;
    let ordered = first(&world, "/v1/events?source=ordered", "source_hash").await;
    assert_eq!(erase(&world, &ordered).await.refusal(), (409, "INVALID_STATE"));

    // The same bytes, claimed under another source while the output queue is down.
    world.gate.set(|call| if call.name == "queue send output" { Fault::FailBefore } else { Fault::None }.into());
    world.deliver("feed", &held).await;
    erase(&world, &first(&world, "/v1/events?source=feed", "source_hash").await).await.ok();
    world.gate.heal();
    world.repeat(10, MINUTE).await;
    for queue in [Queue::Output, Queue::Ordered] {
        let messages = world.messages(queue).await;
        assert_eq!(column(&messages, "/data/entry/account_id"), [PERSON]);
        assert_eq!(messages[0]["data"]["payload"], held);
    }
    erase(&world, &ordered).await.ok();
    assert_eq!(holders(&world, PERSON), ["order"], "the account's cursor stays");
}

#[tokio::test(start_paused = true)]
async fn a_large_body_is_not_taken_from_a_message_that_still_needs_it() {
    let world = World::new().await;
    let body = personal(750 << 10);
    world.gate.set(|call| if call.name == "queue send output" { Fault::FailBefore } else { Fault::None }.into());
    world.deliver("feed", &body).await;
    let event = first(&world, "/v1/events?source=feed", "source_hash").await;
    assert_eq!(erase(&world, &event).await.refusal(), (409, "INVALID_STATE"), "its hand-off is unfinished");
    world.gate.heal();
    world.after(MINUTE).await;

    // The same bytes under another source: one copy has been handed on, and one is still queued.
    world.deliver("ordered", &body).await;
    world.post_signed("ordered", SECRET, body.to_string()).await.ok();
    erase(&world, &event).await.ok();
    world.drain().await;
    assert_eq!(world.decisions().last().unwrap(), "DUPLICATE");
    let keys = column(&world.messages(Queue::Output).await, "/data/payload_ref");
    let is_kept: Vec<_> = keys.iter().map(|key| world.blobs.0.lock().unwrap().contains_key(key)).collect();
    assert_eq!(is_kept, [false, true]);
}

#[tokio::test(start_paused = true)]
async fn a_message_that_comes_again_after_its_large_body_is_deleted_is_no_dead_letter() {
    let world = World::new().await;
    world.post_signed("feed", SECRET, personal(750 << 10).to_string()).await.ok();
    let message = world.messages(Queue::Events).await.remove(0);
    world.drain().await;
    assert!(!world.blobs.0.lock().unwrap().contains_key(message["body_ref"].as_str().unwrap()));
    world.queues.send(Queue::Events, message.to_string().into()).await.unwrap();
    world.drain().await;
    assert_eq!((world.decisions(), world.messages(Queue::Events).await.len()), (vec!["NEW".to_owned()], 0));
}

#[tokio::test(start_paused = true)]
async fn a_large_batch_that_cannot_be_read_is_erased_with_its_dead_letter() {
    for body in [personal(750 << 10), json!({"events": [personal(750 << 10)]})] {
        let world = World::with("[sources.batches]\nprovider = 'gocardless'\nsecrets = ['ssm:secret']").await;
        world.deliver("batches", &body).await;
        let letter = first(&world, "/v1/dead-letters", "id").await;
        world.post(&format!("{letter}/discard"), json!({"reason": "r"})).await.ok();
        erase(&world, &letter).await.ok();
        assert_eq!(holders(&world, PERSON), [""; 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn an_undelivered_event_is_erased_only_by_giving_up_its_delivery() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    receiver.answer_status(500);
    let endpoint = format!("/v1/endpoints/{}", world.register(&receiver.url, &["*"]).await["id"].as_str().unwrap());
    let since = world.now();
    world.deliver("feed", &personal(0)).await;
    let event = first(&world, "/v1/events", "source_hash").await;
    assert_eq!(erase(&world, &event).await.refusal(), (409, "INVALID_STATE"));
    world.post(&format!("{event}/erase"), json!({"reason": "r", "abandon_deliveries": true})).await.ok();

    let delivery = world.get(&format!("{endpoint}/deliveries")).await["data"][0].take();
    let resend = format!("/v1/deliveries/{}/resend", delivery["id"].as_str().unwrap());
    assert_eq!(world.post(&resend, Value::Null).await.refusal(), (410, "ERASED"));
    assert_eq!(world.post(&format!("{endpoint}/recover"), json!({"since": since})).await.ok()["resent"], 0);
    world.after(DAY).await;
    assert_eq!((receiver.bodies().len(), holders(&world, PERSON).len()), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn an_erasure_cut_off_at_any_call_is_finished_by_running_it_again() {
    for cut in 1.. {
        let world = World::new().await;
        world.register(&Receiver::new(&world, "shop").url, &["*"]).await;
        let mut conflict = personal(40 << 10);
        world.deliver("feed", &conflict).await;
        conflict["amount"] = "2".into();
        world.deliver("feed", &conflict).await;
        let letter = first(&world, "/v1/dead-letters", "id").await;
        world.post(&format!("{letter}/discard"), json!({"reason": "r"})).await.ok();
        let (event, mut calls) = (first(&world, "/v1/events", "source_hash").await, 0);
        world.gate.set(move |_| {
            calls += 1;
            if calls == cut { Fault::CrashAfter } else { Fault::None }.into()
        });
        let was_cut_off = erase(&world, &event).await.status != 200;
        world.gate.heal();
        erase(&world, &event).await.ok();
        assert_eq!(holders(&world, PERSON), [""; 0], "cut at call {cut}");
        if !was_cut_off {
            return assert!(cut > 10);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_message_that_never_became_an_event_is_erased_as_a_dead_letter() {
    let world = World::new().await;
    world.post_signed("feed", SECRET, personal(0).to_string().replace("2026-07-15T14:03:00+00:00", PERSON)).await.ok();
    world.drain().await;
    let letter = first(&world, "/v1/dead-letters", "id").await;
    assert_eq!((erase(&world, &letter).await.status, holders(&world, PERSON)), (409, vec!["letter".into()]));
    world.post(&format!("{letter}/discard"), json!({"reason": "r"})).await.ok();
    erase(&world, &letter).await.ok();
    assert_eq!(holders(&world, PERSON), [""; 0]);
    assert_eq!(column(&world.get(&letter).await["history"], "/state"), ["open", "discarded"]);
}

#[tokio::test(start_paused = true)]
async fn a_payouts_raw_payloads_go_and_its_digests_and_the_ledger_stay() {
    // Only the provider's own words hold the metadata's names.
    const RAW: &str = "settlehook_payout_id\"";
    let world = World::new().await;
    let id = world.open_payout("stripe").await;
    let path = format!("/v1/payouts/{id}");
    assert_eq!(erase(&world, &path).await.refusal(), (409, "INVALID_STATE"));
    world.repeat(5, MINUTE).await;
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
    let before = world.payout(&id).await;
    assert_eq!(holders(&world, RAW), ["event", "payout"]);

    let webhook = before["observations"].as_array().unwrap().iter().find(|it| it["channel"] == "webhook").unwrap();
    let erased = erase(&world, &format!("/v1/events/{}", webhook["id"].as_str().unwrap())).await.ok();
    assert_eq!(erased["observations"], 1);
    let payload = format!("GET {path}/payload?version={}", webhook["version"]);
    assert_eq!(world.call(ADMIN, &payload, Value::Null, None).await.refusal(), (410, "ERASED"));
    assert!(holders(&world, RAW).contains(&"payout".into()), "the provider's replies are still there");

    erase(&world, &path).await.ok();
    assert_eq!(holders(&world, RAW), [""; 0]);
    let mut after = world.payout(&id).await;
    after["observations"]
        .as_array_mut()
        .unwrap()
        .iter_mut()
        .for_each(|it| drop(it.as_object_mut().unwrap().remove("erased")));
    assert_eq!((after, world.ledger_problems().await), (before, vec![]));
}
