//! The statement that is fetched from a provider: which accounts it covers, and whose payouts it shows.

use std::time::Duration;

use serde_json::{Value, json};
use settlehook::sandbox::script::{AccountStanding, AutomaticPayout, Instructions, Outcome, ReadFault};
use settlehook::sandbox::{BookedPayout, Phase};

use super::{assert_key_is_nowhere, pay_seller, set_standing};
use crate::payouts::silent;
use crate::world::gate::Plan;
use crate::world::{ADMIN, DAY, HOUR, MINUTE, SETTINGS, World, column, terms};

async fn ask_for_today(world: &World, source: &str) -> Value {
    let params = json!({"source": source, "day": world.now().to_string()[..10]});
    world.post("/v1/jobs", json!({"kind": "reconcile", "params": params})).await.ok()
}

async fn reconcile_today(world: &World, source: &str) -> Value {
    let submitted = ask_for_today(world, source).await;
    world.repeat(3, MINUTE).await;
    world.job(&submitted).await
}

/// Matched, mismatched, unknown and missing.
fn counts(job: &Value) -> [u64; 4] {
    ["matched", "mismatched", "unknown_to_us", "missing_from_report"]
        .map(|name| job["result"]["counts"][name].as_u64().unwrap_or_else(|| panic!("{job}")))
}

async fn statement(world: &World, job: &Value) -> String {
    let path = format!("/v1/reports/{}/file", job["result"]["reports"][0]["id"].as_str().unwrap());
    let reply = world.client(ADMIN).exchange(http::Method::GET, &path, &Value::Null, None, None).await.unwrap();
    String::from_utf8(reply.body().to_vec()).unwrap()
}

fn sweep(world: &World, account: Option<&str>, cents: i32) {
    world.stripe().tell(Instructions {
        sweeps: vec![AutomaticPayout { account: account.map(Into::into), cents }],
        ..Instructions::default()
    });
}

#[tokio::test(start_paused = true)]
async fn an_automatic_payout_is_a_break_on_an_account_that_we_paid_or_tried_to_a_month_before() {
    let world = World::new().await;
    set_standing(&world, "acct_tried", AccountStanding::Monthly);
    pay_seller(&world, "acct_tried").await;
    pay_seller(&world, "acct_paid").await;
    world.repeat(2, MINUTE).await;
    world.after(DAY * 31).await;
    sweep(&world, Some("acct_tried"), 4000);
    sweep(&world, Some("acct_paid"), 1200);
    sweep(&world, Some("acct_paid"), -500);
    sweep(&world, Some("acct_stranger"), 700);
    sweep(&world, None, 99_000);
    assert_eq!(counts(&reconcile_today(&world, "stripe").await)[..2], [0, 0]);
    let mut amounts = column(&world.all("/v1/breaks", json!({})).await, "/line/amount");
    amounts.sort();
    assert_eq!(amounts, ["-5.00", "12.00", "40.00"]);
}

