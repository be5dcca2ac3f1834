use futures_util::future::join_all;
use serde_json::json;
use settlehook::sandbox::script::{CreateFault, Outcome};

use super::silent;
use crate::world::gate::{Fault, Plan};
use crate::world::{ADMIN, MINUTE, World, terms};

#[tokio::test(start_paused = true)]
async fn funds_stay_reserved_while_the_outcome_is_unknown_so_a_second_payout_is_refused() {
    let world = World::new().await;
    world.stripe().tell(silent(Outcome::Paid, &[CreateFault::LoseReply]));
    world.deposit("100", "USD").await;
    let first = world.request(&terms("stripe", "first", "100")).await.ok();
    world.drain().await;
    assert_eq!(world.request(&terms("stripe", "second", "100")).await.refusal(), (422, "INSUFFICIENT_FUNDS"));
    world.repeat(2, MINUTE * 2).await;
    assert_eq!(world.standing(first["id"].as_str().unwrap()).await, "succeeded settled 0.00/0.00");
    assert_eq!(
        world.request(&terms("stripe", "first", "100.00")).await.ok(),
        first,
        "a retry gets its first result, funds or no funds"
    );
}

#[tokio::test(start_paused = true)]
async fn one_request_sent_three_times_at_once_is_one_payout() {
    let (world, request) = (World::new().await, terms("stripe", "invoice-1", "10"));
    world.deposit("100", "USD").await;
    world.gate.spoil("table TransactWriteItems", 1, Fault::LoseReply);
    let answers: Vec<_> = join_all([(); 3].map(|()| world.request(&request)))
        .await
        .into_iter()
        .map(|answer| (answer.status, answer.json))
        .collect();
    assert_eq!(answers, vec![(202, answers[0].1.clone()); 3]);
    let changed = terms("stripe", "invoice-1", "11");
    assert_eq!(world.request(&changed).await.refusal(), (409, "IDEMPOTENCY_CONFLICT"));
    assert_eq!(
        world.call(ADMIN, "POST /v1/payouts", changed.clone(), Some("new key")).await.refusal(),
        (409, "DUPLICATE_REFERENCE")
    );
    assert_eq!(world.post("/v1/payouts", changed).await.refusal(), (400, "IDEMPOTENCY_KEY_REQUIRED"));
    world.drain().await;
    assert_eq!((world.balance().await.as_str(), world.stripe().payouts().len()), ("90.00/10.00", 1));
}

#[tokio::test(start_paused = true)]
async fn fifty_payouts_of_ten_against_three_hundred_are_exactly_thirty_despite_conflicts() {
    let (world, mut rng) = (World::new().await, fastrand::Rng::with_seed(3));
    world.deposit("300", "USD").await;
    world.gate.set(move |call| Plan {
        fault: [Fault::Conflict, Fault::Throttle, Fault::None, Fault::None, Fault::None]
            [if call.name.contains("Transact") { rng.usize(..5) } else { 4 }],
        before: std::time::Duration::from_millis(rng.u64(..20)),
        ..Plan::default()
    });
    let requests: Vec<_> = (0..50).map(|number| terms("stripe", &number.to_string(), "10")).collect();
    let answers = join_all(requests.iter().map(|request| world.request(request))).await;
    let count = |status| answers.iter().filter(|answer| answer.status == status).count();
    assert_eq!((count(202), count(422), world.balance().await.as_str()), (30, 20, "0.00/300.00"));
}

#[tokio::test(start_paused = true)]
async fn stripe_is_paid_in_its_own_units_and_what_it_cannot_pay_is_refused_before_reserving() {
    let world = World::new().await;
    for (amount, currency, status) in [("5000", "UGX", 202), ("80", "JPY", 202), ("10.45", "HUF", 422)] {
        world.deposit("9000", currency).await;
        let mut request = terms("stripe", currency, amount);
        request["currency"] = currency.into();
        assert_eq!(world.request(&request).await.status, status);
        world.drain().await;
    }
    assert_eq!(world.stripe().payouts().iter().map(|payout| payout.amount).collect::<Vec<_>>(), [500_000, 80]);
    assert_eq!(world.balance().await, "9000.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn a_connect_payout_is_made_searched_for_and_fetched_on_the_connected_account() {
    let world = World::new().await;
    world.stripe().tell(silent(Outcome::Stuck, &[CreateFault::StoredErrorAfterPaying]));
    world.deposit("100", "USD").await;
    let mut request = terms("stripe", "invoice-1", "40");
    request["beneficiary"] = json!({"account": "acct_seller"});
    let id = world.request(&request).await.ok()["id"].as_str().unwrap().to_owned();
    world.repeat(2, MINUTE).await;
    super::set_status(&world, "paid");
    world.after(MINUTE * 2).await;
    assert_eq!(world.stripe().payouts()[0].account.as_deref(), Some("acct_seller"));
    assert_eq!(
        (world.standing(&id).await.as_str(), &world.payout(&id).await["destination"]),
        ("succeeded settled 60.00/0.00", &json!("ba_default"))
    );
}

#[tokio::test(start_paused = true)]
async fn a_bad_request_names_its_cause_and_reserves_nothing() {
    let world = World::new().await;
    world.deposit("100", "USD").await;
    for (field, value, code) in [
        ("amount", json!("10.005"), "INVALID_AMOUNT"),
        ("amount", json!("-1"), "INVALID_AMOUNT"),
        ("amount", json!("1,50"), "INVALID_AMOUNT"),
        ("currency", json!("US"), "INVALID_CURRENCY"),
        ("currency", json!("EUR"), "INSUFFICIENT_FUNDS"),
        ("account", json!("nobody"), "INSUFFICIENT_FUNDS"),
        ("account", json!("a#b"), "INVALID_REQUEST"),
        ("beneficiary", json!({}), "INVALID_BENEFICIARY"),
        ("beneficiary", json!({"account": "acct_1\r\nX: y"}), "INVALID_BENEFICIARY"),
        ("beneficiary", json!({"destination": "ba_1", "acount": "acct_1"}), "INVALID_BENEFICIARY"),
        ("rail", json!("pigeon"), "INVALID_REQUEST"),
        ("source", json!("feed"), "INVALID_REQUEST"),
        ("source", json!("nowhere"), "UNKNOWN_SOURCE"),
        ("ammount", json!("1"), "INVALID_REQUEST"),
    ] {
        let mut request = terms("stripe", "invoice-1", "10");
        request[field] = value;
        assert_eq!(world.request(&request).await.refusal().1, code, "{request}");
    }
    assert_eq!(world.balance().await, "100.00/0.00");
}
