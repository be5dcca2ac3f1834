use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use shared::engine::webhooks::ingest::{Ingest, MAX_BODY_BYTES};
use shared::platform::gateway;
use shared::platform::queue::Queue;

use crate::world::gate::{Fault, Plan};
use crate::world::{MINUTE, SECRET, SETTINGS, World, column, entry};

fn body() -> String {
    entry("evt_1", "10").to_string()
}

/// Calls ingest with API Gateway's own event, and returns the status.
async fn through_gateway(world: &World, source: &str, body: &str, is_base64: bool, sender: &str, sent: &str) -> u16 {
    let (headers, _) = world.signed(source, SECRET, body.to_owned());
    let mut headers: serde_json::Map<_, _> =
        headers.into_iter().map(|(name, value)| (name.to_uppercase(), value.into())).collect();
    headers.insert("X-Forwarded-For".into(), "192.0.2.7".into());
    let event = json!({
        "version": "2.0",
        "rawPath": format!("/webhooks/{source}"),
        "headers": headers,
        "requestContext": {"stage": "prod", "timeEpoch": 0, "http": {"method": "POST", "sourceIp": sender}},
        "body": if is_base64 { BASE64_STANDARD.encode(sent) } else { sent.into() },
        "isBase64Encoded": is_base64,
    });
    let request = gateway::request(serde_json::from_value(event).unwrap()).unwrap();
    Ingest::new(world.stack().platform.clone()).handle(request).await.status().as_u16()
}

