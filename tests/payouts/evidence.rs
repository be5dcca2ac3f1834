use std::time::Duration;

use serde_json::json;
use settlehook::sandbox::script::{CreateFault, Instructions, Outcome, ReadFault};
use shared::engine::payouts::{check, keys};
use shared::platform::queue::Queue;

use super::{entry_kinds, pending, set_status, silent, stripe_event};
use crate::world::gate::Plan;
use crate::world::{DAY, HOUR, MINUTE, SECRET, World, column};

#[tokio::test(start_paused = true)]
async fn a_webhook_and_a_poll_that_confirm_at_once_post_one_entry_and_are_both_kept() {
    let world = World::new().await;
    let id = pending(&world).await;
    set_status(&world, "paid");
    tokio::time::sleep(MINUTE).await;
    world.sweep().await;
    let event = stripe_event(&world, "evt_1", "paid").to_string();
    world.post_signed("stripe", SECRET, event.clone()).await.ok();
    world.gate.set(|call| Plan {
        before: Duration::from_millis(if call.name.starts_with("table") { 10 } else { 0 }),
        ..Plan::default()
    });
    tokio::join!(world.invoke(Queue::Work), async {
        tokio::time::sleep(Duration::from_millis(25)).await;
        world.invoke(Queue::Events).await
    });
    let payout = world.payout(&id).await;
    let mut channels = column(&payout["observations"], "/channel");
    channels.sort();
    assert_eq!(
        (channels, entry_kinds(&world, &id).await),
        (["poll", "submit", "webhook"].map(String::from).into(), ["reserve", "settle"].map(String::from).into())
    );
    let webhook = payout["observations"].as_array().unwrap().iter().find(|seen| seen["channel"] == "webhook").unwrap();
    assert_eq!(world.get(&format!("/v1/payouts/{id}/payload?version={}", webhook["version"])).await.to_string(), event);
}

#[tokio::test(start_paused = true)]
async fn an_event_that_comes_again_after_its_claim_is_gone_posts_nothing() {
    let world = World::new().await;
    let id = pending(&world).await;
    world.deliver("stripe", &stripe_event(&world, "evt_1", "paid")).await;
    let [claim] = &world.items("event#")[..] else { panic!("expected one claim") };
    assert!(claim["expires_at"].is_null(), "evidence is kept for good");
    world.delete_item(claim);
    world.deliver("stripe", &stripe_event(&world, "evt_1", "paid")).await;
    assert_eq!(world.decisions(), ["NEW", "NEW"]);
    assert_eq!(entry_kinds(&world, &id).await, ["reserve", "settle"]);
}

