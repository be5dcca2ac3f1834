//! Who must approve what, and that an approval is for what the person saw.

use serde_json::{Value, json};
use settlehook::sandbox::script::{CreateFault, Outcome};
use settlehook::sandbox::{BookedPayout, Phase};

use super::{pending, set_status, silent};
use crate::process::Project;
use crate::world::{ADMIN, Answer, DAY, MINUTE, World, column, terms};

async fn keys<const N: usize>(world: &World, roles: [&str; N]) -> [String; N] {
    let mut keys = Vec::new();
    for role in roles {
        keys.push(world.key_from(ADMIN, "default", role).await);
    }
    keys.try_into().unwrap()
}

async fn ask(world: &World, key: &str, reference: &str, amount: &str) -> String {
    let made = world.call(key, "POST /v1/payouts", terms("stripe", reference, amount), Some(reference)).await;
    made.ok()["id"].as_str().unwrap().into()
}

async fn act(world: &World, key: &str, id: &str, action: &str, body: Value) -> Answer {
    world.call(key, &format!("POST /v1/payouts/{id}/{action}"), body, None).await
}

fn ruling(outcome: &str, evidence: &str) -> Value {
    json!({"outcome": outcome, "reason": "checked", "evidence": evidence})
}

#[tokio::test(start_paused = true)]
async fn an_operators_payout_waits_for_a_second_person() {
    let world = World::new().await;
    let [maker, second, bookkeeper, client] = keys(&world, ["operator", "operator", "bookkeeper", "client"]).await;
    let deposit = json!({"amount": "999999", "currency": "USD"});
    world.call(&maker, "POST /v1/accounts/seller/deposits", deposit, Some("1")).await.ok();
    let id = ask(&world, &maker, "mine", "999999").await;
    world.repeat(2, DAY * 8).await;
    assert_eq!(world.standing(&id).await, "created reserved 0.00/999999.00");
    assert_eq!(column(&world.all("/v1/payouts", json!({"awaiting_approval": true})).await, "/id"), [id.as_str()]);

    for key in [&maker, &bookkeeper, &client, ADMIN] {
        assert_eq!(act(&world, key, &id, "approve", json!({"reason": "r"})).await.status, 403);
    }
    act(&world, &second, &id, "approve", json!({"reason": "r", "dry_run": true})).await.ok();
    world.after(MINUTE).await;
    assert!(world.stripe().creates().is_empty());

    act(&world, &second, &id, "approve", json!({"reason": "r"})).await.ok();
    world.repeat(2, MINUTE).await;
    assert_eq!(
        (world.standing(&id).await.as_str(), world.stripe().creates().len()),
        ("succeeded settled 0.00/0.00", 1)
    );
}

