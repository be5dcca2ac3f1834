//! The search for any id, and the timelines that it gives.

use std::time::Duration;

use serde_json::{Value, json};

use crate::payouts::{pending, stripe_event};
use crate::process::Project;
use crate::world::{ADMIN, MINUTE, Receiver, SECRET, World, column, entry};

async fn find(world: &World, key: &str, query: &str) -> Vec<Value> {
    world.client(key).list("/v1/find", json!({"q": query}), 100).await.unwrap()
}

#[tokio::test(start_paused = true)]
async fn every_id_leads_to_its_thing_for_staff_and_its_owner_and_for_nobody_else() {
    let world = World::new().await;
    let endpoint = world.register(&Receiver::new(&world, "shop").url, &["*"]).await["id"].clone();
    let payout = json!(pending(&world).await);
    for (id, amount) in [("evt_1", "10"), ("evt_1", "10"), ("evt_2", "not an amount")] {
        world.deliver("feed", &entry(id, amount)).await;
        world.after(Duration::from_secs(1)).await;
    }
    let [first, again, malformed] = &world.log.of("decision")[..] else { panic!() };
    let (hash, letter) = (&first["source_hash"], &malformed["dead_letter"]);
    let drill = world.post(&format!("/v1/events/{}/duplicate", hash.as_str().unwrap()), json!({})).await.ok();
    let report = "provider_payout_id,reference,amount,currency,status,date\npo_foreign,,1,USD,paid,2026-09-01\n";
    let fields = [("kind", "reconcile"), ("params", r#"{"source": "stripe"}"#)];
    let job = world.submit(ADMIN, &fields, &[("report.csv", report.as_bytes())]).await.ok()["id"].clone();
    world.drain().await;
    let found_break = world.get("/v1/breaks").await["data"][0]["id"].clone();
    let delivery =
        world.get(&format!("/v1/endpoints/{}/deliveries", endpoint.as_str().unwrap())).await["data"][0]["id"].clone();
    let (owner, stranger) =
        (world.key_from(ADMIN, "default", "client").await, world.key_from(ADMIN, "other", "client").await);
    let staff = world.key_from(ADMIN, "other", "auditor").await;
    for (query, expected) in [
        (hash, hash),
        (&json!(" evt_1 "), hash),
        (&first["trace_id"], hash),
        (&again["trace_id"], hash),
        (&drill["trace_id"], hash),
        (&malformed["trace_id"], letter),
        (letter, letter),
        (&payout, &payout),
        (&json!("invoice-1"), &payout),
        (&json!(world.stripe().payouts()[0].id), &payout),
        (&job, &job),
        (&delivery, &delivery),
        (&endpoint, &endpoint),
        (&found_break, &found_break),
        (&json!("po_foreign"), &found_break),
    ] {
        let query = query.as_str().unwrap();
        for key in [&owner, &staff] {
            let found = find(&world, key, query).await;
            assert_eq!(column(&found, "/id"), [expected.as_str().unwrap()], "{query}");
            assert_ne!(found[0]["timeline"], json!([]), "{query}");
        }
        assert_eq!(find(&world, &stranger, query).await, [] as [Value; 0], "{query}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_payouts_timeline_holds_all_that_touched_it_whichever_id_finds_it() {
    let world = World::new().await;
    world.register(&Receiver::new(&world, "shop").url, &["payout.succeeded"]).await;
    pending(&world).await;
    world.after(MINUTE).await;
    let paid = stripe_event(&world, "evt_paid", "paid");
    for _ in 0..2 {
        world.after(Duration::from_secs(1)).await;
        world.deliver("stripe", &paid).await;
    }
    world.after(Duration::from_secs(1)).await;
    let report = "provider_payout_id,reference,amount,currency,status,date\n,invoice-1,40,USD,paid,2026-09-21\n";
    let fields = [("kind", "reconcile"), ("params", r#"{"source": "stripe"}"#)];
    world.submit(ADMIN, &fields, &[("report.csv", report.as_bytes())]).await.ok();
    world.drain().await;
    let timeline = find(&world, ADMIN, "invoice-1").await[0]["timeline"].clone();
    let kinds = "transition entry transition submit poll event webhook entry delivery event report";
    assert_eq!(column(&timeline, "/kind").join(" "), kinds, "{timeline:#}");
    assert_eq!(column(&timeline[7]["legs"], "/book"), ["reserved", "provider_clearing"]);
    assert_eq!(column(&find(&world, ADMIN, "evt_paid").await[0]["timeline"], "/kind").join(" "), kinds);
}

#[tokio::test(start_paused = true)]
async fn a_trace_finds_only_its_own_request_and_a_composed_id_finds_its_event() {
    let world = World::with("[sources.paystack]\nprovider = \"paystack\"\nsecrets = [\"ssm:secret\"]").await;
    world.post_signed("feed", SECRET, entry("evt_1", "10").to_string()).await.ok();
    world.deliver("paystack", &json!({"event": "transfer.success", "data": {"id": 7, "reference": "r"}})).await;
    let events = world.all("/v1/events", json!({})).await;
    assert_eq!(events[0]["received_at"], events[1]["received_at"]);
    assert!(column(&events, "/event_id").concat().contains(':'));
    for (event, field) in events.iter().flat_map(|event| [(event, "trace_id"), (event, "event_id")]) {
        let found = find(&world, ADMIN, event[field].as_str().unwrap()).await;
        assert_eq!(column(&found, "/id"), [event["source_hash"].as_str().unwrap()], "{field} of {event}");
    }
}

#[tokio::test(start_paused = true)]
async fn what_only_looks_like_an_id_finds_nothing() {
    let world = World::new().await;
    for query in [
        "f".repeat(32),
        "0".repeat(32),
        format!("-{}", "1".repeat(31)),
        "é".repeat(16),
        "0".repeat(64),
        "pyt_".into(),
        "a#b".into(),
    ] {
        assert_eq!(find(&world, ADMIN, &query).await, [] as [Value; 0], "{query}");
    }
    for query in [String::new(), "x".repeat(301)] {
        let answer = world.call(ADMIN, &format!("GET /v1/find?q={query}"), Value::Null, None).await;
        assert_eq!(answer.refusal(), (400, "INVALID_REQUEST"));
    }
}

#[test]
fn the_command_prints_the_timeline_and_exits_1_for_nothing() {
    let mut project = Project::new("[sources.feed]\nprovider = \"bank-feed\"\nsecrets = [\"ssm:feed\"]");
    project.start("");
    project.write("entry.json", entry("evt_1", "10").to_string());
    for _ in 0..2 {
        project.ok("send --source feed --body entry.json");
    }
    let shown = project.until("find evt_1", "DUPLICATE", 1);
    assert!(shown.contains("evt_1: entry.posted from feed") && shown.contains("NEW"), "{shown}");
    assert_eq!(project.run("find evt_2").0, 1);
}

#[tokio::test(start_paused = true)]
async fn a_delivery_is_dated_by_the_attempt_whose_outcome_its_line_gives() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    let endpoint = world.register(&receiver.url, &["*"]).await;
    receiver.answer_status(500);
    world.deliver("feed", &entry("evt_1", "10")).await;
    receiver.answer_status(200);
    world.after(MINUTE * 10).await;
    for query in ["evt_1", endpoint["id"].as_str().unwrap()] {
        let found = find(&world, ADMIN, query).await;
        let line = found[0]["timeline"].as_array().unwrap().last().unwrap();
        assert_eq!(json!([line["state"], line["at"]]), json!(["delivered", world.now()]));
    }
}