#[tokio::test(start_paused = true)]
async fn a_webhook_that_beats_the_reply_finds_its_payout_and_the_old_reply_does_not_undo_it() {
    let world = World::new().await;
    let id = world.open_payout("stripe").await;
    world.gate.spoil("http stripe POST", 1, Plan { after: Duration::from_secs(5), ..Plan::default() });
    tokio::join!(world.invoke(Queue::Work), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        world.stripe().tick().await;
        world.invoke(Queue::Events).await;
    });
    let payout = world.payout(&id).await;
    assert_eq!(column(&payout["observations"], "/channel").last().unwrap(), "submit");
    assert_eq!(
        (world.standing(&id).await.as_str(), &payout["provider_status"]),
        ("succeeded settled 60.00/0.00", &json!("paid"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_failure_in_a_webhook_waits_for_the_status_call_and_an_older_success_cannot_settle_it() {
    let world = World::new().await;
    let id = pending(&world).await;
    set_status(&world, "failed");
    world.stripe().tell(Instructions { reads: Some(vec![ReadFault::Status(500); 3]), ..Instructions::default() });
    for (event, status) in [("evt_1", "failed"), ("evt_2", "paid"), ("evt_3", "failed")] {
        world.deliver("stripe", &stripe_event(&world, event, status)).await;
        assert_eq!(world.standing(&id).await, "pending reserved 60.00/40.00");
    }
    world.repeat(2, HOUR).await;
    world.deliver("stripe", &stripe_event(&world, "evt_4", "paid")).await;
    assert_eq!(world.standing(&id).await, "failed released 100.00/0.00");
    assert_eq!(entry_kinds(&world, &id).await, ["reserve", "release"]);
}

#[tokio::test(start_paused = true)]
async fn a_status_call_that_keeps_contradicting_a_webhook_ends_in_review_with_the_funds_unmoved() {
    for (claimed, status, expected) in
        [("paid", "pending", "review settled 60.00/0.00"), ("failed", "paid", "review reserved 60.00/40.00")]
    {
        let world = World::new().await;
        let id = pending(&world).await;
        set_status(&world, status);
        world.deliver("stripe", &stripe_event(&world, "evt_1", claimed)).await;
        world.after(if claimed == "paid" { DAY } else { MINUTE }).await;
        assert_ne!(world.payout(&id).await["state"], "review", "it asks again first");
        world.repeat(2, MINUTE * 5).await;
        assert_eq!(
            (world.standing(&id).await.as_str(), &world.payout(&id).await["review"]["reason"]),
            (expected, &json!("CONFLICTING_EVIDENCE"))
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_source_can_demand_a_status_call_before_settling() {
    let world = World::with("confirm_success = true").await;
    let id = pending(&world).await;
    world.deliver("stripe", &stripe_event(&world, "evt_1", "paid")).await;
    assert_eq!(world.standing(&id).await, "pending reserved 60.00/40.00");
    set_status(&world, "paid");
    world.after(MINUTE).await;
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn different_terms_go_to_review_and_a_payout_that_is_not_ours_touches_nothing() {
    let (review, untouched) = ("review reserved 60.00/40.00", "pending reserved 60.00/40.00");
    for (source, pointer, value, expected) in [
        ("stripe", "/data/object/amount", json!(4001), review),
        ("stripe", "/data/object/currency", json!("eur"), review),
        ("stripe", "/data/object/destination", json!("ba_other"), review),
        ("stripe", "/data/object/id", json!("po_other"), review),
        ("stripe", "/data/object/amount", json!("unreadable"), untouched),
        ("stripe", "/data/object/metadata/settlehook_payout_id", json!("pyt_another_stack"), untouched),
        ("stripe", "/livemode", json!(true), untouched),
        ("stripe", "/account", json!("acct_other"), untouched),
        ("other", "/id", json!("evt_1"), untouched),
    ] {
        let world = World::with("[sources.other]\nprovider = \"stripe\"\nsecrets = [\"ssm:secret\"]").await;
        let id = pending(&world).await;
        let mut event = stripe_event(&world, "evt_1", "paid");
        *event.pointer_mut(pointer).unwrap() = value;
        world.deliver(source, &event).await;
        assert_eq!(
            (world.standing(&id).await.as_str(), world.decisions()),
            (expected, vec!["NEW".to_owned()]),
            "{pointer}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_thin_event_triggers_a_fetch() {
    let world = World::new().await;
    let id = pending(&world).await;
    set_status(&world, "paid");
    let thin = json!({"id": "evt_1", "object": "v2.core.event", "type": "v1.payout.paid", "related_object": {"id": world.stripe().payouts()[0].id}});
    world.deliver("stripe", &thin).await;
    assert_eq!(column(&world.payout(&id).await["observations"], "/finding"), ["payout", "cue", "payout"]);
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn a_success_after_the_funds_were_released_opens_a_review_and_alarms() {
    let world = World::new().await;
    let id = pending(&world).await;
    set_status(&world, "failed");
    world.after(MINUTE).await;
    set_status(&world, "paid");
    world.deliver("stripe", &stripe_event(&world, "evt_1", "paid")).await;
    assert_eq!(world.standing(&id).await, "review released 100.00/0.00");
    assert_eq!(world.payout(&id).await["review"]["reason"], "PAID_AFTER_RELEASE");
    assert!(column(&world.log.of("metric"), "/ReviewsOpened").contains(&"1".into()));
}

#[tokio::test(start_paused = true)]
async fn attempt_a_stalls_resend_b_pays_and_as_rejection_fails_nothing() {
    let world = World::new().await;
    world.stripe().tell(silent(Outcome::Paid, &[CreateFault::StallThenReject(9000), CreateFault::LoseReply]));
    world.stripe().tell(Instructions { reads: Some(vec![ReadFault::NotFound; 3]), ..Instructions::default() });
    let id = world.open_payout("stripe").await;
    // B's worker has a clock so far ahead that A's lease looks over.
    let ahead = world.instance(world.stack().settings.clone(), jiff::SignedDuration::from_secs(31));
    tokio::join!(world.invoke(Queue::Work), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        check::run(&ahead, &keys::payout_key(&id.as_str().into())).await.unwrap();
    });
    assert_eq!(column(&world.payout(&id).await["observations"], "/finding"), ["unknown", "not_found", "rejected"]);
    assert_eq!(world.standing(&id).await, "submitted reserved 60.00/40.00");
    world.repeat(3, MINUTE * 5).await;
    assert_eq!(
        (world.standing(&id).await.as_str(), world.stripe().payouts().len()),
        ("succeeded settled 60.00/0.00", 1)
    );
}
