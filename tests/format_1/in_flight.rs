//! The work that 0.1.0 left unfinished.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use shared::platform::queue::Queue;
use shared::providers::schemes::standard;
use shared::rules::wire::{Request, header};

use super::stored::Stored;
use crate::world::{MINUTE, Receiver, World, column};

/// By reference: how each payout ends, and how many payouts its provider then has for it.
const ENDINGS: [(&str, &str, usize); 19] = [
    ("adopted", "succeeded settled", 1),
    ("by-an-operator", "succeeded settled", 1),
    ("cancelled", "cancelled released", 0),
    ("connected", "succeeded settled", 1),
    ("failed", "failed released", 1),
    ("lose-reply", "succeeded settled", 1),
    ("lose-request", "succeeded settled", 1),
    ("misreported", "review settled", 1),
    ("paid", "succeeded settled", 1),
    ("pending", "succeeded settled", 1),
    ("proposed", "failed released", 0),
    ("queued", "succeeded settled", 1),
    ("rejected", "failed released", 0),
    ("returned", "reversed released", 1),
    ("returned-with-fee", "reversed released", 1),
    ("ruled", "failed released", 0),
    ("trailing-space ", "succeeded settled", 1),
    ("unreported", "succeeded settled", 1),
    ("with-fee", "succeeded settled", 1),
];

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

async fn by_reference(world: &World) -> BTreeMap<String, Value> {
    let payouts = world.all("/v1/payouts", json!({})).await;
    payouts.into_iter().map(|payout| (text(&payout["reference"]).into(), payout)).collect()
}

async fn deliveries(world: &World, state: &str) -> Vec<Value> {
    let mut found = Vec::new();
    for id in column(&world.all("/v1/endpoints", json!({})).await, "/id") {
        found.extend(world.all(&format!("/v1/endpoints/{id}/deliveries"), json!({"state": state})).await);
    }
    found
}

/// Plays every endpoint. Their URLs name the generator's loopback port, which a world never dials.
fn serve_endpoints(world: &World) -> Arc<Mutex<Vec<Request>>> {
    let received = Arc::<Mutex<Vec<Request>>>::default();
    let keeping = received.clone();
    world.network.serve("127.0.0.1", move |request| {
        keeping.lock().unwrap().push(request);
        async { Ok(Receiver::reply(200, Value::Null)) }
    });
    received
}

#[tokio::test(start_paused = true)]
async fn work_in_flight_finishes_once() {
    let stored = Stored::open().await;
    let Stored { world, recorded, .. } = &stored;
    for queue in [Queue::Events, Queue::Work, Queue::Deliveries] {
        assert!(!world.messages(queue).await.is_empty(), "{queue:?}");
    }
    let (received, handler) = (serve_endpoints(world), Receiver::new(world, "handler"));
    handler.answer(|_| Receiver::reply(200, json!({})));
    let (payouts, undelivered) = (by_reference(world).await, deliveries(world, "pending").await);
    let delivered = deliveries(world, "delivered").await;
    let (letters, old_output) = (world.get("/v1/dead-letters").await, world.messages(Queue::Output).await.len());

    let approve = format!("POST /v1/payouts/{}/approve", text(&payouts["proposed"]["id"]));
    let why = json!({"reason": "checked"});
    assert_eq!(world.call(&recorded.keys["operator"], &approve, why.clone(), None).await.status, 403);
    world.call(&recorded.keys["approver"], &approve, why, None).await.ok();
    world.repeat(2, MINUTE).await;
    assert_eq!(by_reference(world).await["trailing-space "]["state"], "created", "the pause holds");
    world.post("/v1/payouts/resume", json!({"source": "razorpay", "reason": "upgraded"})).await.ok();
    world.repeat(8, MINUTE * 5).await;

    payouts_have_ended(world).await;
    output_has_each_event_once(world, old_output).await;
    assert_eq!(world.get("/v1/dead-letters").await, letters);

    let jobs = column(&world.all("/v1/jobs", json!({})).await, "/status");
    assert_eq!(jobs.iter().filter(|status| *status != "completed").collect::<Vec<_>>(), ["cancelled", "failed"]);
    assert_eq!(column(&handler.bodies(), "/file/name"), ["stuck.txt"], "the finished file is not handled again");

    assert_eq!(deliveries(world, "pending").await, [] as [Value; 0]);
    let received = received.lock().unwrap();
    let times = |delivery: &Value| {
        received.iter().filter(|request| header(request.headers(), "x-delivery-id") == delivery["id"].as_str()).count()
    };
    assert_eq!(undelivered.iter().map(times).collect::<Vec<_>>(), [1, 1]);
    assert_eq!(delivered.iter().map(times).max(), Some(0));
    let is_the_large_one = |request: &&Request| String::from_utf8_lossy(request.body()).contains("undelivered-large");
    assert!(received.iter().find(is_the_large_one).unwrap().body().len() > 40_000);
    for request in received.iter() {
        let value = |name| header(request.headers(), name).unwrap();
        let secret = &recorded.endpoint_secrets[request.uri().path()];
        let signature = standard::sign(secret, value("webhook-id"), value("webhook-timestamp"), request.body());
        assert_eq!(value("webhook-signature"), signature.unwrap());
    }
}

