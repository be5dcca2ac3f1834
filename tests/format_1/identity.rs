//! An old claim catches its own retry, and swallows no other event.

use serde_json::{Value, json};
use shared::platform::queue::Queue;

use super::stored::Stored;
use crate::world::{SECRET, World};

async fn decide(world: &World, source: &str, body: &str) -> String {
    world.post_signed(source, SECRET, body.to_owned()).await.ok();
    while world.invoke(Queue::Events).await {}
    world.decisions().pop().unwrap()
}

#[tokio::test(start_paused = true)]
async fn an_id_that_went_through_a_float_does_not_stand_for_its_neighbours() {
    let Stored { world, .. } = &Stored::open().await;
    while world.invoke(Queue::Events).await {}
    for (id, amount, expected) in [
        ("20270102133700000001", "12.5", "DUPLICATE"),
        ("20270102133700000001", "13", "CONFLICT"),
        ("20270102133700000002", "12.5", "NEW"),
        ("20270102133700000002", "12.5", "DUPLICATE"),
        ("20270102133700000000", "12.5", "NEW"),
    ] {
        let body = format!(r#"{{"id": {id}, "type": "paid", "amount": {amount}, "attempt": 2}}"#);
        assert_eq!(decide(world, "with-id", &body).await, expected, "{body}");
    }
}

#[tokio::test(start_paused = true)]
async fn other_content_under_an_old_composed_identity_is_another_event() {
    let Stored { world, .. } = &Stored::open().await;
    while world.invoke(Queue::Events).await {}
    let beside_erased = r#"{"event": "created", "data": {"id": "erase-me", "object": "counterparty", "name": "B",
        "updated_at": "2027-01-02T09:00:00Z"}}"#;
    for (source, body) in
        [("razorpay", include_str!("../fixtures/razorpay-updated-2.json")), ("modern-treasury", beside_erased)]
    {
        assert_eq!([decide(world, source, body).await, decide(world, source, body).await], ["NEW", "DUPLICATE"]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_claim_on_content_still_holds_once_the_settings_name_an_id() {
    let Stored { world, .. } = &Stored::open().await;
    while world.invoke(Queue::Events).await {}
    world.deploy(&include_str!("settings.toml").replace("id = \"none\"", "id = \"/payer\""));
    let retry = r#"{"type": "paid", "amount": 12.50, "payer": 98765432109876543210, "attempt": 1}"#;
    assert_eq!(decide(world, "without-id", retry).await, "DUPLICATE");
}

#[tokio::test(start_paused = true)]
async fn a_large_body_that_old_messages_shared_goes_with_the_last_event_that_has_it() {
    let Stored { world, .. } = &Stored::open().await;
    while world.invoke(Queue::Events).await {}
    let is_large = |bytes: &[u8]| bytes.starts_with(br#"{"event_id": "large","#);
    let copies = || {
        let blobs = world.blobs.0.lock().unwrap();
        blobs.iter().filter(|(_, bytes)| is_large(bytes)).map(|(key, _)| key.clone()).collect::<Vec<_>>()
    };
    let shared = copies().into_iter().find(|key| key.starts_with("35d/")).unwrap();
    let body = world.blobs.0.lock().unwrap()[&shared].clone();
    assert_eq!(decide(world, "ordered", str::from_utf8(&body).unwrap()).await, "NEW");
    let twins: Vec<Value> = world.all("/v1/find", json!({"q": "large"})).await;
    assert_eq!(twins.len(), 2);
    for twin in twins {
        assert!(copies().contains(&shared));
        world
            .post(
                &format!("/v1/events/{}/erase", twin["id"].as_str().unwrap()),
                json!({"reason": "r", "abandon_deliveries": true}),
            )
            .await
            .ok();
    }
    assert_eq!(copies(), [""; 0]);
}
