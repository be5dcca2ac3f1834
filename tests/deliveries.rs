mod bodies;
mod crowding;

use std::time::Duration;

use serde_json::{Value, json};
use shared::platform::queue::Queue;
use shared::providers::Headers;

use crate::world::gate::{Fault, Plan};
use crate::world::{ADMIN, DAY, HOUR, MINUTE, Receiver, World, column, entry};

/// Sources that check signatures as a receiver would.
const VERIFIERS: &str = "[sources.standard]\nprovider = 'standard-webhooks'\nsecrets = ['ssm:endpoint']\n\
    [sources.plain]\nprovider = 'hmac'\nsecrets = ['ssm:endpoint']\nhmac = { header = 'x-webhook-signature', prefix = 'sha256=', id = '/id' }";

fn path(endpoint: &Value, rest: &str) -> String {
    format!("/v1/endpoints/{}{rest}", endpoint["id"].as_str().unwrap())
}

async fn deliveries(world: &World, endpoint: &Value) -> Vec<Value> {
    world.all(&path(endpoint, "/deliveries"), json!({})).await
}

/// Whether the receiver's last request passes `verifier` under `endpoint`'s secret.
async fn verifies(world: &World, receiver: &Receiver, verifier: &str, endpoint: &Value) -> bool {
    let request = receiver.requests.lock().unwrap().last().unwrap().clone();
    let headers: Headers =
        request.headers().iter().map(|(name, value)| (name.to_string(), value.to_str().unwrap().into())).collect();
    world.secrets.set("endpoint", endpoint["secret"].as_str().unwrap());
    tokio::time::sleep(MINUTE).await;
    let status = world.post_raw(verifier, &headers, request.into_body()).await.status;
    let queued = world.queues.receive(settlehook::local::queues::Address::Live(Queue::Events), 1).await.unwrap();
    world.queues.delete(queued.into_iter().map(|message| message.receipt).collect()).await.unwrap();
    status == 200
}

#[tokio::test(start_paused = true)]
async fn an_endpoint_gets_its_own_clients_events_that_it_asked_for_signed_both_ways() {
    let world = World::with(VERIFIERS).await;
    let (ours, theirs) = (Receiver::new(&world, "ours"), Receiver::new(&world, "theirs"));
    world.deliver("feed", &entry("before it was registered", "1")).await;
    let endpoint = world.register(&ours.url, &["webhook.*", "payout.succeeded"]).await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    let other_client = world.key_from(ADMIN, "acme", "client").await;
    world.call(&other_client, "POST /v1/endpoints", json!({"url": theirs.url}), None).await.ok();
    world.stripe().tell(crate::payouts::silent(settlehook::sandbox::script::Outcome::Paid, &[]));
    world.open_payout("stripe").await;
    world.repeat(2, MINUTE).await;
    assert_eq!(
        (ours.headers("x-event-type"), theirs.bodies().len()),
        (vec!["webhook.received".into(), "payout.succeeded".into()], 0)
    );
    assert_eq!(ours.bodies()[0], world.messages(Queue::Output).await[1]);
    assert_eq!(ours.headers("webhook-id"), column(&ours.bodies(), "/id"));
    assert!(verifies(&world, &ours, "standard", &endpoint).await && verifies(&world, &ours, "plain", &endpoint).await);

    let shown = world.get(&path(&endpoint, "")).await;
    assert_eq!((&shown["success_count"], &shown["failure_count"]), (&json!(2), &json!(0)));
    let secret = endpoint["secret"].as_str().unwrap().trim_start_matches("whsec_");
    assert!(!format!("{shown} {:?} {}", world.items(""), world.log.text()).contains(secret));
    for request in [
        format!("GET {}", path(&endpoint, "")),
        format!("DELETE {}", path(&endpoint, "")),
        format!("GET /v1/deliveries/{}", ours.headers("x-delivery-id")[0]),
    ] {
        assert_eq!(world.call(&other_client, &request, Value::Null, None).await.status, 404);
    }
}