async fn payouts_have_ended(world: &World) {
    let payouts = by_reference(world).await;
    let books: Vec<_> = world.sandboxes.values().flat_map(|sandbox| sandbox.payouts()).collect();
    for (reference, ending, at_provider) in ENDINGS {
        let payout = &payouts[reference];
        assert_eq!(format!("{} {}", text(&payout["state"]), text(&payout["funds"])), ending, "{payout}");
        let booked = books.iter().filter(|booked| payout["provider_payout_id"] == booked.id);
        assert_eq!(booked.count(), at_provider, "{payout}");
    }
    assert_eq!(payouts.len(), ENDINGS.len());
    let fees = ["with-fee", "pending", "returned-with-fee"].map(|reference| text(&payouts[reference]["fee"]));
    assert_eq!(fees, ["5.90", "5.90", "0.00"]);
    assert_eq!(books.len(), ENDINGS.iter().map(|(.., at_provider)| at_provider).sum::<usize>());

    // Eight payouts of 40 USD, four of 40 INR, and none for acme.
    let mut balances = Vec::new();
    for client in ["default", "acme"] {
        for each in world.get(&format!("/v1/accounts/seller?client={client}")).await["balances"].as_array().unwrap() {
            balances.push(["currency", "available", "reserved"].map(|field| text(&each[field])).join(" "));
        }
    }
    assert_eq!(balances, ["INR 840.50 0.00", "USD 680.00 0.00", "USD 100.00 0.00"]);
    assert_eq!(world.ledger_problems().await, [] as [Value; 0]);
    assert_eq!(world.get("/v1/ledger/trial-balance").await["balanced"], true);
}

/// `old` is how many messages 0.1.0 had put on the output queue.
async fn output_has_each_event_once(world: &World, old: usize) {
    let output = world.messages(Queue::Output).await;
    assert_eq!(BTreeSet::from_iter(column(&output, "/id")).len(), output.len());
    let new = |kind: &str, field: &str| {
        let mut found = column(&output[old..].iter().filter(|event| event["type"] == kind).collect::<Vec<_>>(), field);
        found.sort();
        found
    };
    assert_eq!(new("payout.created", "/data/reference"), ["queued"], "it was staged and not yet published");
    assert_eq!(new("payout.failed", "/data/reference"), ["proposed"]);
    assert_eq!(
        new("payout.succeeded", "/data/reference"),
        [
            "adopted",
            "by-an-operator",
            "connected",
            "lose-reply",
            "lose-request",
            "pending",
            "queued",
            "trailing-space "
        ]
    );
    assert_eq!(new("job.completed", "/data/kind"), ["export", "identity", "reconcile"]);
    let mut sources = new("webhook.received", "/data/source");
    sources.retain(|source| !world.sandboxes.contains_key(source));
    assert_eq!(sources, ["feed", "revolut", "with-id"]);
    assert_eq!(column(&world.messages(Queue::Ordered).await, "/data/event_id"), ["A1", "B1", "A2", "A3", "B3"]);
}

#[tokio::test(start_paused = true)]
async fn an_old_conflict_is_applied_once() {
    let Stored { world, .. } = &Stored::open().await;
    let conflict = &world.all("/v1/dead-letters", json!({"reason": "CONFLICT"})).await[0];
    let apply = format!("/v1/dead-letters/{}/apply", text(&conflict["id"]));
    world.post(&apply, json!({"reason": "the bank reuses ids"})).await.ok();
    while world.invoke(Queue::Events).await {}
    let mut output = world.messages(Queue::Output).await;
    output.retain(|event| event["data"]["event_id"] == "disputed");
    assert_eq!(column(&output, "/data/entry/amount"), ["1250.005", "3.00"]);
}
