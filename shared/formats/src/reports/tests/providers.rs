use super::*;

pub const STRIPE: &str = "\
payout_id,effective_at_utc,currency,gross,fee,net,reporting_category,payout_status
po_1,2026-07-01 12:30:00,usd,-100.00,-1.00,-101.00,payout,paid
po_2,2026-07-01 13:00:00,jpy,500,,500,payout,in_transit
po_3,2026-07-02 09:00:00,usd,20.00,,20.00,payout,
po_4,2026-07-03 09:00:00,usd,30.00,,30.00,payout_reversal,failed
po_5,2026-07-03 09:00:00,usd,40.00,,40.00,payout_reversal,paid
";

pub const RAZORPAY: &str = r#"{"entity": "collection", "count": 4, "items": [
  {"currency": "INR", "credit": 0, "debit": 10118, "created_at": 1789992000, "source": {"entity": "payout",
   "id": "pout_1", "amount": 10000, "fees": 118, "tax": 18, "status": "processed", "reference_id": "R-1", "notes": []}},
  {"currency": "INR", "credit": 0, "debit": 500, "source": {"entity": "payout", "id": "pout_2", "amount": 500,
   "status": "processing", "reference_id": "ours", "notes": {"settlehook_reference": "R-2"}}},
  {"currency": "INR", "credit": 700, "debit": 0,
   "source": {"entity": "reversal", "id": "rvrsl_1", "payout_id": "pout_3", "amount": 700}},
  {"currency": "INR", "credit": 900, "debit": 0, "source": {"entity": "bank_transfer", "id": "bt_1", "amount": 900}}
]}"#;

#[test]
fn a_stripe_row_proves_only_what_its_status_says() {
    let expected = [
        "po_1 - 100.00 USD paid 2026-07-01 fee 1.00",
        "po_2 - 500 JPY started 2026-07-01",
        "po_3 - 20.00 USD started 2026-07-02",
        "po_4 - 30.00 USD returned 2026-07-03",
        "po_5 - 40.00 USD unclear 2026-07-03",
    ];
    assert_eq!(shown(STRIPE, ""), expected);
    let (lines, summary) = try_read(STRIPE, "").unwrap();
    assert_eq!((summary.format, lines[0].at), (Format::Stripe, "2026-07-01T12:30:00Z".parse().ok()));
    assert_unreadable(HEADER, "format = 'stripe'", "no gross column");
}

#[test]
fn razorpay_payouts_are_read_without_their_fees() {
    let expected = [
        "pout_1 R-1 100.00 INR paid 2026-09-21 fee 1.18",
        "pout_2 R-2 5.00 INR started -",
        "pout_3 - 7.00 INR returned -",
        "- - -9.00 INR not_a_payout -",
    ];
    assert_eq!(shown(RAZORPAY, ""), expected);
}

/// One transaction of RazorpayX's, as `shown` gives it.
fn razorpay_line(credit: i64, source: serde_json::Value) -> String {
    let item = serde_json::json!({"currency": "INR", "credit": credit, "debit": 0, "source": source});
    shown(serde_json::json!({"items": [item]}).to_string(), "").remove(0)
}

#[test]
fn a_reversal_returns_its_payouts_amount_although_it_credits_the_fee_too() {
    use serde_json::json;
    let payout = json!({"entity": "payout", "amount": 10000, "fees": 118, "reference_id": "R-1"});
    for (credit, field, value, expected) in [
        (10118, "payout", payout.clone(), "pout_1 R-1 100.00 INR returned - fee 1.18"),
        (10000, "payout", payout.clone(), "pout_1 R-1 100.00 INR returned -"),
        (9118, "payout", payout, "pout_1 R-1 90.00 INR returned - fee 1.18"),
        (10118, "fee", json!(118), "pout_1 - 100.00 INR returned - fee 1.18"),
        (10118, "fees", json!(-118), "pout_1 - 100.00 INR returned - fee 1.18"),
        (10118, "fee", json!(i64::MIN), "pout_1 - 101.18 INR returned -"),
    ] {
        let reversal = json!({"entity": "reversal", "payout_id": "pout_1", "amount": credit, field: value});
        assert_eq!(razorpay_line(credit, reversal), expected);
    }
}

#[test]
fn an_awkward_reference_in_razorpays_notes_gives_way_to_our_id() {
    for reference in ["𠀀".repeat(200), "inv-1 ".into(), "caf\u{fffd}".into()] {
        let notes = serde_json::json!({"settlehook_reference": reference, "settlehook_payout_id": "pyt_1"});
        let payout = serde_json::json!({"entity": "payout", "id": "pout_1", "amount": 500, "status": "processed", "notes": notes});
        assert_eq!(razorpay_line(0, payout), "pout_1 pyt_1 5.00 INR paid -");
    }
}

#[test]
fn json_that_is_no_whole_collection_is_refused() {
    assert_unreadable(r#"{"error": {"code": "BAD_REQUEST_ERROR"}}"#, "", "missing field `items`");
    assert_unreadable(RAZORPAY.trim_end_matches("]}"), "", "EOF");
    assert_unreadable(RAZORPAY.repeat(2), "", "trailing characters");
    assert_unreadable(RAZORPAY.replace("10000,", "100.5,"), "", "`100.5`, expected i64 at line 3");
    assert_unreadable(RAZORPAY.replace(r#""amount": 500,"#, ""), "", "item 2: source.amount is missing");
}