#[tokio::test(start_paused = true)]
async fn a_rotated_secret_signs_beside_the_new_one_until_the_overlap_ends() {
    let world = World::with(VERIFIERS).await;
    let receiver = Receiver::new(&world, "ours");
    let old = world.register(&receiver.url, &[]).await;
    let new = world.post(&path(&old, "/rotate"), json!({"overlap_s": 3600})).await.ok();
    for (wait, old_signs) in [(Duration::ZERO, true), (HOUR, false)] {
        tokio::time::sleep(wait).await;
        world.post(&path(&old, "/test"), json!({})).await.ok();
        world.drain().await;
        assert_eq!(
            (verifies(&world, &receiver, "standard", &old).await, verifies(&world, &receiver, "standard", &new).await),
            (old_signs, true)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn failures_are_retried_under_one_id_honour_retry_after_and_are_no_dead_letter() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "ours");
    let mut statuses = [404, 429, 302, 200].into_iter();
    receiver.answer(move |_| {
        let mut response = Receiver::reply(statuses.next().unwrap(), Value::Null);
        if response.status() == 429 {
            response.headers_mut().insert("retry-after", 900.into());
        }
        response
    });
    let endpoint = world.register(&receiver.url, &["*"]).await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    tokio::time::sleep(Duration::from_secs(5)).await;
    world.drain().await;
    assert_eq!(receiver.bodies().len(), 2, "the first retry needs no sweep");
    world.after(MINUTE * 14).await;
    assert_eq!(receiver.bodies().len(), 2);
    world.repeat(3, MINUTE * 5).await;
    let [delivery] = &deliveries(&world, &endpoint).await[..] else { panic!("expected one delivery") };
    assert_eq!(
        (column(&delivery["attempts"], "/status").join(" "), &delivery["state"]),
        ("404 429 302 200".into(), &json!("delivered"))
    );
    let distinct = |name| std::collections::BTreeSet::from_iter(receiver.headers(name)).len();
    assert_eq!(["webhook-id", "x-delivery-id", "webhook-timestamp"].map(distinct), [1, 1, 4]);
    assert_eq!(
        (world.get(&path(&endpoint, "")).await["failure_count"].take(), world.items("letter#").len()),
        (json!(3), 0)
    );
}

#[tokio::test(start_paused = true)]
async fn a_slow_endpoint_times_out_and_delays_no_other() {
    let world = World::new().await;
    let (slow, quick) = (Receiver::new(&world, "slow"), Receiver::new(&world, "quick"));
    let (slow, quick) = (world.register(&slow.url, &["*"]).await, world.register(&quick.url, &["*"]).await);
    world.gate.spoil("http slow", usize::MAX, Plan { after: HOUR, ..Plan::default() });
    let began = world.now();
    for id in ["a", "b"] {
        world.post_signed("feed", crate::world::SECRET, entry(id, "1").to_string()).await.ok();
    }
    world.drain().await;
    assert_eq!(column(&deliveries(&world, &quick).await, "/attempts/0/at"), [began.to_string(), began.to_string()]);
    assert_eq!(column(&deliveries(&world, &slow).await, "/attempts/0/duration_ms"), ["5000"; 2]);
}

#[tokio::test(start_paused = true)]
async fn a_dead_endpoint_is_disabled_its_events_are_kept_and_all_can_be_recovered() {
    for (status, rounds) in [(410, 1), (500, 16)] {
        let world = World::new().await;
        let (receiver, since) = (Receiver::new(&world, "ours"), world.now());
        receiver.answer_status(status);
        let endpoint = world.register(&receiver.url, &["webhook.received"]).await;
        world.deliver("feed", &entry("before", "1")).await;
        world.repeat(rounds, HOUR * 6).await;
        assert_eq!(world.messages(Queue::Output).await.pop().unwrap()["type"], "endpoint.disabled");
        let attempts = receiver.bodies().len();
        world.deliver("feed", &entry("while disabled", "1")).await;
        world.after(DAY * 200).await;
        world.table.table.0.sweep_ttl().unwrap();
        assert_eq!(
            (column(&deliveries(&world, &endpoint).await, "/state"), receiver.bodies().len()),
            (vec!["held".into(); 2], attempts)
        );
        assert_eq!(world.post(&path(&endpoint, "/recover"), json!({"since": since})).await.status, 409);

        receiver.answer_status(204);
        world.call(ADMIN, &format!("PUT {}", path(&endpoint, "")), json!({"enabled": true}), None).await.ok();
        for expected in [2, 0] {
            assert_eq!(
                world.post(&path(&endpoint, "/recover"), json!({"since": since})).await.ok()["resent"],
                expected
            );
            world.drain().await;
        }
        world.post(&format!("/v1/deliveries/{}/resend", receiver.headers("x-delivery-id")[0]), json!({})).await.ok();
        world.drain().await;
        assert_eq!(column(&receiver.bodies()[attempts..], "/data/event_id"), ["before", "while disabled", "before"]);
    }
}

#[tokio::test(start_paused = true)]
async fn one_event_that_an_endpoint_keeps_refusing_does_not_disable_it() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "ours");
    receiver.answer(|request| {
        Receiver::reply(if String::from_utf8_lossy(request.body()).contains("poison") { 400 } else { 200 }, Value::Null)
    });
    let endpoint = world.register(&receiver.url, &["*"]).await;
    for id in ["poison", "fine"] {
        world.deliver("feed", &entry(id, "1")).await;
        tokio::time::sleep(MINUTE).await;
    }
    world.repeat(10, DAY).await;
    assert_eq!(column(&deliveries(&world, &endpoint).await, "/state"), ["delivered", "failed"]);
    assert_eq!(world.get(&path(&endpoint, "")).await["enabled"], true);
}