#[tokio::test(start_paused = true)]
async fn a_body_is_stored_byte_for_byte_however_it_arrives_and_one_changed_byte_is_rejected() {
    let body = "{\r\n  \"event_id\" : \"₹ 🧾 \\/ \u{ffff}\",\n\t\"account_id\": \"A\", \"amount\": 1.50, \"posted_at\": \"2026-07-15T14:03:00Z\"\n}\n";
    for is_base64 in [false, true] {
        let world = World::new().await;
        assert_eq!(through_gateway(&world, "feed", body, is_base64, "", &body.replace("1.50", "1.51")).await, 401);
        assert_eq!(through_gateway(&world, "feed", body, is_base64, "", body).await, 202);
        world.drain().await;
        let published = &world.messages(Queue::Output).await[0];
        assert_eq!(world.get(&format!("/v1/events/{}", published["id"].as_str().unwrap())).await["body"], body);
        assert_eq!(published["data"]["event_id"], "₹ 🧾 / \u{ffff}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_rejected_request_is_logged_and_nothing_is_stored() {
    let world = World::new().await;
    let (headers, signed) = world.signed("feed", SECRET, body());
    world.gate.count("");
    assert_eq!(world.post_signed("feed", "wrong", body()).await.refusal(), (401, "BAD_SIGNATURE"));
    assert_eq!(world.post_raw("nobody", &headers, signed.clone()).await.refusal(), (404, "UNKNOWN_SOURCE"));
    tokio::time::sleep(Duration::from_secs(301)).await;
    assert_eq!(world.post_raw("feed", &headers, signed).await.refusal(), (401, "BAD_SIGNATURE"));
    assert_eq!(world.gate.count(""), 0);
    let lines = world.log.of("decision");
    assert_eq!(column(&lines, "/reason"), ["BAD_SIGNATURE", "UNKNOWN_SOURCE", "BAD_SIGNATURE"]);
    assert_eq!(column(&lines, "/source_hash"), ["null"; 3]);
    assert!(lines[2]["detail"].as_str().unwrap().contains("off by 301 s"));
    assert!(!world.log.text().contains(SECRET));
}

#[tokio::test(start_paused = true)]
async fn a_queue_that_fails_stalls_or_is_full_gets_503() {
    let world = World::with("[ingest]\nack_timeout_ms = 200\nqueue_maxsize = 1").await;
    world.gate.spoil("queue send", 1, Fault::FailBefore);
    assert_eq!(world.post_signed("feed", SECRET, body()).await.refusal(), (503, "SLOW_ACK"));
    world.gate.spoil("queue send", 1, Plan { before: Duration::from_millis(201), ..Plan::default() });
    assert_eq!(world.post_signed("feed", SECRET, body()).await.refusal(), (503, "SLOW_ACK"));
    assert_eq!(world.post_signed("feed", SECRET, body()).await.ok(), json!({"status": "accepted"}));
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(world.post_signed("feed", SECRET, body()).await.refusal(), (503, "SLOW_ACK"));
    world.after(Duration::from_secs(1)).await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    assert_eq!(world.post_signed("feed", SECRET, body()).await.status, 202);
    assert_eq!(world.messages(Queue::Output).await.len(), 1, "the send that stalled and its retry are one event");
}

#[tokio::test(start_paused = true)]
async fn a_source_without_its_secret_gets_503_while_the_others_work() {
    let world = World::with("[sources.new]\nprovider = \"stripe\"\nsecrets = [\"ssm:later\"]").await;
    for absent in [None, Some(" \n")] {
        absent.into_iter().for_each(|blank| world.secrets.set("later", blank));
        assert_eq!(world.post_signed("new", "", "{}").await.status, 503);
        tokio::time::sleep(Duration::from_secs(2)).await;
    }
    assert_eq!(column(&world.log.of("decision"), "/detail"), ["ssm:later is empty or missing"; 2]);
    assert_eq!(world.post_signed("feed", SECRET, body()).await.status, 202);
    world.secrets.set("later", "whsec_1\n");
    assert_eq!(world.post_signed("new", "whsec_1", "{}").await.status, 200);
}

#[tokio::test(start_paused = true)]
async fn a_rotated_secret_is_picked_up_and_forgeries_cannot_flood_the_store() {
    let world = World::seeded(&SETTINGS.replacen("[\"ssm:secret\"]", "[\"ssm:secret\", \"ssm:next\"]", 1), 1).await;
    world.secrets.set("next", "old");
    for _ in 0..20 {
        assert_eq!(world.post_signed("feed", "new", body()).await.status, 401);
    }
    assert_eq!(world.secrets.reads.load(Relaxed), 2);
    world.secrets.set("next", "new");
    tokio::time::sleep(Duration::from_secs(2)).await;
    world.post_signed("feed", "new", body()).await.ok();
    world.drain().await;
    assert_eq!(world.log.of("decision").last().unwrap()["secret"], "ssm:next");

    world.secrets.is_down.store(true, Relaxed);
    tokio::time::sleep(MINUTE * 2).await;
    assert_eq!(world.post_signed("feed", "new", body()).await.status, 202, "the cached secret stands in");
    assert_eq!(world.post_signed("feed", "newer", body()).await.status, 503, "it may have been rotated again");
}

#[tokio::test(start_paused = true)]
async fn four_megabytes_go_through_blobs_and_one_byte_more_is_refused() {
    let world = World::new().await;
    let body = body() + &" ".repeat(MAX_BODY_BYTES - body().len());
    assert_eq!(world.post_signed("feed", SECRET, format!("{body} ")).await.refusal(), (413, "TOO_LARGE"));
    world.post_signed("feed", SECRET, body.clone()).await.ok();
    world.drain().await;
    let published = &world.messages(Queue::Output).await[0]["data"];
    assert!(world.blobs.0.lock().unwrap()[published["payload_ref"].as_str().unwrap()] == body);
    // What is left once the queues' copies have expired.
    world.blobs.0.lock().unwrap().retain(|key, _| !key.starts_with("35d/"));
    assert!(world.get(&format!("/v1/events/{}", published["source_hash"].as_str().unwrap())).await["body"] == body);
}

#[tokio::test(start_paused = true)]
async fn sender_networks_go_by_the_address_that_the_gateway_saw() {
    let world = World::with("[sources.s]\nprovider = \"bank-feed\"\nsecrets = [\"ssm:secret\"]\nhmac_alg = \"sha512\"\nsender_networks = [\"192.0.2.0/24\"]").await;
    for (sender, status) in [("192.0.2.9", 202), ("::ffff:192.0.2.9", 202), ("198.51.100.1", 403), ("", 403)] {
        assert_eq!(through_gateway(&world, "s", &body(), false, sender, &body()).await, status, "{sender}");
    }
}
