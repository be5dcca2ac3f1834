use serde_json::json;
use settlehook::sandbox::Phase;
use settlehook::sandbox::script::{Instructions, Outcome};
use shared::platform::queue::Queue;

use crate::payouts::stripe_event;
use crate::world::{DAY, MINUTE, SECRET, SETTINGS, World, column, entry};

fn shadowed() -> String {
    SETTINGS.replace("[sources.feed]", "[sources.feed]\nshadow = true")
}

#[tokio::test(start_paused = true)]
async fn shadow_events_are_recorded_without_effect_and_never_suppress_live_ones() {
    let world = World::seeded(&shadowed(), 1).await;
    for _ in 0..2 {
        world.deliver("feed", &entry("evt_1", "1")).await;
    }
    assert_eq!(
        column(&world.get("/v1/events?source=feed").await["data"], "/projected/publishes/0"),
        ["webhook.received"]
    );
    world.post_signed("feed", SECRET, entry("queued in shadow", "1").to_string()).await.ok();
    world.deploy(SETTINGS);
    world.deliver("feed", &entry("evt_1", "1")).await;
    assert_eq!(world.decisions().iter().filter(|decision| *decision == "NEW").count(), 3);
    assert_eq!(column(&world.messages(Queue::Output).await, "/data/event_id"), ["evt_1"]);
}

#[tokio::test(start_paused = true)]
async fn a_shadow_source_projects_its_effect_on_a_payout_and_compares_it_with_what_is() {
    let world = World::with("[sources.beside]\nprovider = \"stripe\"\nsecrets = [\"ssm:secret\"]\nshadow = true").await;
    world.stripe().tell(Instructions { outcome: Some(Outcome::Stuck), ..Instructions::default() });
    let id = world.open_payout("stripe").await;
    world.drain().await;
    world.deliver("beside", &stripe_event(&world, "evt_1", "paid")).await;
    assert_eq!(world.standing(&id).await, "pending reserved 60.00/40.00");
    let compared = &world.get("/v1/events/compare?source=beside").await["data"][0];
    assert_eq!(compared["projected"]["payout"]["entries"][0]["kind"], "settle");
    assert_eq!(compared["differences"], json!([format!("payout {id} would be succeeded and is pending")]));
    world.stripe().change(&world.stripe().payouts()[0].id, |payout| payout.phase = Phase::Paid);
    world.after(MINUTE).await;
    assert_eq!(world.get("/v1/events/compare?source=beside").await["data"][0]["differences"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn the_drill_is_a_duplicate_and_is_refused_once_it_would_not_be() {
    let world = World::new().await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    let path = format!("/v1/events/{}/duplicate", column(&world.messages(Queue::Output).await, "/id")[0]);
    world.post(&path, json!({})).await.ok();
    world.drain().await;
    assert_eq!(world.decisions(), ["NEW", "DUPLICATE"]);
    assert_eq!(
        world.get("/v1/sources/feed/deliveries").await["duplicates"],
        0,
        "a drill is no retry of the provider's"
    );
    tokio::time::sleep(DAY * 35).await;
    assert_eq!(world.post(&path, json!({})).await.refusal(), (409, "INVALID_STATE"));
}