#[tokio::test(start_paused = true)]
async fn a_notifier_killed_after_posting_posts_again_and_a_repeated_hand_off_adds_nothing() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "ours");
    let endpoint = world.register(&receiver.url, &["*"]).await;
    world.gate.spoil("http ours", 1, Fault::CrashAfter);
    world.deliver("feed", &entry("evt_1", "1")).await;
    world.post("/v1/events/replay", json!({"source": "feed"})).await.ok();
    world.repeat(2, MINUTE * 6).await;
    assert_eq!(
        (receiver.bodies().len(), column(&deliveries(&world, &endpoint).await, "/state")),
        (2, vec!["delivered".into()])
    );

    world.call(ADMIN, &format!("DELETE {}", path(&endpoint, "")), Value::Null, None).await.ok();
    world.deliver("feed", &entry("evt_2", "1")).await;
    assert_eq!(receiver.bodies().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn registrations_and_pings_are_rate_limited_per_client() {
    let world = World::new().await;
    let new = || json!({"url": "https://ours.test"});
    let answers = futures_util::future::join_all((0..61).map(|_| world.post("/v1/endpoints", new()))).await;
    assert_eq!(answers.iter().filter(|answer| answer.refusal() == (429, "RATE_LIMITED")).count(), 1);
    world.call(&world.key_from(ADMIN, "acme", "client").await, "POST /v1/endpoints", new(), None).await.ok();
    let ping = path(&answers[0].json, "/test");
    let answers = futures_util::future::join_all((0..21).map(|_| world.post(&ping, json!({})))).await;
    assert_eq!(answers.iter().filter(|answer| answer.status == 429).count(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_rotation_that_was_written_though_it_seemed_not_to_be_keeps_the_old_secret() {
    let world = World::new().await;
    world.register(&Receiver::new(&world, "shop").url, &["*"]).await;
    let stored = || world.docs("endpoint#").into_iter().find(|doc| doc["sealed_secret"].is_string()).unwrap();
    let (before, mut faults) = (stored(), [Fault::LoseReply, Fault::Conflict].into_iter());
    world.gate.set(move |call| {
        let fault = if call.mentions("sealed_secret") { faults.next() } else { None };
        fault.unwrap_or_default().into()
    });
    world.post(&format!("/v1/endpoints/{}/rotate", before["id"].as_str().unwrap()), json!({})).await.ok();
    let after = stored();
    assert_eq!(after["version"], before["version"].as_u64().unwrap() + 2, "it was written twice");
    assert_eq!(after["previous_secret"][0], before["sealed_secret"]);
}
