//! The configurable provider, and what is particular to single providers.

use serde_json::{Value, json};
use settlehook::client;
use shared::engine::settings::Settings;
use shared::platform::http::Transport;
use shared::platform::queue::Queue;

use super::vectors::cases;
use crate::world::{SECRET, World, column};

pub fn source(provider: &str, more: &str) -> String {
    format!("[sources.s]\nprovider = \"{provider}\"\nsecrets = [\"ssm:secret\"]\n{more}")
}

#[tokio::test(start_paused = true)]
async fn the_hmac_provider_can_be_set_up_to_read_other_providers_vectors() {
    let world = World::new().await;
    for (provider, more) in [
        (
            "stripe",
            "hmac = { header = 'Stripe-Signature', prefix = 'v1=', signed = '{timestamp}.{body}', timestamp_prefix = 't=', id = '/id' }",
        ),
        ("paystack", "hmac_alg = 'sha512'\nhmac = { header = 'X-Paystack-Signature', type = '/event', id = 'none' }"),
        (
            "adyen-platform",
            "hmac = { header = 'HmacSignature', encoding = 'base64', key_encoding = 'hex', id = 'none' }",
        ),
        (
            "airwallex",
            "hmac = { header = 'x-signature', signed = '{timestamp}{body}', timestamp_header = 'x-timestamp', timestamp_format = 'milliseconds', id = '/id' }",
        ),
    ] {
        for case in cases(provider) {
            world.secrets.set("secret", case.0["secret"].as_str().unwrap());
            world.deploy(&source("hmac", more));
            let status = world.post_raw("s", &case.headers(), case.body()).await.status;
            assert_eq!(status, if case.0["valid"] == true { 200 } else { 401 }, "{provider}: {}", case.0["name"]);
        }
    }
}

