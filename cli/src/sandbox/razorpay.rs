//! RazorpayX's wire protocol.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::rules::time::DAY;
use shared::rules::wire::{Request, Response, header};

use super::books::{BookedPayout, Books, Phase};
use super::dialect::{Dialect, Failure, ok, query, reply};
use super::script::Accounts;

pub struct Razorpay;

fn status(payout: &BookedPayout) -> &str {
    payout.status.as_deref().unwrap_or(match payout.phase {
        Phase::Open => "processing",
        Phase::Paid => "processed",
        Phase::Failed => "failed",
        Phase::Returned => "reversed",
    })
}

fn error(status: u16, reason: Option<&str>, description: &str) -> Response {
    let code = if status >= 500 { "SERVER_ERROR" } else { "BAD_REQUEST_ERROR" };
    let error = json!({"code": code, "description": description, "source": reason.map(|_| "NA"), "reason": reason});
    reply(status, json!({"error": error}))
}

/// A payout's debit and, if it has come back, the credit of its amount and its fee together. Newest first.
fn transactions(payout: &BookedPayout) -> Vec<Value> {
    let total = payout.amount.saturating_add(payout.fee);
    let transaction = |credit: i64, debit: i64, at: Timestamp, source: Value| {
        json!({
            "entity": "transaction", "amount": total, "currency": "INR", "credit": credit, "debit": debit,
            "created_at": at.as_second(), "source": source,
        })
    };
    let debit = transaction(0, total, payout.created, Razorpay.render(payout, false));
    match payout.phase {
        Phase::Failed => Vec::new(),
        Phase::Open | Phase::Paid => vec![debit],
        Phase::Returned => {
            let id = payout.id.replace("pout_", "rvrsl_");
            let reversal =
                json!({"id": id, "entity": "reversal", "payout_id": payout.id, "amount": total, "fee": 0, "tax": 0});
            vec![transaction(total, 0, payout.returned_at.unwrap_or(payout.created), reversal), debit]
        }
    }
}

impl Dialect for Razorpay {
    fn api_key(&self) -> &'static str {
        "rzp_test_sandbox:sandbox"
    }

    fn authorization(&self) -> String {
        format!("Basic {}", BASE64_STANDARD.encode(self.api_key()))
    }

    fn id_prefix(&self) -> &'static str {
        "pout_"
    }

    fn key_life(&self) -> Duration {
        DAY * 7
    }

    fn key(&self, request: &Request) -> String {
        header(request.headers(), "x-payout-idempotency").unwrap_or_default().into()
    }

    fn read_create(&self, request: &Request) -> Option<BookedPayout> {
        let body: Value =
            serde_json::from_slice(request.body()).ok().filter(|_| (4..=36).contains(&self.key(request).len()))?;
        let text = |name: &str| body[name].as_str().map(String::from);
        let reference = text("reference_id");
        if body["currency"] != "INR" || text("purpose").is_none() || reference.as_ref().is_some_and(|id| id.len() > 40)
        {
            return None;
        }
        Some(BookedPayout {
            account: Some(text("account_number")?),
            amount: body["amount"].as_i64().filter(|paise| *paise >= 100)?,
            currency: "INR".into(),
            destination: text("fund_account_id")?,
            rail: text("mode")?,
            reference,
            metadata: serde_json::from_value(body["notes"].clone()).unwrap_or_default(),
            ..BookedPayout::default()
        })
    }

    fn refuse_payout(&self, payout: &BookedPayout, _: &Accounts) -> Option<Response> {
        let rupees = match payout.rail.as_str() {
            "IMPS" => 1..=500_000,
            "UPI" => 1..=100_000,
            "RTGS" => 200_000..=i64::MAX / 100,
            "NEFT" | "card" => return None,
            _ => return Some(self.failure(Failure::Invalid)),
        };
        let is_carried = (rupees.start() * 100..=rupees.end() * 100).contains(&payout.amount);
        (!is_carried).then(|| error(400, Some("NA"), &format!("The amount is outside the limits of {}.", payout.rail)))
    }

    /// The payout as it is now.
    fn replay(&self, first: &BookedPayout, books: &Books) -> Response {
        ok(self.render(books.get(&first.id).unwrap_or(first), false))
    }

    fn read(&self, request: &Request, books: &Books, _: &Accounts) -> Response {
        if let Some(id) = request.uri().path().strip_prefix("/v1/payouts/") {
            return books
                .get(id)
                .map_or_else(|| self.failure(Failure::NotFound), |payout| ok(self.render(payout, false)));
        }
        let (query, is_statement) = (query(request), request.uri().path() == "/v1/transactions");
        let number = |name: &str| query.get(name).and_then(|text| text.parse::<usize>().ok());
        let wanted = |payout: &&BookedPayout| {
            payout.account.as_ref() == query.get("account_number")
                && query.get("reference_id").is_none_or(|id| payout.reference.as_ref() == Some(id))
        };
        let entries =
            |payout: &BookedPayout| if is_statement { transactions(payout) } else { vec![self.render(payout, false)] };
        let created_at = |item: &Value| item["created_at"].as_u64().unwrap_or_default() as usize;
        let period = number("from").unwrap_or(0)..=number("to").unwrap_or(usize::MAX);
        let mut items: Vec<_> = books.payouts.iter().rev().filter(wanted).flat_map(entries).collect();
        items.retain(|item| period.contains(&created_at(item)));
        items.sort_by_key(|item| std::cmp::Reverse(created_at(item)));
        let items: Vec<_> =
            items.into_iter().skip(number("skip").unwrap_or(0)).take(number("count").unwrap_or(10).min(100)).collect();
        ok(json!({"entity": "collection", "count": items.len(), "items": items}))
    }

    fn render(&self, payout: &BookedPayout, _: bool) -> Value {
        json!({
            "id": payout.id,
            "entity": "payout",
            "fund_account_id": payout.destination,
            "amount": payout.amount,
            "currency": payout.currency,
            "notes": if payout.metadata.is_empty() { json!([]) } else { json!(payout.metadata) },
            "fees": payout.fee,
            "tax": payout.fee * 18 / 118,
            "status": status(payout),
            "status_details": {"reason": matches!(payout.phase, Phase::Failed | Phase::Returned).then_some("beneficiary_account_closed")},
            "mode": payout.rail,
            "reference_id": payout.reference,
            "created_at": payout.created.as_second(),
        })
    }

    fn event(&self, _: &str, now: Timestamp, payout: &BookedPayout) -> Value {
        json!({
            "entity": "event",
            "account_id": "acc_sandbox",
            "event": format!("payout.{}", status(payout).replace("processing", "initiated")),
            "contains": ["payout"],
            "payload": {"payout": {"entity": self.render(payout, false)}},
            "created_at": now.as_second(),
        })
    }

    fn failure(&self, failure: Failure) -> Response {
        let invalid = Some("input_validation_failed");
        match failure {
            Failure::Invalid => error(400, invalid, "A required field is missing or wrong."),
            Failure::LowBalance | Failure::Status(400) => {
                error(400, None, "Your account does not have enough balance to carry out the payout operation.")
            }
            Failure::BlockedAddress => error(400, Some("NA"), "Transactions from this IP are not allowed."),
            Failure::KeyReused => error(400, None, "Different request body sent for the same Idempotency Header"),
            Failure::NotFound => error(400, invalid, "The id provided does not exist"),
            Failure::Status(status) => error(status, Some("NA"), "The sandbox refused this request."),
        }
    }
}
