//! What providers really refuse, and how.

mod statements;

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use settlehook::sandbox::script::{Account, AccountStanding, CreateFault, Instructions, Outcome, ReadFault};
use shared::platform::host::Clock;
use shared::platform::queue::Queue;

use super::silent;
use crate::world::gate::Plan;
use crate::world::{DAY, HOUR, MINUTE, World, terms};

/// The end of the sandbox's Stripe key, as its errors quote it.
const QUOTED_KEY: &str = "***dbox";

fn set_standing(world: &World, id: &str, standing: AccountStanding) {
    world
        .stripe()
        .tell(Instructions { accounts: vec![Account { id: id.into(), standing }], ..Instructions::default() });
}

/// Deposits 100, and asks for a payout of 40 from a connected account. Nothing has been sent yet.
async fn pay_seller(world: &World, account: &str) -> String {
    let mut request = terms("stripe", account, "40");
    request["beneficiary"] = json!({"account": account});
    world.deposit("100", "USD").await;
    world.request(&request).await.ok()["id"].as_str().unwrap().into()
}

async fn field(world: &World, id: &str, name: &str) -> String {
    world.payout(id).await[name].as_str().unwrap_or_default().into()
}

async fn assert_key_is_nowhere(world: &World) {
    use base64::prelude::{BASE64_STANDARD, Engine};
    let items = world.items("");
    let bodies = items.iter().filter_map(|item| BASE64_STANDARD.decode(item["body"]["B"].as_str()?).ok());
    let blobs: Vec<_> = world.blobs.0.lock().unwrap().values().map(|blob| blob.to_vec()).collect();
    let mut places: Vec<_> = bodies.chain(blobs).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()).collect();
    places.extend([json!(items).to_string(), world.log.text(), json!(world.messages(Queue::Output).await).to_string()]);
    assert_eq!(places.iter().find(|place| place.contains(QUOTED_KEY)), None);
}