#[tokio::test(start_paused = true)]
async fn finding_and_asking_many_accounts_goes_on_from_step_to_step() {
    let world = World::new().await;
    for number in 0..105 {
        set_standing(&world, &format!("acct_{number}"), AccountStanding::Weekly);
        pay_seller(&world, &format!("acct_{number}")).await;
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    world.repeat(3, MINUTE).await;
    world.after(DAY * 5).await;
    for account in ["acct_0", "acct_99", "acct_104"] {
        sweep(&world, Some(account), 4000);
    }
    // The first page of our payouts takes longer than a step: its query times out once, and each read is slow.
    let mut delays_ms = [5000, 3000, 3000].into_iter();
    world.gate.set(move |call| {
        let reads_payouts = call.mentions("payouts#default#failed") || call.mentions("payout#pyt");
        let delay_ms = if reads_payouts { delays_ms.next() } else { None };
        Plan { after: Duration::from_millis(delay_ms.unwrap_or(100)), ..Plan::default() }
    });
    world.gate.count("");
    let submitted = ask_for_today(&world, "stripe").await;
    world.repeat(5, MINUTE).await;
    assert_eq!(counts(&world.job(&submitted).await), [0, 0, 3, 0]);
    assert_eq!(world.gate.count("http stripe GET"), 106);
}

#[tokio::test(start_paused = true)]
async fn one_account_that_cannot_be_listed_does_not_fail_the_day_but_a_refused_key_makes_it_wait() {
    let world = World::new().await;
    set_standing(&world, "acct_2", AccountStanding::Unknown);
    for account in ["acct_1", "acct_2", "acct_3"] {
        pay_seller(&world, account).await;
    }
    world.repeat(2, HOUR).await;
    world.stripe().tell(Instructions { reads: Some(vec![ReadFault::Status(403)]), ..Instructions::default() });
    let submitted = ask_for_today(&world, "stripe").await;
    world.drain().await;
    assert_eq!(world.job(&submitted).await["status"], "processing");
    world.repeat(2, MINUTE * 10).await;
    assert_eq!(counts(&world.job(&submitted).await), [2, 0, 0, 0]);
    let [found] = &world.all("/v1/breaks", json!({})).await[..] else { panic!("expected one break") };
    assert_eq!(found["kind"], "unread_account");
    assert!(found["detail"].as_str().unwrap().contains("acct_2"), "{found}");
    assert_key_is_nowhere(&world).await;
}

#[tokio::test(start_paused = true)]
async fn a_checkpoint_of_format_1_loads_and_its_day_is_fetched_whole() {
    let world = World::new().await;
    pay_seller(&world, "acct_1").await;
    world.repeat(2, MINUTE).await;
    let submitted = ask_for_today(&world, "stripe").await;
    let mut item = world.items("job#").into_iter().find(|item| item["sk"]["S"] == "job").unwrap();
    let mut job: Value = serde_json::from_str(item["doc"]["S"].as_str().unwrap()).unwrap();
    job["checkpoint"] = json!({"fetching": {"accounts": "35d/a", "account": 1, "page": null, "parts": ["35d/b"]}});
    item["doc"]["S"] = job.to_string().into();
    world.put_item(&item);
    world.repeat(2, MINUTE).await;
    assert_eq!(counts(&world.job(&submitted).await), [1, 0, 0, 0]);
}

#[tokio::test(start_paused = true)]
async fn a_statement_leaves_out_another_clients_payouts_on_the_same_provider_account() {
    for (source, more) in [("stripe", ""), ("razorpay", ", account_number = \"7878\"")] {
        let world = World::new().await;
        world.deploy(&format!(
            "{SETTINGS}[sources.theirs]\nprovider = \"{source}\"\nclient = \"rival\"\nsecrets = [\"ssm:secret\"]\n\
             payouts = {{ api_key = \"ssm:{source}-key\", api_base = \"https://{source}.test\", nightly = false{more} }}"
        ));
        let (provider, rival) = (&world.sandboxes[source], world.key_from(ADMIN, "rival", "admin").await);
        provider.tell(silent(Outcome::Paid, &[]));
        world.open_payout(source).await;
        world.drain().await;
        let mut request = terms(source, "their-secret", "77");
        request["source"] = "theirs".into();
        let deposit = json!({"amount": "100", "currency": request["currency"]});
        world.call(&rival, "POST /v1/accounts/seller/deposits", deposit, Some("deposit")).await.ok();
        world.call(&rival, "POST /v1/payouts", request, Some("payout")).await.ok();
        world.repeat(2, MINUTE).await;
        let theirs = provider.payouts()[1].id.clone();
        provider.change(&theirs, |payout| payout.phase = Phase::Returned);
        let by_hand =
            provider.book(BookedPayout { metadata: [].into(), reference: None, ..provider.payouts().remove(0) });

        // The second time, their source has left the settings.
        for _ in 0..2 {
            let job = reconcile_today(&world, source).await;
            assert_eq!(counts(&job), [1, 0, 1, 0], "{source}");
            let statement = statement(&world, &job).await;
            assert!(statement.contains(&by_hand) && !statement.contains(&theirs), "{statement}");
            world.deploy(SETTINGS);
        }
    }
}

#[tokio::test(start_paused = true)]
async fn whatever_reference_a_payout_was_sent_with_its_day_matches_and_holds_no_formula() {
    let long = "𠀀".repeat(200);
    let references = [&long, "inv-1", "inv-1 ", "caf\u{fffd}", "=HYPERLINK(\"https://evil.test\")", "@SUM(1)", "Total"];
    for source in ["stripe", "razorpay"] {
        let world = World::new().await;
        let provider = &world.sandboxes[source];
        world.deposit("100", terms(source, "", "")["currency"].as_str().unwrap()).await;
        for (number, reference) in references.iter().enumerate() {
            let made = world.request(&terms(source, &number.to_string(), "1")).await.ok();
            // Stored directly, since the API may by now be stricter than the release that took it.
            let mut items = world.items(&format!("payout#{}", made["id"].as_str().unwrap()));
            items.retain(|item| item["sk"]["S"] == "payout");
            let mut payout: Value = serde_json::from_str(items[0]["doc"]["S"].as_str().unwrap()).unwrap();
            payout["reference"] = json!(reference);
            items[0]["doc"]["S"] = payout.to_string().into();
            world.put_item(&items[0]);
        }
        world.repeat(2, MINUTE).await;
        assert!(provider.payouts().iter().any(|payout| payout.metadata["settlehook_reference"] == long));
        let job = reconcile_today(&world, source).await;
        assert_eq!(counts(&job), [references.len() as u64, 0, 0, 0], "{source}");
        assert!(source == "razorpay" || !statement(&world, &job).await.contains(['=', '@']));
    }
}

#[tokio::test(start_paused = true)]
async fn a_reversal_that_credits_the_fee_too_matches_its_payout_as_returned() {
    let world = World::new().await;
    let provider = &world.sandboxes["razorpay"];
    provider.tell(Instructions { fee: Some(118), ..silent(Outcome::Paid, &[]) });
    let id = world.open_payout("razorpay").await;
    world.repeat(2, MINUTE).await;
    world.after(DAY * 2).await;
    provider.change(&provider.payouts()[0].id, |payout| payout.phase = Phase::Returned);
    let job = reconcile_today(&world, "razorpay").await;
    assert_eq!(counts(&job), [1, 0, 0, 0]);
    assert!(statement(&world, &job).await.contains(r#""credit":4118"#));
    assert_eq!(world.standing(&id).await, "reversed released 100.00/0.00");
    assert_eq!(world.ledger_problems().await, [""; 0]);
}