#[tokio::test(start_paused = true)]
async fn other_payouts_wait_only_above_the_sources_limit_and_none_without_second_approval() {
    let limit = "approve_above = { USD = \"50\" }\n";
    for (settings, waiting) in [
        (limit.into(), vec!["admin 50.01", "client 50.01", "operator 50", "operator 50.01"]),
        (format!("{limit}[payouts]\nsecond_approval = false"), vec![]),
    ] {
        let world = World::with(&settings).await;
        world.deposit("1000", "USD").await;
        for role in ["admin", "client", "operator"] {
            let [key] = keys(&world, [role]).await;
            for amount in ["50", "50.01"] {
                ask(&world, &key, &format!("{role} {amount}"), amount).await;
            }
        }
        world.repeat(2, MINUTE).await;
        let mut unsent = column(&world.all("/v1/payouts", json!({"state": "created"})).await, "/reference");
        unsent.sort();
        assert_eq!((unsent, world.stripe().payouts().len()), (column(&waiting, ""), 6 - waiting.len()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_review_is_no_way_round_the_second_person() {
    let world = World::new().await;
    let [maker, second] = keys(&world, ["operator", "operator"]).await;
    world.deposit("100", "USD").await;
    let id = ask(&world, &maker, "mine", "40").await;
    act(&world, &maker, &id, "review", json!({"reason": "stuck"})).await.ok();
    act(&world, &maker, &id, "resolve", ruling("send", "e")).await.ok();
    world.repeat(2, MINUTE).await;
    assert!(world.stripe().creates().is_empty());
    act(&world, &second, &id, "approve", json!({"reason": "the review is over"})).await.ok();
    act(&world, &maker, &id, "cancel", json!({"reason": "r"})).await.ok();
    assert_eq!(act(&world, &second, &id, "approve", json!({"reason": "r"})).await.status, 409);
    assert_eq!(world.standing(&id).await, "cancelled released 100.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn one_operator_cannot_write_off_a_payout_that_was_paid_after_its_release() {
    let world = World::new().await;
    let [first, second] = keys(&world, ["operator", "operator"]).await;
    let id = pending(&world).await;
    act(&world, &first, &id, "review", json!({"reason": "stuck"})).await.ok();
    act(&world, &first, &id, "resolve", ruling("failed", "e")).await.ok();
    act(&world, &second, &id, "approve", json!({"reason": "r"})).await.ok();
    set_status(&world, "paid");
    world.after(DAY).await;

    let dismissed = act(&world, &first, &id, "resolve", ruling("failed", "e")).await.ok();
    assert_eq!((&dismissed["status"], &dismissed["entries"]), (&json!("awaiting_approval"), &json!([])));
    assert_eq!(world.payout(&id).await["review"]["reason"], "PAID_AFTER_RELEASE");
}

#[tokio::test(start_paused = true)]
async fn an_approval_that_names_a_version_outlives_polling_and_not_a_new_proposal() {
    let world = World::new().await;
    let [first, second] = keys(&world, ["operator", "operator"]).await;
    let id = pending(&world).await;
    act(&world, &first, &id, "review", json!({"reason": "stuck"})).await.ok();
    let seen = act(&world, &first, &id, "resolve", ruling("failed", "ticket 1")).await.ok()["version"].take();
    let replaced = act(&world, &first, &id, "resolve", ruling("failed", "ticket 2")).await.ok()["version"].take();
    world.repeat(3, DAY).await;
    assert!(world.payout(&id).await["version"].as_u64() > replaced.as_u64());
    for (version, status) in [(seen, 409), (json!(1_000_000), 409), (replaced, 200)] {
        assert_eq!(
            act(&world, &second, &id, "approve", json!({"reason": "r", "version": version})).await.status,
            status
        );
    }
}

#[tokio::test(start_paused = true)]
async fn each_pause_stands_until_it_is_lifted_itself() {
    let world = World::new().await;
    let [first, second, third] = keys(&world, ["operator"; 3]).await;
    let call = async |key: &str, what: &str, body: Value| {
        world.call(key, &format!("POST /v1/payouts/{what}"), body, None).await
    };
    let seen = call(&first, "pause", json!({"reason": "deploy"})).await.ok()["data"][0]["version"].take();
    let both = call(&second, "pause", json!({"reason": "fraud"})).await.ok();
    assert_eq!(column(&both["data"], "/reason"), ["deploy", "fraud"]);
    assert_eq!(call(&third, "resume", json!({"reason": "r"})).await.refusal(), (409, "INVALID_STATE"));

    let left = call(&first, "resume", json!({"reason": "r", "version": seen})).await.ok();
    assert_eq!(column(&left["data"], "/reason"), ["fraud"]);
    assert_eq!(call(&first, "resume", json!({"reason": "r", "version": seen})).await.status, 409);
    call(&first, "pause", json!({"reason": "another deploy"})).await.ok();
    assert_eq!(column(&call(&first, "resume", json!({"reason": "r"})).await.ok()["data"], "/reason"), ["fraud"]);
    world.open_payout("stripe").await;
    world.after(MINUTE).await;
    assert!(world.stripe().creates().is_empty());
}

#[tokio::test(start_paused = true)]
async fn an_operators_adoption_charges_no_account_until_a_second_person_approves_it() {
    let world = World::new().await;
    let [first, second] = keys(&world, ["operator"; 2]).await;
    world.deposit("100", "USD").await;
    let paid =
        BookedPayout { amount: 4000, currency: "usd".into(), destination: "ba_1".into(), ..BookedPayout::default() };
    let theirs = world.stripe().book(paid);
    world.stripe().change(&theirs, |payout| payout.phase = Phase::Paid);
    let adopt = async |reference: &str| {
        let mut adoption = terms("stripe", reference, "40");
        adoption["provider_payout_id"] = theirs.as_str().into();
        adoption["reason"] = "migration".into();
        let made = world.call(&first, "POST /v1/payouts/adopt", adoption, Some(reference)).await.ok();
        world.after(MINUTE).await;
        made["id"].as_str().unwrap().to_owned()
    };
    let why = || json!({"reason": "r"});

    let turned_down = adopt("wrong").await;
    assert_eq!(world.standing(&turned_down).await, "created reserved 60.00/40.00");
    act(&world, &second, &turned_down, "cancel", why()).await.ok();

    let id = adopt("right").await;
    assert_eq!(act(&world, &first, &id, "approve", why()).await.status, 403);
    act(&world, &second, &id, "approve", why()).await.ok();
    world.repeat(2, DAY).await;
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
    assert_eq!(world.payout(&turned_down).await["state"], "cancelled");
}

#[tokio::test(start_paused = true)]
async fn a_review_is_no_way_round_an_adoptions_approval() {
    let world = World::new().await;
    let [operator] = keys(&world, ["operator"]).await;
    world.deposit("100", "USD").await;
    let paid =
        BookedPayout { amount: 4000, currency: "usd".into(), destination: "ba_1".into(), ..BookedPayout::default() };
    let theirs = world.stripe().book(paid);
    world.stripe().change(&theirs, |payout| payout.phase = Phase::Paid);
    let mut adoption = terms("stripe", "legacy", "40");
    adoption["provider_payout_id"] = theirs.into();
    adoption["reason"] = "migration".into();
    let made = world.call(&operator, "POST /v1/payouts/adopt", adoption.clone(), Some("1")).await.ok();
    let id = made["id"].as_str().unwrap();
    act(&world, &operator, id, "review", json!({"reason": "r"})).await.ok();
    world.repeat(2, DAY).await;
    assert_eq!(world.standing(id).await, "review reserved 60.00/40.00");

    act(&world, &operator, id, "cancel", json!({"reason": "r"})).await.ok();
    adoption["reference"] = "again".into();
    world.call(ADMIN, "POST /v1/payouts/adopt", adoption, Some("2")).await.ok();
}

#[tokio::test(start_paused = true)]
async fn turning_an_adoption_down_leaves_the_providers_id_with_the_payout_that_it_belongs_to() {
    let world = World::new().await;
    let [operator] = keys(&world, ["operator"]).await;
    world.stripe().tell(silent(Outcome::Stuck, &[CreateFault::LoseReply]));
    let real = world.open_payout("stripe").await;
    world.drain().await;
    let theirs = world.stripe().payouts().remove(0).id;
    let mut adoption = terms("stripe", "legacy", "40");
    adoption["provider_payout_id"] = theirs.as_str().into();
    adoption["reason"] = "migration".into();
    let made = world.call(&operator, "POST /v1/payouts/adopt", adoption, Some("1")).await.ok();
    world.repeat(3, MINUTE).await;
    act(&world, &operator, made["id"].as_str().unwrap(), "cancel", json!({"reason": "r"})).await.ok();
    assert_eq!(column(&world.all("/v1/find", json!({"q": theirs})).await, "/id"), [real]);
}

#[tokio::test(start_paused = true)]
async fn an_adoption_with_a_mistyped_id_is_taken_to_review_and_released() {
    let world = World::with("[payouts]\nsecond_approval = false").await;
    world.deposit("100", "USD").await;
    let mut adoption = terms("stripe", "legacy", "40");
    adoption["provider_payout_id"] = "po_mistyped".into();
    adoption["reason"] = "migration".into();
    let id =
        world.call(ADMIN, "POST /v1/payouts/adopt", adoption, Some("1")).await.ok()["id"].as_str().unwrap().to_owned();
    world.after(MINUTE).await;
    assert_eq!(
        act(&world, ADMIN, &id, "review", json!({"reason": "a typo"})).await.ok()["review"]["reason"],
        "REQUESTED"
    );
    assert_eq!(act(&world, ADMIN, &id, "resolve", ruling("send", "e")).await.status, 409);
    act(&world, ADMIN, &id, "resolve", ruling("failed", "e")).await.ok();
    assert_eq!(world.standing(&id).await, "failed released 100.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn a_payout_can_be_cancelled_while_every_attempt_was_refused_and_gives_back_its_share_of_the_cap() {
    for (fault, status) in [(CreateFault::Status(429), 200), (CreateFault::LoseRequest, 409)] {
        let world = World::with("max_per_day = { USD = \"40\" }").await;
        world.stripe().tell(silent(Outcome::Stuck, &[fault]));
        let id = world.open_payout("stripe").await;
        world.drain().await;
        assert_eq!(act(&world, ADMIN, &id, "cancel", json!({"reason": "r"})).await.status, status);
        assert_eq!(world.request(&terms("stripe", "next", "40")).await.status, if status == 200 { 202 } else { 422 });
        assert_eq!(world.request(&terms("stripe", "more", "0.01")).await.refusal(), (422, "CAP_EXCEEDED"));
    }
}

#[test]
fn the_commands_show_what_stands_now_and_lift_no_one_elses_pause() {
    let mut project = Project::new(include_str!("../../settlehook.toml"));
    project.start("--sandbox");
    project.ok("ledger deposit seller 100 USD");
    project.ok("sandbox --source stripe --creates reject");
    let create = "payouts create --reference a --account seller --source stripe --amount 40 --currency USD --to destination=ba_1";
    project.ok(create);
    project.until("payouts list", "failed", 1);
    let repeated = project.ok(create);
    assert!(repeated.contains("released") && repeated.contains("made before"), "{repeated}");

    let colleague = project.json("keys create --name colleague --role operator")["key"].take();
    let mut pausing = project.command("payouts pause --reason fraud");
    assert_eq!(crate::process::finished(pausing.env("SETTLEHOOK_API_KEY", colleague.as_str().unwrap())).0, 0);
    let own = project.json("payouts pause --reason deploy")["data"][1]["version"].take();
    let (code, output) = project.run("payouts resume --reason done");
    assert!(code == 2 && output.contains("--version"), "{output}");
    assert_eq!(
        column(&project.json(&format!("payouts resume --reason done --version {own}"))["data"], "/reason"),
        ["fraud"]
    );
}