#[test]
fn the_hmac_provider_refuses_to_trust_what_is_not_signed() {
    for (table, expected) in [
        ("id = 'header:x-id'", "an id must be signed"),
        ("timestamp_header = 'x-time'", "goes together with timestamp_header"),
        ("type = '/type'", "say id = \"none\": every delivery is then handed on"),
        ("id = 'None'", "nor \"none\""),
        ("signed = 'constant'", "must hold {body}"),
        ("signed = '{body}{nonce}'", "must hold {body}"),
    ] {
        let error = Settings::parse(&source("hmac", &format!("hmac = {{ header = 'x', {table} }}"))).unwrap_err();
        assert!(error.to_string().contains(expected), "{table}: {error}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_batch_is_deduplicated_and_dead_lettered_per_event() {
    let world = World::seeded(&source("gocardless", ""), 1).await;
    let event = |number: usize| json!({"id": format!("EV{number}"), "resource_type": "payouts", "action": "paid"});
    let mut events: Vec<_> = (0..250).map(event).collect();
    (events[7], events[9]) = (json!({"action": "no id"}), event(8));
    world.deliver("s", &json!({"events": events})).await;
    world.deliver("s", &json!({"events": [event(1), event(900)]})).await;
    let count = |decision: &str| world.decisions().iter().filter(|made| *made == decision).count();
    assert_eq!(["NEW", "DUPLICATE", "DEAD_LETTERED"].map(count), [249, 2, 1]);
    assert_eq!(world.post("/v1/dead-letters/redrive", json!({"limit": 10})).await.ok()["redriven"], 1);
    world.drain().await;
    assert_eq!(["NEW", "DUPLICATE", "DEAD_LETTERED"].map(count), [249, 2, 2], "only the bad event is tried again");
    assert_eq!(world.messages(Queue::Output).await.len(), 249);
}

#[tokio::test(start_paused = true)]
async fn adyen_gets_its_acknowledgement_and_one_good_item_does_not_vouch_for_another() {
    let (world, case) = (World::new().await, cases("adyen").remove(0));
    case.deploy(&world, "adyen");
    let post = async |body: String| {
        world
            .network
            .send(client::post("https://hooks.test/webhooks/s", &case.headers(), body.into()).unwrap())
            .await
            .unwrap()
    };
    let mut body: Value = serde_json::from_slice(&case.body()).unwrap();
    assert_eq!(post(body.to_string()).await.body(), "[accepted]");
    let mut forged = body["notificationItems"][0].clone();
    forged["NotificationRequestItem"]["pspReference"] = "OTHER".into();
    body["notificationItems"].as_array_mut().unwrap().push(forged);
    for body in [body, json!({"notificationItems": []})] {
        assert_eq!(post(body.to_string()).await.status(), 401);
    }
}

#[tokio::test(start_paused = true)]
async fn the_standard_webhooks_handshake_is_answered_and_queues_nothing() {
    let world = World::seeded(&source("standard-webhooks", ""), 1).await;
    world.secrets.set("secret", "whsec_ZXhhbXBsZQ==");
    let request =
        client::post("https://hooks.test/webhooks/s", &[("webhook-challenge".into(), "abc".into())].into(), "".into());
    let response = world.network.send(request.unwrap()).await.unwrap();
    // From Python's hmac: HMAC(HMAC(b"example", b"wev-v1"), b"abc").
    assert_eq!(response.headers()["webhook-challenge-response"], "v1,1c4vMi5d9/+basb7eFm0iQQ0PguMAT97gNjA+XIOnio=");
    assert!(world.messages(Queue::Events).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_body_that_is_not_json_is_kept_where_the_identity_does_not_need_it() {
    let world = World::seeded(&source("github", ""), 1).await;
    world.post_signed("s", SECRET, &b"payload=\xff"[..]).await.ok();
    world.drain().await;
    assert_eq!(column(&world.messages(Queue::Output).await, "/data/payload_base64"), ["cGF5bG9hZD3/"]);
}

#[tokio::test(start_paused = true)]
async fn wise_is_held_to_our_subscriptions_and_its_set_up_test_is_only_acknowledged() {
    let world = World::new().await;
    let mut outcomes = Vec::new();
    for case in cases("wise-subscriptions") {
        case.deploy(&world, "wise");
        let status = world.post_raw("s", &case.headers(), case.body()).await.status;
        outcomes.push((status, world.messages(Queue::Events).await.len()));
        let unsigned = [&case.body()[..], b" "].concat();
        assert_eq!(world.post_raw("s", &case.headers(), unsigned.into()).await.status, 401);
    }
    assert_eq!(outcomes, [(200, 1), (200, 2), (401, 2), (200, 2)]);
}

#[test]
fn webhook_id_is_required_and_only_wise_takes_several() {
    for (provider, id, expected) in [
        ("wise", "", "wise needs webhook_id"),
        ("wise", "webhook_id = []", "wise needs webhook_id"),
        ("wise", "webhook_id = ''", "must not be empty"),
        ("wise", "webhook_id = 7", "expected an id or a list of ids"),
        ("paypal", "webhook_id = ['a', 'b']", "only one"),
    ] {
        let error = Settings::parse(&source(provider, &format!("public_key = 'ssm:key'\n{id}"))).unwrap_err();
        assert!(error.to_string().contains(expected), "{id}: {error}");
    }
}

/// Sets the last four bytes so that the whole has the CRC-32 `target`.
fn with_crc(mut bytes: Vec<u8>, target: u32) -> Vec<u8> {
    let unwind = |crc: u32, _| if crc >> 31 == 1 { (crc ^ 0xedb8_8320) << 1 | 1 } else { crc << 1 };
    let patch = (0..32).fold(!target, unwind) ^ !crc32fast::hash(&bytes);
    bytes.extend(patch.to_le_bytes());
    bytes
}

#[tokio::test(start_paused = true)]
async fn a_paypal_signature_cannot_be_reused_for_another_body_with_the_same_crc() {
    let (world, case) = (World::new().await, cases("paypal").remove(0));
    case.deploy(&world, "paypal");
    // Working back through the closing `"}` gives the CRC that the text before it must have.
    let unwind = |crc: u32, byte: &u8| {
        (0..8).fold(crc, |crc, _| if crc >> 31 == 1 { (crc ^ 0xedb8_8320) << 1 | 1 } else { crc << 1 })
            ^ u32::from(*byte)
    };
    let target = !b"\"}".iter().rev().fold(!crc32fast::hash(&case.body()), unwind);
    let forge = |n: u32| {
        [with_crc(format!(r#"{{"id":"WH-FORGED","event_type":"X","pad":"{n}"#).into(), target), b"\"}".into()].concat()
    };
    let forged = (0..).map(forge).find(|body| serde_json::from_slice::<Value>(body).is_ok()).unwrap();
    for body in [case.body(), forged.into()] {
        assert_eq!(world.post_raw("s", &case.headers(), body).await.status, 200);
        world.drain().await;
    }
    assert_eq!(world.decisions(), ["NEW", "CONFLICT"]);
}
