//! One payment shown twice, two payments, and money that must come back.

use super::*;

const TOMORROW: &str = "2026-09-22";

fn paid(name: &str, date: &str) -> String {
    format!(",{name},10,USD,paid,{date}")
}

/// Each file also has a stranger's line, so that no two are the same file.
fn files(rows: &[Vec<String>]) -> Vec<String> {
    let marked = |(n, rows): (usize, &Vec<String>)| csv(&[&rows[..], &[format!(",other-{n},1,USD,paid,")]].concat());
    rows.iter().enumerate().map(marked).collect()
}

#[tokio::test(start_paused = true)]
async fn a_second_payment_is_found_however_the_lines_are_spread_and_one_shown_twice_is_not() {
    // `ID` stands for our id, and `PO` for the provider's.
    let cases: [(&[&[&str]], u64); 10] = [
        (&[&[",a,21"], &[",a,22"]], 1),
        (&[&[",a,22"], &[",a,21"]], 1),
        (&[&[",a,21", ",ID,21"]], 1),
        (&[&[",a,21"], &[",ID,22"]], 1),
        (&[&["PO,a,21", ",a,21"]], 1),
        (&[&[",a,21"], &[",a,21"]], 0),
        (&[&[",a,21"], &[",a,"]], 0),
        (&[&[",a,21"], &[",ID,21"]], 0),
        (&[&["PO,a,21"], &["PO,a,22"]], 0),
        (&[&["PO,a,21"], &[",a,22"]], 0),
    ];
    for (case, second_payments) in cases {
        for (is_one_job, dry_run) in [(true, true), (true, false), (false, false)] {
            let world = World::new().await;
            let ids = pay(&world, &["a"]).await;
            let line = |short: &&str| {
                let (names, day) = short.rsplit_once(',').unwrap();
                let date = if day.is_empty() { String::new() } else { format!("2026-09-{day}") };
                let names = names.replace("ID", &ids[0]).replace("PO", &world.stripe().payouts()[0].id);
                format!("{names},10,USD,paid,{date}")
            };
            let files = files(&case.iter().map(|rows| rows.iter().map(line).collect()).collect::<Vec<_>>());
            let files: Vec<_> = files.iter().map(String::as_str).collect();
            let mut mismatched = 0;
            for job in files.chunks(if is_one_job { files.len() } else { 1 }) {
                mismatched += counts(&reconcile(&world, json!({"dry_run": dry_run}), job).await)[1];
            }
            assert_eq!(mismatched, second_payments, "{case:?}");
            let state = if dry_run { "pending" } else { ["succeeded", "review"][second_payments as usize] };
            assert_eq!(states(&world, &ids).await, [state], "{case:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_second_payment_stays_open_past_later_reports_and_a_third_opens_it_again() {
    let world = World::new().await;
    pay(&world, &["a"]).await;
    for date in [TOMORROW, TODAY, TOMORROW] {
        reconcile_as(&world, ADMIN, json!({}), &[&csv(&[paid("a", date)])]).await;
    }
    reconcile(&world, json!({}), &[&csv(&[format!("{},a,10,USD,paid,{TOMORROW}", world.stripe().payouts()[0].id)])])
        .await;
    let [seen] = &world.all("/v1/breaks", json!({})).await[..] else { panic!("expected one break") };
    let close = format!("/v1/breaks/{}/close", seen["id"].as_str().unwrap());

    world.after(HOUR).await;
    assert_eq!(world.all("/v1/breaks", json!({})).await[0]["version"], seen["version"], "age is no change");
    reconcile_as(&world, ADMIN, json!({}), &[&csv(&[paid("a", "2026-09-23")])]).await;
    assert_eq!(
        world.post(&close, json!({"reason": "r", "version": seen["version"]})).await.refusal(),
        (409, "INVALID_STATE")
    );
    let now = world.all("/v1/breaks", json!({})).await.remove(0);
    assert_eq!(now["differences"][0]["theirs"], "3 payments");
    world.post(&close, json!({"reason": "r", "version": now["version"]})).await.ok();

    reconcile_as(&world, ADMIN, json!({}), &[&csv(&[paid("a", TODAY)])]).await;
    assert_eq!(breaks(&world, "open").await, [""; 0]);
    reconcile_as(&world, ADMIN, json!({}), &[&csv(&[paid("a", "2026-09-24")])]).await;
    assert_eq!(breaks(&world, "open").await, ["mismatched"]);
}

#[tokio::test(start_paused = true)]
async fn a_strangers_payment_on_another_day_opens_its_break_again() {
    let world = World::new().await;
    reconcile(&world, json!({}), &[&csv(&[paid("rent", TODAY)])]).await;
    let id = world.all("/v1/breaks", json!({})).await[0]["id"].as_str().unwrap().to_owned();
    world.post(&format!("/v1/breaks/{id}/close"), json!({"reason": "the office"})).await.ok();
    reconcile(&world, json!({}), &[&csv(&[paid("rent", TOMORROW)])]).await;
    assert_eq!(breaks(&world, "open").await, ["unknown_to_us"]);
}

async fn failed(world: &World) -> String {
    let id = pay(world, &["a"]).await.remove(0);
    set_status(world, "failed");
    world.after(MINUTE).await;
    id
}

#[tokio::test(start_paused = true)]
async fn the_debit_of_a_failed_payout_is_a_break_until_the_money_comes_back() {
    let world = World::new().await;
    let id = failed(&world).await;
    let job = reconcile(&world, json!({}), &[&csv(&[paid("a", TODAY)])]).await;
    assert_eq!((counts(&job)[0], &job["result"]["breaks"]), (0, &json!(1)));
    let returned = csv(&[format!(",a,10,USD,returned,{TOMORROW}")]);
    reconcile_as(&world, ADMIN, json!({}), &[&returned]).await;
    world.after(DAY).await;
    assert_eq!(breaks(&world, "open").await, ["awaiting_return"], "one person's word does not bring it back");
    reconcile(&world, json!({}), &[&returned]).await;
    world.repeat(2, DAY * 5).await;
    assert_eq!(
        (breaks(&world, "open").await.len(), world.standing(&id).await.as_str()),
        (0, "failed released 1000.00/0.00")
    );
}

async fn awaits_return(world: &World, id: &str) -> bool {
    world.after(DAY).await;
    let has_break = breaks(world, "open").await.contains(&"awaiting_return".into());
    has_break && world.payout(id).await["waiting_for"] == "the bank to return the money"
}

#[tokio::test(start_paused = true)]
async fn neither_a_failed_row_nor_the_providers_id_makes_a_debit_harmless() {
    for has_id in [false, true] {
        let world = World::new().await;
        let id = failed(&world).await;
        reconcile(&world, json!({}), &[&csv(&[row("a", "10", "failed")])]).await;
        let theirs = if has_id { world.stripe().payouts().remove(0).id } else { String::new() };
        reconcile(&world, json!({}), &[&csv(&[theirs + &paid("a", TODAY)])]).await;
        assert!(awaits_return(&world, &id).await, "{has_id}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_with_the_providers_ids_ends_only_a_wait_that_such_a_table_began() {
    for (debit_has_id, status, still_waits) in
        [(false, "reversed", true), (false, "failed", true), (true, "failed", false)]
    {
        let world = World::new().await;
        let id = failed(&world).await;
        let theirs = world.stripe().payouts().remove(0).id;
        let debit = format!("{}{}", if debit_has_id { &theirs } else { "" }, paid("a", TODAY));
        reconcile(&world, json!({}), &[&csv(&[debit])]).await;
        reconcile(&world, json!({}), &[&csv(&[theirs + &row("a", "10", status)])]).await;
        assert_eq!(awaits_return(&world, &id).await, still_waits, "{debit_has_id} {status}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_debit_with_a_wrong_fee_is_expected_back_too() {
    let world = World::new().await;
    let id = failed(&world).await;
    reconcile(&world, json!({}), &["reference,amount,currency,status,fee\na,10,USD,paid,0.505\n"]).await;
    world.repeat(9, DAY).await;
    assert_eq!(world.payout(&id).await["review"]["reason"], "NOT_RETURNED");
}

#[tokio::test(start_paused = true)]
async fn no_number_of_uploaded_lines_crowds_a_debit_out() {
    let world = World::new().await;
    let id = failed(&world).await;
    let returns: Vec<_> = (0..45).map(|n| format!(",a,10,USD,returned,{}-10-01", 2026 + n)).collect();
    reconcile_as(&world, ADMIN, json!({}), &[&csv(&returns)]).await;
    reconcile(&world, json!({}), &[&csv(&[paid("a", TODAY)])]).await;
    reconcile_as(&world, ADMIN, json!({}), &[&csv(&[row("a", "10", "returned")])]).await;
    assert!(awaits_return(&world, &id).await);
}

#[tokio::test(start_paused = true)]
async fn only_a_ruling_on_the_missing_return_writes_it_off() {
    let world = World::with("[payouts]\nsecond_approval = false").await;
    let id = failed(&world).await;
    let (resolve, ruling) =
        (format!("/v1/payouts/{id}/resolve"), json!({"outcome": "failed", "reason": "r", "evidence": "e"}));
    reconcile(&world, json!({}), &[&csv(&[paid("a", TODAY)])]).await;
    reconcile(&world, json!({}), &[&csv(&[row("a", "1", "failed")])]).await;
    world.post(&resolve, ruling.clone()).await.ok();
    assert!(awaits_return(&world, &id).await);

    world.repeat(9, DAY).await;
    assert_eq!(world.payout(&id).await["review"]["reason"], "NOT_RETURNED");
    world.post(&resolve, ruling).await.ok();
    world.repeat(2, DAY).await;
    assert_eq!((world.payout(&id).await["state"].take(), breaks(&world, "open").await), (json!("failed"), vec![]));
}

#[tokio::test(start_paused = true)]
async fn a_return_less_the_banks_charges_is_a_break() {
    return_less_charges("<AmtDtls><InstdAmt><Amt Ccy='USD'>10.00</Amt></InstdAmt></AmtDtls>").await;
    return_less_charges("<Amt Ccy='USD'>10.00</Amt>").await;
}

async fn return_less_charges(sent: &str) {
    let world = World::new().await;
    let id = failed(&world).await;
    let entry = |amount: &str, direction: &str, more: &str| {
        format!(
            "<Ntry><Amt Ccy='USD'>{amount}</Amt><CdtDbtInd>{direction}</CdtDbtInd><Sts><Cd>BOOK</Cd></Sts>\
             <BookgDt><Dt>{TODAY}</Dt></BookgDt><NtryDtls><TxDtls><Refs><EndToEndId>a</EndToEndId></Refs>{more}\
             </TxDtls></NtryDtls></Ntry>"
        )
    };
    let less_charges =
        format!("{sent}<Chrgs><Rcrd><Amt Ccy='USD'>4.00</Amt></Rcrd></Chrgs><RtrInf><Rsn><Cd>AC04</Cd></Rsn></RtrInf>");
    let statement = format!(
        "<Document xmlns='urn:iso:std:iso:20022:tech:xsd:camt.053.001.08'><BkToCstmrStmt><Stmt>{}{}</Stmt>\
         </BkToCstmrStmt></Document>",
        entry("10.00", "DBIT", ""),
        entry("6.00", "CRDT", &less_charges),
    );
    assert_eq!(counts(&reconcile(&world, json!({}), &[&statement]).await)[1], 1);
    assert!(world.payout(&id).await["review"]["detail"].as_str().unwrap().contains("6.00"));
}

#[tokio::test(start_paused = true)]
async fn a_debit_whose_return_is_far_down_the_same_file_is_no_break() {
    let world = World::new().await;
    failed(&world).await;
    let between = (0..150).map(|n| format!(",x{n},1,USD,paid,{TODAY}"));
    let rows: Vec<_> = [paid("a", TODAY)].into_iter().chain(between).chain([row("a", "10", "returned")]).collect();
    let job = reconcile(&world, json!({}), &[&csv(&rows)]).await;
    assert_eq!((counts(&job)[0], &job["result"]["counts"]["awaiting_return"]), (2, &json!(0)));
}

#[tokio::test(start_paused = true)]
async fn a_payout_that_fails_after_its_debit_goes_to_review_if_the_money_stays_away() {
    let world = World::new().await;
    let id = pay(&world, &["a"]).await.remove(0);
    reconcile(&world, json!({}), &[&csv(&[paid("a", TODAY)])]).await;
    set_status(&world, "failed");
    world.repeat(2, DAY).await;
    assert_eq!(world.payout(&id).await["waiting_for"], "the bank to return the money");
    world.repeat(8, DAY).await;
    assert_eq!(world.payout(&id).await["review"]["reason"], "NOT_RETURNED");
    reconcile(&world, json!({}), &[&csv(&[",a,10,USD,returned,2026-10-01".into()])]).await;
    assert_eq!(world.standing(&id).await, "reversed released 1000.00/0.00");
}

#[tokio::test(start_paused = true)]
async fn whatever_reference_is_accepted_reconciles() {
    let world = World::new().await;
    let (longest, cjk) = ("𠮷".repeat(200), "請".repeat(167));
    let accepted = [&longest, &cjk, "inv-1", "inv 1", "a,b", "say \"x\"", "=1+1", "Total", "pyt_1", "é", "e\u{301}"];
    let ids = pay(&world, &accepted).await;
    for refused in ["inv-1 ", "\u{a0}inv-1", "inv-1\u{200b}", "\"inv-1\"", "caf\u{fffd}", &ids[0]] {
        let answer = world.call(ADMIN, "POST /v1/payouts", terms("stripe", refused, "10"), Some("refused")).await;
        assert_eq!(answer.refusal(), (400, "INVALID_REQUEST"), "{refused:?}");
    }
    let rows = accepted.map(|reference| row(&format!("\"{}\"", reference.replace('"', "\"\"")), "10", "paid"));
    for job in [reconcile(&world, json!({}), &[&csv(&rows)]).await, reconcile(&world, json!({"day": TODAY}), &[]).await]
    {
        assert_eq!(counts(&job), [accepted.len() as u64, 0, 0, 0, 0]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_return_that_brings_the_fee_back_in_one_amount_matches() {
    let world = World::new().await;
    world.stripe().tell(Instructions { fee: Some(25), ..silent(Outcome::Paid, &[]) });
    world.open_payout("stripe").await;
    world.repeat(2, MINUTE).await;
    for (amount, expected) in [("40.25", [1, 0, 0, 0, 0]), ("40.26", [0, 1, 0, 0, 0])] {
        assert_eq!(
            counts(&reconcile(&world, json!({}), &[&csv(&[row("invoice-1", amount, "returned")])]).await),
            expected
        );
    }
}
