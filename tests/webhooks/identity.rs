//! An event whose signed content differs is never a duplicate, and an honest retry always is.

use serde_json::{Value, json};
use settlehook::local::queues::VISIBILITY;
use shared::engine::webhooks::envelope::{Envelope, Origin};
use shared::platform::queue::Queue;
use shared::providers::layout::MAX_DEPTH;
use shared::providers::names;

use super::custom::source;
use super::vectors::cases;
use crate::world::gate::Fault;
use crate::world::{DAY, SECRET, World, column, entry};

const BY_ID: &str = "hmac = { header = 'x', id = '/id' }";

/// A world whose source `s` has all that any provider needs.
async fn receiving(provider: &str) -> World {
    let keys = "public_key = 'ssm:k'\njwks = 'ssm:k'\nwebhook_id = 'w'\nendpoint_id = 'e'\nurl = 'https://u'\n";
    World::seeded(&source(provider, &format!("{keys}{}", if provider == "hmac" { BY_ID } else { "" })), 1).await
}

/// Queues one event as ingest would have, since some providers sign with keys that no test holds.
async fn arrive(world: &World, origin: Origin, event: impl ToString) -> String {
    let stack = world.stack();
    let mut envelope = Envelope::new(&stack.host, stack.settings.source("s").unwrap(), origin);
    envelope.place = Some(0);
    envelope.headers.insert("webhook-id".into(), "msg_1".into());
    envelope.send(&stack, event.to_string().into()).await.unwrap();
    world.drain().await;
    world.decisions().pop().unwrap()
}

async fn decide(world: &World, event: impl ToString) -> String {
    arrive(world, Origin::Webhook, event).await
}

fn sample(provider: &str) -> Value {
    let body = match provider {
        "bank-feed" => return entry("evt_1", "1"),
        "hmac" => return json!({"id": "pay_1", "amount": 1}),
        "plaid" => return json!({"webhook_type": "WALLET", "timestamp": "2027-01-02T09:00:00Z"}),
        _ => cases(&provider.replace("svix", "standard-webhooks"))[0].body(),
    };
    let body: Value = serde_json::from_slice(&body).unwrap();
    body.pointer("/notificationItems/0").or(body.pointer("/events/0")).unwrap_or(&body).clone()
}

fn with(event: &Value, pointer: &str, value: impl Into<Value>) -> Value {
    let mut event = event.clone();
    *pointer.split('/').skip(1).fold(&mut event, |parent, name| &mut parent[name]) = value.into();
    event
}

/// A provider, the decision on other content, a field that is content, and one that a retry may change.
const ROWS: [(&str, &str, &str, &str); 28] = [
    ("adyen", "NEW", "/NotificationRequestItem/merchantAccountCode", "/NotificationRequestItem/eventDate"),
    ("adyen-platform", "NEW", "/data/reference", "/timestamp"),
    ("airwallex", "CONFLICT", "/account_id", ""),
    ("bank-feed", "CONFLICT", "/counterparty", "/timestamp"),
    ("cashfree-payouts", "NEW", "/data/transfer_utr", ""),
    ("checkout", "CONFLICT", "/data/reference", ""),
    ("column", "CONFLICT", "/data/counterparty_id", ""),
    ("dwolla", "CONFLICT", "/timestamp", ""),
    ("flutterwave", "CONFLICT", "/data/source_currency", "/timestamp"),
    ("flutterwave-v3", "CONFLICT", "/data/account_number", ""),
    ("github", "NEW", "/issue/title", ""),
    ("gocardless", "CONFLICT", "/details/reason_code", ""),
    ("hmac", "CONFLICT", "/timestamp", "/attempt"),
    ("increase", "CONFLICT", "/associated_object_type", ""),
    ("increase-legacy", "CONFLICT", "/created_at", ""),
    ("modern-treasury", "NEW", "/data/receiving_account_id", ""),
    ("paypal", "CONFLICT", "/resource/payout_item/receiver", "/links"),
    ("paystack", "NEW", "/data/recipient", ""),
    ("plaid", "NEW", "/new_status", ""),
    ("razorpay", "NEW", "/payload/payout/entity/status_details", ""),
    ("revolut", "NEW", "/timestamp", ""),
    ("square", "CONFLICT", "/merchant_id", ""),
    ("standard-webhooks", "CONFLICT", "/timestamp", "/attempt"),
    ("standard-webhooks-v2a", "CONFLICT", "/data/memo", "/sent_at"),
    ("stripe", "CONFLICT", "/data/object/destination", "/pending_webhooks"),
    ("svix", "CONFLICT", "/data/amount", "/retry_count"),
    ("truelayer", "CONFLICT", "/beneficiary/type", ""),
    ("wise", "NEW", "/data/resource/profile_id", "/sent_at"),
];