#[tokio::test(start_paused = true)]
async fn nothing_is_sent_from_an_account_that_is_on_a_schedule_unknown_or_disconnected() {
    for (standing, reason) in [
        (AccountStanding::Daily, "schedule is daily"),
        (AccountStanding::Weekly, "schedule is weekly"),
        (AccountStanding::Monthly, "schedule is monthly"),
        (AccountStanding::Unknown, "account_invalid"),
        (AccountStanding::Disconnected, "account_invalid"),
    ] {
        let world = World::new().await;
        set_standing(&world, "acct_1", standing);
        let id = pay_seller(&world, "acct_1").await;
        world.drain().await;
        assert_eq!(world.standing(&id).await, "failed released 100.00/0.00");
        assert!(field(&world, &id, "failure_reason").await.contains(reason), "{standing:?}");
        assert_eq!(field(&world, &id, "next_check_at").await, "");
        assert_eq!(world.stripe().creates(), []);
        assert_key_is_nowhere(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn the_platforms_own_account_is_paid_without_a_question() {
    let world = World::new().await;
    world.open_payout("stripe").await;
    world.drain().await;
    assert_eq!(world.gate.counts(["http stripe GET", "http stripe POST"]), [0, 1]);
}

#[tokio::test(start_paused = true)]
async fn an_account_that_is_disconnected_just_before_the_create_rejects_it() {
    let world = World::new().await;
    let id = pay_seller(&world, "acct_1").await;
    world.stripe().tell(silent(Outcome::Paid, &[CreateFault::Stall(2000)]));
    tokio::join!(world.drain(), async {
        tokio::time::sleep(Duration::from_secs(1)).await;
        set_standing(&world, "acct_1", AccountStanding::Disconnected);
    });
    assert_eq!(
        (world.standing(&id).await.as_str(), world.stripe().creates().len()),
        ("failed released 100.00/0.00", 1)
    );
    assert_key_is_nowhere(&world).await;
}

#[tokio::test(start_paused = true)]
async fn a_payout_waits_and_says_why_until_its_accounts_schedule_is_known() {
    for (fault, why) in [
        (ReadFault::Status(403), "lacks a permission"),
        (ReadFault::Status(500), "HTTP 500"),
        (ReadFault::Status(200), "no payout schedule"),
        (ReadFault::RetryAfter(100), "HTTP 429"),
        (ReadFault::LoseReply, "dropped"),
    ] {
        let world = World::new().await;
        world.stripe().tell(Instructions { reads: Some(vec![fault]), ..Instructions::default() });
        let id = pay_seller(&world, "acct_1").await;
        world.drain().await;
        assert_eq!(world.standing(&id).await, "created reserved 60.00/40.00");
        assert!(field(&world, &id, "waiting_for").await.contains(why), "{fault:?}");
        world.repeat(3, MINUTE * 2).await;
        assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
        assert_key_is_nowhere(&world).await;
    }
}

#[tokio::test(start_paused = true)]
async fn a_schedule_that_changes_between_attempts_stops_resends_and_releases_only_what_cannot_have_paid() {
    for standing in [AccountStanding::Daily, AccountStanding::Disconnected] {
        let found = if standing == AccountStanding::Daily { "succeeded settled" } else { "review reserved" };
        for (fault, expected) in [
            (CreateFault::Status(429), "failed released"),
            (CreateFault::LoseRequest, "review reserved"),
            (CreateFault::LoseReply, found),
        ] {
            let world = World::new().await;
            world.stripe().tell(silent(Outcome::Paid, &[fault]));
            let id = pay_seller(&world, "acct_1").await;
            world.drain().await;
            set_standing(&world, "acct_1", standing);
            world.repeat(3, HOUR).await;
            world.repeat(2, DAY * 4).await;
            assert!(world.standing(&id).await.starts_with(expected), "{standing:?} {fault:?}");
            assert_eq!(world.stripe().creates().len(), 1);
            assert_key_is_nowhere(&world).await;
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_or_a_pause_during_the_question_about_the_account_stops_the_send() {
    for (path, expected) in [("ID/cancel", "cancelled released"), ("pause", "created reserved")] {
        let world = World::new().await;
        world.stripe().tell(Instructions { reads: Some(vec![ReadFault::Stall(2000)]), ..Instructions::default() });
        let id = pay_seller(&world, "acct_1").await;
        tokio::join!(world.drain(), async {
            tokio::time::sleep(Duration::from_secs(1)).await;
            world.post(&format!("/v1/payouts/{}", path.replace("ID", &id)), json!({"reason": "wait"})).await.ok();
        });
        assert!(world.standing(&id).await.starts_with(expected), "{path}");
        assert_eq!(world.stripe().creates(), []);
    }
}

#[tokio::test(start_paused = true)]
async fn questions_about_accounts_count_against_the_rate_limit() {
    let world = World::with("max_calls_per_s = 2").await;
    world.stripe().tell(silent(Outcome::Stuck, &[]));
    for number in 0..12 {
        pay_seller(&world, &format!("acct_{number}")).await;
    }
    let (calls, clock) = (Arc::new(Mutex::new(BTreeMap::<_, usize>::new())), world.clock);
    let seen = calls.clone();
    world.gate.set(move |call| {
        *seen.lock().unwrap().entry(clock.now().as_second()).or_default() += usize::from(call.name.starts_with("http"));
        Plan::default()
    });
    world.repeat(6, Duration::from_secs(10)).await;
    assert_eq!(calls.lock().unwrap().values().max(), Some(&2));
    assert_eq!(world.stripe().payouts().len(), 12);
}

#[tokio::test(start_paused = true)]
async fn a_refusal_of_the_key_fails_no_payout_and_is_quoted_nowhere() {
    let world = World::new().await;
    let reads = Some(vec![ReadFault::Status(403); 2]);
    world
        .stripe()
        .tell(Instructions { reads, ..silent(Outcome::Paid, &[CreateFault::Status(403), CreateFault::Status(401)]) });
    let id = world.open_payout("stripe").await;
    world.repeat(6, HOUR).await;
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");

    set_standing(&world, "acct_1", AccountStanding::Unknown);
    let period = json!({"since": world.now(), "account": "acct_1"});
    let refusal = world.post("/v1/sources/stripe/backfill", period).await.json.to_string();
    assert!(refusal.contains("account_invalid") && !refusal.contains(QUOTED_KEY), "{refusal}");
    assert_key_is_nowhere(&world).await;
}

#[tokio::test(start_paused = true)]
async fn a_payout_that_razorpay_cannot_cover_fails_and_a_top_up_does_not_pay_it() {
    let world = World::new().await;
    let provider = &world.sandboxes["razorpay"];
    provider.tell(Instructions { balance: Some(3999), ..Instructions::default() });
    let id = world.open_payout("razorpay").await;
    world.drain().await;
    provider.tell(Instructions { balance: Some(4000), ..Instructions::default() });
    world.repeat(3, HOUR).await;
    assert_eq!(world.standing(&id).await, "failed released 100.00/0.00");
    assert!(field(&world, &id, "failure_reason").await.contains("enough balance"));
    assert_eq!((provider.creates().len(), provider.payouts().len()), (1, 0));

    world.request(&terms("razorpay", "again", "40")).await.ok();
    world.drain().await;
    assert_eq!(provider.payouts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn razorpays_400_for_an_unlisted_address_leaves_no_attempt_in_doubt() {
    for (next, expected) in [(CreateFault::None, "succeeded settled"), (CreateFault::Reject, "failed released")] {
        let world = World::new().await;
        world.sandboxes["razorpay"].tell(silent(Outcome::Paid, &[CreateFault::BlockedAddress, next]));
        let id = world.open_payout("razorpay").await;
        world.drain().await;
        assert_eq!(world.standing(&id).await, "submitted reserved 60.00/40.00");
        world.repeat(3, MINUTE * 5).await;
        assert!(world.standing(&id).await.starts_with(expected));
    }
}

#[tokio::test(start_paused = true)]
async fn an_amount_that_its_rail_does_not_carry_is_refused_before_anything_is_reserved() {
    let world = World::new().await;
    world.deposit("9000000", "INR").await;
    let request = async |rail: &Value, amount: &str| {
        let mut request = terms("razorpay", &format!("{rail} {amount}"), amount);
        request["rail"] = rail.clone();
        world.request(&request).await
    };
    let edges = [
        (Value::Null, "500000", "500000.01"),
        (json!("IMPS"), "500000", "500000.01"),
        (json!("UPI"), "100000", "100000.01"),
        (json!("RTGS"), "200000", "199999.99"),
        (json!("NEFT"), "5000000", "0.99"),
        (json!("card"), "1", "0.99"),
    ];
    for (rail, _, outside) in &edges {
        assert_eq!(request(rail, outside).await.refusal(), (422, "INVALID_AMOUNT"), "{rail}");
    }
    assert_eq!(world.balance().await, "9000000.00/0.00");
    for (rail, within, _) in &edges {
        request(rail, within).await.ok();
    }
    world.repeat(2, MINUTE).await;
    assert_eq!(world.sandboxes["razorpay"].payouts().len(), edges.len());
}
