use std::time::Duration;

use serde_json::json;
use settlehook::sandbox::script::{CreateFault, Outcome};
use settlehook::sandbox::{BookedPayout, Phase};
use shared::platform::queue::Queue;

use super::{pending, set_status, silent};
use crate::world::gate::Plan;
use crate::world::{ADMIN, DAY, MINUTE, World, terms};

#[tokio::test(start_paused = true)]
async fn a_cancel_that_races_the_worker_has_one_outcome() {
    let mut outcomes = Vec::new();
    for delay_ms in [0, 15, 60] {
        let world = World::new().await;
        let id = world.open_payout("stripe").await;
        world.gate.set(|call| Plan {
            before: Duration::from_millis(if call.name.starts_with("table") { 10 } else { 0 }),
            ..Plan::default()
        });
        let cancel = async {
            tokio::time::sleep(Duration::from_millis(delay_ms)).await;
            world.post(&format!("/v1/payouts/{id}/cancel"), json!({"reason": "typo"})).await.status
        };
        let worker = async {
            tokio::time::sleep(Duration::from_millis(15)).await;
            world.invoke(Queue::Work).await
        };
        let (status, _) = tokio::join!(cancel, worker);
        world.repeat(2, MINUTE).await;
        outcomes.push((status, world.stripe().payouts().len(), world.standing(&id).await));
    }
    let (cancelled, sent) =
        ((200, 0, "cancelled released 100.00/0.00".into()), (409, 1, "succeeded settled 60.00/0.00".to_owned()));
    assert_eq!(outcomes, [cancelled, sent.clone(), sent]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_stops_sends_and_resends_while_polling_goes_on() {
    for scope in [json!({"reason": "incident"}), json!({"reason": "incident", "source": "stripe"})] {
        let world = World::new().await;
        let polled = pending(&world).await;
        world.stripe().tell(silent(Outcome::Stuck, &[CreateFault::LoseRequest]));
        world.request(&terms("stripe", "in doubt", "1")).await.ok();
        world.drain().await;
        world.post("/v1/payouts/pause", scope.clone()).await.ok();
        world.deposit("100", "INR").await;
        for source in ["stripe", "razorpay"] {
            world.request(&terms(source, source, "1")).await.ok();
        }
        set_status(&world, "paid");
        world.repeat(3, MINUTE * 5).await;
        assert_eq!((world.stripe().creates().len(), &world.payout(&polled).await["state"]), (2, &json!("succeeded")));
        assert_eq!(world.sandboxes["razorpay"].creates().len(), usize::from(scope["source"].is_string()));
        assert_eq!(world.post("/v1/payouts/resume", scope).await.ok()["data"], json!([]));
        world.repeat(2, MINUTE * 15).await;
        assert_eq!((world.stripe().payouts().len(), world.sandboxes["razorpay"].payouts().len()), (3, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_in_the_settings_cannot_be_lifted_through_the_api_and_is_not_silence() {
    let world = World::with("[payouts]\npaused = true").await;
    let id = world.open_payout("stripe").await;
    assert_eq!(world.post("/v1/payouts/resume", json!({"reason": "r"})).await.ok()["data"][0]["paused"], true);
    world.after(DAY * 8).await;
    assert_eq!(world.standing(&id).await, "created reserved 60.00/40.00");
}

#[tokio::test(start_paused = true)]
async fn caps_hold_per_payout_and_per_day_and_a_refused_payout_uses_none() {
    let world = World::with("max_per_payout = { USD = \"50\" }\nmax_per_day = { USD = \"80\" }").await;
    world.deposit("1000", "USD").await;
    for (reference, amount, status) in [
        ("a", "50.01", 422),
        ("b", "50", 202),
        ("b", "50", 202),
        ("c", "30.01", 422),
        ("d", "30", 202),
        ("e", "0.01", 422),
    ] {
        let answer = world.request(&terms("stripe", reference, amount)).await;
        assert_eq!(answer.refusal(), (status, if status == 422 { "CAP_EXCEEDED" } else { "" }), "{reference}");
    }
    tokio::time::sleep(DAY).await;
    world.request(&terms("stripe", "e", "50")).await.ok();
}

#[tokio::test(start_paused = true)]
async fn an_adopted_payout_is_debited_checked_and_followed_but_never_sent() {
    for (amount, expected) in [("40", "succeeded settled 60.00/0.00"), ("30", "review reserved 70.00/30.00")] {
        let world = World::new().await;
        world.deposit("100", "USD").await;
        world
            .stripe()
            .tell(settlehook::sandbox::script::Instructions { outcome: Some(Outcome::Stuck), ..Default::default() });
        let theirs = world.stripe().book(BookedPayout {
            amount: 4000,
            currency: "usd".into(),
            destination: "ba_1".into(),
            ..BookedPayout::default()
        });
        let mut request = terms("stripe", "legacy-1", amount);
        (request["provider_payout_id"], request["reason"]) = (json!(theirs), json!("migration"));
        let id = world.call(ADMIN, "POST /v1/payouts/adopt", request.clone(), Some("1")).await.ok()["id"]
            .as_str()
            .unwrap()
            .to_owned();
        request["reference"] = "legacy-2".into();
        assert_eq!(world.call(ADMIN, "POST /v1/payouts/adopt", request, Some("2")).await.status, 409);
        world.drain().await;
        world.stripe().change(&theirs, |payout| payout.phase = Phase::Paid);
        world.after(Duration::from_secs(1)).await;
        assert_eq!((world.standing(&id).await.as_str(), world.stripe().creates().len()), (expected, 0));
    }
}
