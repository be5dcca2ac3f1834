//! How long a body that is too large for its delivery's item stays in the bucket.

use serde_json::{Value, json};
use shared::rules::text::sha256;

use super::{deliveries, path};
use crate::world::gate::Fault;
use crate::world::{ADMIN, DAY, MINUTE, Receiver, World, column, entry};

async fn deliver_large(world: &World) {
    let mut event = entry("evt_1", "1");
    event["padding"] = "x".repeat(40 << 10).into();
    world.deliver("feed", &event).await;
}

/// The lifetime of each blob that holds a delivery's body.
fn lifetimes(world: &World) -> Vec<String> {
    let blobs = world.blobs.0.lock().unwrap();
    let bodies = blobs.iter().filter(|(_, bytes)| String::from_utf8_lossy(bytes).contains("webhook.received"));
    let mut lifetimes: Vec<String> = bodies.map(|(key, _)| key.split('/').next().unwrap().into()).collect();
    lifetimes.sort();
    lifetimes
}

/// Lets so long pass that only what never expires is left.
async fn outlast_retention(world: &World) {
    world.repeat(12, DAY * 40).await;
    world.table.table.0.sweep_ttl().unwrap();
    world.blobs.0.lock().unwrap().retain(|key, _| key.starts_with("kept/"));
}

async fn resend(world: &World, endpoint: &Value) {
    world.call(ADMIN, &format!("PUT {}", path(endpoint, "")), json!({"enabled": true}), None).await.ok();
    let id = column(&deliveries(world, endpoint).await, "/id").remove(0);
    world.post(&format!("/v1/deliveries/{id}/resend"), json!({})).await.ok();
    world.drain().await;
}

#[tokio::test(start_paused = true)]
async fn a_body_expires_once_it_is_delivered_and_not_before() {
    for status in [410, 500] {
        let world = World::new().await;
        let (well, ill) = (Receiver::new(&world, "well"), Receiver::new(&world, "ill"));
        ill.answer_status(status);
        world.register(&well.url, &["webhook.*"]).await;
        let endpoint = world.register(&ill.url, &["webhook.*"]).await;
        deliver_large(&world).await;
        assert_eq!(lifetimes(&world), ["35d", "kept"]);
        world.post("/v1/events/replay", json!({"source": "feed"})).await.ok();
        world.drain().await;
        assert_eq!(lifetimes(&world), ["35d", "kept"], "a repeated hand-off adds nothing");

        outlast_retention(&world).await;
        ill.answer_status(200);
        resend(&world, &endpoint).await;
        assert_eq!(ill.bodies().last(), well.bodies().last());
        assert_eq!(lifetimes(&world), ["35d"]);
    }
}

#[tokio::test(start_paused = true)]
async fn what_was_held_for_an_endpoint_goes_once_the_endpoint_is_deleted() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    receiver.answer_status(410);
    let endpoint = world.register(&receiver.url, &["webhook.*"]).await;
    deliver_large(&world).await;
    world.repeat(2, DAY * 31).await;
    assert_eq!((lifetimes(&world), receiver.bodies().len()), (vec!["kept".to_owned()], 1));

    world.call(ADMIN, &format!("DELETE {}", path(&endpoint, "")), Value::Null, None).await.ok();
    world.after(DAY * 31).await;
    assert_eq!((lifetimes(&world), world.items("delivery#")), (vec![], vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_delivered_body_that_is_resent_and_fails_is_kept_again() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    let endpoint = world.register(&receiver.url, &["webhook.*"]).await;
    deliver_large(&world).await;
    receiver.answer_status(410);
    resend(&world, &endpoint).await;
    outlast_retention(&world).await;
    receiver.answer_status(200);
    resend(&world, &endpoint).await;
    assert_eq!(receiver.bodies(), vec![receiver.bodies().remove(0); 3]);
    assert_eq!(lifetimes(&world), ["35d"]);
}

#[tokio::test(start_paused = true)]
async fn a_notifier_cut_off_at_any_call_delivers_and_leaves_nothing_for_good() {
    for cut in 1..=14 {
        let world = World::new().await;
        let receiver = Receiver::new(&world, "shop");
        let endpoint = world.register(&receiver.url, &["*"]).await;
        let mut calls = 0;
        world.gate.set(move |call| {
            calls += usize::from(calls > 0 || call.name == "queue send deliveries");
            if calls == cut { Fault::CrashAfter } else { Fault::None }.into()
        });
        deliver_large(&world).await;
        world.gate.heal();
        world.repeat(3, MINUTE * 6).await;
        assert_eq!(column(&deliveries(&world, &endpoint).await, "/state"), ["delivered"], "cut at call {cut}");
        assert_eq!(lifetimes(&world), ["35d"], "cut at call {cut}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_pending_deliverys_body_goes_with_its_endpoint_and_anothers_stays() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    receiver.answer_status(500);
    let deleted = world.register(&receiver.url, &["*"]).await;
    let other = world.register(&receiver.url, &["*"]).await;
    deliver_large(&world).await;
    world.call(ADMIN, &format!("DELETE {}", path(&deleted, "")), Value::Null, None).await.ok();
    receiver.answer_status(200);
    world.after(MINUTE).await;
    assert_eq!(column(&deliveries(&world, &other).await, "/state"), ["delivered"]);
    assert_eq!(lifetimes(&world), ["35d"]);
}

#[tokio::test(start_paused = true)]
async fn deliveries_of_format_1_that_share_a_blob_each_finish_and_can_be_erased() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "shop");
    receiver.answer_status(410);
    let endpoints =
        [world.register(&receiver.url, &["webhook.*"]).await, world.register(&receiver.url, &["webhook.*"]).await];
    deliver_large(&world).await;
    for mut item in world.items("delivery#") {
        let mut blobs = world.blobs.0.lock().unwrap();
        let body = blobs.remove(item["body_ref"]["S"].as_str().unwrap()).unwrap();
        let shared_key = format!("kept/{}", sha256(&body));
        blobs.insert(shared_key.clone(), body);
        item["v"]["N"] = "1".into();
        item["body_ref"]["S"] = shared_key.into();
        world.put_item(&item);
    }
    receiver.answer_status(200);
    for endpoint in &endpoints {
        resend(&world, endpoint).await;
    }
    assert_eq!(receiver.bodies(), vec![receiver.bodies().remove(0); 4]);
    let event = column(&receiver.bodies(), "/id").remove(0);
    world.post(&format!("/v1/events/{event}/erase"), json!({"reason": "r"})).await.ok();
    assert_eq!(lifetimes(&world), [""; 0]);
}