#[tokio::test(start_paused = true)]
async fn every_provider_tells_a_retry_from_other_content() {
    assert!(names().iter().all(|name| ROWS.iter().any(|(provider, ..)| provider == name)));
    for (provider, on_other_content, content, delivery) in ROWS {
        let (world, event) = (receiving(provider).await, sample(provider));
        let retry_of = |event: &Value| match delivery {
            "" => format!("{event:#}"),
            pointer => with(event, pointer, "2").to_string(),
        };
        let other = with(&event, content, "other");
        for body in [event.to_string(), retry_of(&event), other.to_string()] {
            decide(&world, body).await;
        }
        assert_eq!(world.decisions(), ["NEW", "DUPLICATE", on_other_content], "{provider}");
        if on_other_content == "NEW" {
            assert_eq!(decide(&world, retry_of(&other)).await, "DUPLICATE", "{provider}");
            let ids = column(&world.messages(Queue::Output).await, "/id");
            assert!(ids.len() == 2 && ids[0] != ids[1], "{provider}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn two_reports_and_two_updates_are_each_handed_on_found_and_drilled() {
    for (provider, files) in [
        ("adyen", ["adyen-report-shop-a", "adyen-report-shop-b"]),
        ("razorpay", ["razorpay-updated-1", "razorpay-updated-2"]),
    ] {
        let world = receiving(provider).await;
        for file in files {
            let body = std::fs::read(format!("{}/../tests/fixtures/{file}.json", env!("CARGO_MANIFEST_DIR")));
            world.deliver("s", &serde_json::from_slice(&body.unwrap()).unwrap()).await;
        }
        for message in world.messages(Queue::Output).await {
            let found = world.all("/v1/find", json!({"q": message["data"]["event_id"]})).await;
            assert_eq!(column(&found, "/id"), [message["id"].as_str().unwrap()]);
            world.post(&format!("/v1/events/{}/duplicate", message["id"].as_str().unwrap()), json!({})).await.ok();
            world.drain().await;
        }
        assert_eq!(world.decisions(), ["NEW", "NEW", "DUPLICATE", "DUPLICATE"], "{provider}");
    }
}

fn revolut(minute: u8, old_state: &str, new_state: &str) -> Value {
    let data = json!({"id": "t1", "old_state": old_state, "new_state": new_state});
    json!({"event": "TransactionStateChanged", "timestamp": format!("2027-01-02T09:{minute:02}:00Z"), "data": data})
}

fn completed(minute: u8) -> Value {
    revolut(minute, "pending", "completed")
}

#[tokio::test(start_paused = true)]
async fn a_state_that_is_reached_again_is_handed_on_again() {
    let world = receiving("revolut").await;
    for event in [completed(1), revolut(2, "completed", "pending"), completed(3), completed(3), completed(1)] {
        world.deliver("s", &event).await;
    }
    let states = column(&world.messages(Queue::Output).await, "/data/payload/data/new_state");
    assert_eq!(states, ["completed", "pending", "completed"]);
}

#[tokio::test(start_paused = true)]
async fn events_with_one_identity_keep_one_id_each_through_a_race_and_a_crash_at_any_call() {
    for cut in 1..20 {
        let world = receiving("revolut").await;
        for minute in [1, 2, 3, 2, 1] {
            world.post_signed("s", SECRET, completed(minute).to_string()).await.ok();
        }
        let mut calls = 0;
        world.gate.set(move |_| {
            calls += 1;
            if calls == cut { Fault::CrashAfter } else { Fault::None }.into()
        });
        world.drain().await;
        world.gate.heal();
        world.after(VISIBILITY).await;
        let output = world.messages(Queue::Output).await;
        let distinct = |pointer| std::collections::BTreeSet::from_iter(column(&output, pointer)).len();
        assert_eq!([distinct("/id"), distinct("/data/payload/timestamp")], [3, 3], "cut at call {cut}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_first_claim_lapsing_or_expiring_gives_no_event_another_id() {
    for padding in [0, 40 << 10] {
        let world = receiving("revolut").await;
        let event = |minute| with(&completed(minute), "/padding", "x".repeat(padding));
        for (days_later, minute, expected) in [
            (0, 1, "NEW"),
            (34, 2, "NEW"),
            (2, 2, "DUPLICATE"),
            (53, 3, "NEW"),
            (3, 3, "DUPLICATE"),
            (0, 1, "NEW"),
            (0, 3, "DUPLICATE"),
        ] {
            tokio::time::sleep(DAY * days_later).await;
            world.table.table.0.sweep_ttl().unwrap();
            assert_eq!(decide(&world, event(minute)).await, expected, "{minute}, {days_later} days later");
        }
        let ids = column(&world.get("/v1/events").await["data"], "/source_hash");
        assert_eq!(ids.len(), 3);
    }
}

#[tokio::test(start_paused = true)]
async fn an_erased_event_still_knows_its_retry_from_another_event() {
    let (world, event) = (receiving("wise").await, sample("wise"));
    decide(&world, &event).await;
    let id = column(&world.messages(Queue::Output).await, "/id").remove(0);
    world.post(&format!("/v1/events/{id}/erase"), json!({"reason": "r"})).await.ok();
    assert_eq!(decide(&world, with(&event, "/sent_at", "later")).await, "DUPLICATE");
    assert_eq!(decide(&world, with(&event, "/data/resource/profile_id", 9)).await, "NEW");
}

#[tokio::test(start_paused = true)]
async fn a_new_event_with_a_composed_identity_costs_one_put() {
    let world = receiving("revolut").await;
    world.post_signed("s", SECRET, completed(1).to_string()).await.ok();
    world.gate.count("");
    world.drain().await;
    assert_eq!(world.gate.counts(["table", "table PutItem"]), [2, 1], "and one look at the endpoints");
}

#[tokio::test(start_paused = true)]
async fn nothing_that_adyens_signature_misses_makes_a_second_event() {
    let world = receiving("adyen").await;
    let set =
        |event: &Value, field: &str, value: Value| with(event, &format!("/NotificationRequestItem/{field}"), value);
    let event = set(&sample("adyen"), "merchantReference", json!("a:b"));
    let shifted = set(&set(&event, "merchantReference", json!("b")), "merchantAccountCode", json!("ExampleShopECOM:a"));
    let unnamed = set(&event, "pspReference", Value::Null);
    for (first, copy) in [
        (&event, set(&event, "reason", json!("edited"))),
        (&event, set(&event, "amount/value", json!("73150"))),
        (&event, shifted),
        (&unnamed, set(&unnamed, "reason", json!("edited"))),
    ] {
        decide(&world, first).await;
        assert_eq!(decide(&world, &copy).await, "DUPLICATE", "{copy}");
    }
}

#[tokio::test(start_paused = true)]
async fn another_api_version_or_a_backfill_may_reshape_an_event_and_not_change_it() {
    let world = receiving("stripe").await;
    let event = with(&sample("stripe"), "/data/object/destination", "ba_1");
    let reshaped = with(&with(&event, "/data/object/added", true), "/request", "req_1");
    let redirected = with(&event, "/data/object/destination", "ba_2");
    for (origin, body, expected) in [
        (Origin::Webhook, event, "NEW"),
        (Origin::Webhook, with(&reshaped, "/api_version", "2031-01-01"), "DUPLICATE"),
        (Origin::Backfill, reshaped, "DUPLICATE"),
        (Origin::Webhook, with(&redirected, "/api_version", "2031-01-01"), "CONFLICT"),
        (Origin::Backfill, redirected, "CONFLICT"),
    ] {
        assert_eq!(arrive(&world, origin, &body).await, expected, "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn numbers_are_compared_by_their_own_digits() {
    let world = receiving("hmac").await;
    for (id, amount, expected) in [
        ("20270102133700000001", "10.5", "NEW"),
        ("20270102133700000002", "10.5", "NEW"),
        ("20270102133700000002", "1.050e1", "DUPLICATE"),
        ("20270102133700000002", "10.500000000000000001", "CONFLICT"),
    ] {
        assert_eq!(decide(&world, format!(r#"{{"id": {id}, "amount": {amount}}}"#)).await, expected, "{id} {amount}");
    }
    let ids = column(&world.get("/v1/events").await["data"], "/event_id");
    assert!(ids.contains(&"20270102133700000002".into()), "{ids:?}");
}

#[tokio::test(start_paused = true)]
async fn a_timestamp_is_the_deliverys_when_an_attempt_is_counted_or_the_settings_say_so() {
    let event = json!({"id": "pay_1", "amount": 1, "attempt": 1, "timestamp": 100});
    let restamped = with(&event, "/timestamp", 200);
    for (more, retry) in [("", with(&restamped, "/attempt", 2)), (", fingerprint = ['/amount']", restamped)] {
        let world = World::seeded(&source("hmac", &format!("hmac = {{ header = 'x', id = '/id'{more} }}")), 1).await;
        for body in [&event, &retry, &with(&retry, "/amount", 2)] {
            world.deliver("s", body).await;
        }
        assert_eq!(world.decisions(), ["NEW", "DUPLICATE", "CONFLICT"], "{more}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_body_that_two_real_events_could_share_is_never_dropped() {
    let paystack = |kind: &str, data: Value| json!({"event": kind, "data": data});
    for (provider, event, second) in [
        ("paystack", paystack("refund.processing", json!({"amount": "500", "refund_reference": null})), "NEW"),
        ("paystack", paystack("customeridentification.failed", json!({"customer_id": 8})), "NEW"),
        ("paystack", paystack("charge.dispute.remind", json!({"id": 3})), "NEW"),
        ("paystack", paystack("charge.dispute.create", json!({"id": 3})), "DUPLICATE"),
        ("paystack", paystack("refund.processed", json!({"refund_reference": "r1"})), "DUPLICATE"),
        ("plaid", json!({"webhook_code": "TRANSFER_EVENTS_UPDATE"}), "NEW"),
        ("plaid", json!({"webhook_code": "RECURRING_NEW_TRANSFER", "transfer_id": "t1"}), "DUPLICATE"),
        ("hmac", json!({"type": "paid", "amount": 5}), "NEW"),
    ] {
        let world = receiving(provider).await;
        if provider == "hmac" {
            world.deploy(&source("hmac", "hmac = { header = 'x', id = 'none' }"));
        }
        assert_eq!([decide(&world, &event).await, decide(&world, &event).await], ["NEW", second], "{event}");
        let ids = column(&world.messages(Queue::Output).await, "/id");
        let drill = world.post(&format!("/v1/events/{}/duplicate", ids[0]), json!({})).await;
        assert_eq!(drill.status, if second == "NEW" { 409 } else { 202 }, "{event}");
    }
}

#[tokio::test(start_paused = true)]
async fn json_that_nests_past_the_limit_is_a_dead_letter_for_every_provider() {
    for (provider, ..) in ROWS {
        let world = receiving(provider).await;
        for (depth, expected) in [(100_000, "DEAD_LETTERED"), (MAX_DEPTH + 1, "DEAD_LETTERED"), (MAX_DEPTH, "NEW")] {
            let nested = format!("{}{}", "[".repeat(depth - 1), "]".repeat(depth - 1));
            let body = with(&sample(provider), "/deep", "HERE").to_string().replace("\"HERE\"", &nested);
            assert_eq!(decide(&world, body).await, expected, "{provider} at {depth}");
        }
        assert_eq!(world.messages(Queue::Output).await.len(), 1, "{provider}");
    }
}
