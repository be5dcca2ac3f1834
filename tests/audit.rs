//! The audit trail.

use serde_json::{Value, json};

use crate::world::gate::{Call, Fault};
use crate::world::{ADMIN, HOUR, World, column, terms};

#[tokio::test(start_paused = true)]
async fn every_write_is_recorded_with_who_why_and_outcome_and_no_secret() {
    let world = World::new().await;
    let auditor = world.post("/v1/keys", json!({"client": "default", "role": "auditor", "name": "Asha"})).await.ok();
    let key = auditor["key"].as_str().unwrap();
    tokio::time::sleep(HOUR).await;
    let since = world.now();
    let pause = json!({"source": "stripe", "reason": "incident 7"});
    assert_eq!(world.call(key, "POST /v1/payouts/pause", pause, None).await.status, 403);
    tokio::time::sleep(HOUR).await;
    world.post("/v1/dead-letters/redrive?client=acme", json!({"source": "stripe"})).await.ok();
    tokio::time::sleep(HOUR).await;
    world.post("/v1/payouts/p/cancel", json!({"reason": "x".repeat(600), "iban": "DE89"})).await;
    world.call("wrong", "POST /v1/payouts/resume", json!({"reason": "r"}), None).await;

    let records = world.all("/v1/audit", json!({"limit": 3})).await;
    assert_eq!(column(&records, "/status"), ["400", "200", "403", "201"]);
    assert_eq!(column(&records, "/error"), ["INVALID_REQUEST", "null", "FORBIDDEN", "null"]);
    assert_eq!(column(&records, "/actor/name"), ["admin", "admin", "Asha", "admin"]);
    assert_eq!(column(&records, "/reason"), [&"x".repeat(500), "null", "incident 7", "null"]);
    assert_eq!(records[0]["action"], "POST /v1/payouts/{id}/cancel");
    assert_eq!(records[0]["target"], "/v1/payouts/p/cancel");
    assert_eq!((&records[1]["source"], &records[3]["made"]), (&json!("stripe"), &auditor["id"]));
    for (query, statuses) in [
        (json!({"actor": auditor["id"]}), &["403"][..]),
        (json!({"client": "acme"}), &["200"]),
        (json!({"since": since, "until": since + 2 * HOUR}), &["200", "403"]),
    ] {
        assert_eq!(column(&world.all("/v1/audit", query).await, "/status"), statuses);
    }
    let stored = json!(world.items("audit#")).to_string();
    assert!(!stored.contains(key) && !stored.contains("DE89") && !stored.contains("expires_at"));
}

#[tokio::test(start_paused = true)]
async fn a_write_has_no_effect_unless_its_intent_is_stored() {
    let world = World::new().await;
    let pause = async || world.post("/v1/payouts/pause", json!({"reason": "r"})).await.status;
    let pauses = async || world.all("/v1/payouts/pauses", json!({})).await.len();
    world.gate.set(|call| if call.mentions("audit#") { Fault::FailBefore } else { Fault::None }.into());
    assert_eq!((pause().await, pauses().await), (503, 0));

    let is_the_pause = |call: &Call| call.mentions("\"pauses\"") && !call.name.contains("Get");
    world.gate.set(move |call| if is_the_pause(call) { Fault::CrashAfter } else { Fault::None }.into());
    assert_eq!(pause().await, 0);
    world.gate.heal();
    assert_eq!(pauses().await, 1);
    assert_eq!(column(&world.all("/v1/audit", json!({})).await, "/status"), ["null"]);
}

#[tokio::test(start_paused = true)]
async fn a_clients_routine_calls_are_recorded_only_when_forbidden() {
    let world = World::new().await;
    world.deposit("100", "USD").await;
    let client = world.key_from(ADMIN, "default", "client").await;
    let made = world.call(&client, "POST /v1/payouts", terms("stripe", "a", "1"), Some("a")).await.ok();
    world.call(&client, "POST /v1/jobs", json!({"kind": "export"}), None).await.ok();
    world.call(&client, "POST /v1/payouts?client=acme", terms("stripe", "b", "1"), Some("b")).await;
    let cancel = format!("POST /v1/payouts/{}/cancel", made["id"].as_str().unwrap());
    world.call(&client, &cancel, json!({"reason": "r"}), None).await.ok();
    let by_staff = world.request(&terms("stripe", "c", "1")).await.ok();

    let mut records = world.all("/v1/audit", json!({})).await;
    assert!(column(&records, "/made").iter().any(|made| by_staff["id"] == *made));
    records.retain(|record| record["role"] == "client");
    records.sort_by_key(|record| record["status"].as_u64());
    assert_eq!(column(&records, "/action"), ["POST /v1/payouts/{id}/cancel", "POST /v1/payouts"]);
    assert_eq!(world.call(&client, "GET /v1/audit", Value::Null, None).await.status, 403);
}
