//! RazorpayX's wire protocol.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::platform::blobs::DAY;
use shared::platform::http::{Request, Response, header};

use super::books::{Booked, Books, Phase};
use super::dialect::{Dialect, Failure, ok, query, reply};

pub struct Razorpay;

fn status(payout: &Booked) -> &str {
    payout.status.as_deref().unwrap_or(match payout.phase {
        Phase::Open => "processing",
        Phase::Paid => "processed",
        Phase::Failed => "failed",
        Phase::Returned => "reversed",
    })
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

    fn read_create(&self, request: &Request) -> Option<Booked> {
        let body: Value =
            serde_json::from_slice(request.body()).ok().filter(|_| (4..=36).contains(&self.key(request).len()))?;
        let text = |name: &str| body[name].as_str().map(String::from);
        let reference = text("reference_id");
        if body["currency"] != "INR" || text("purpose").is_none() || reference.as_ref().is_some_and(|id| id.len() > 40)
        {
            return None;
        }
        Some(Booked {
            account: Some(text("account_number")?),
            amount: body["amount"].as_i64().filter(|paise| *paise >= 100)?,
            currency: "INR".into(),
            destination: text("fund_account_id")?,
            rail: text("mode")?,
            reference,
            metadata: serde_json::from_value(body["notes"].clone()).unwrap_or_default(),
            ..Booked::default()
        })
    }

    /// The payout as it is now.
    fn replay(&self, first: &Booked, books: &Books) -> Response {
        ok(self.render(books.get(&first.id).unwrap_or(first), false))
    }

    fn read(&self, request: &Request, books: &Books) -> Response {
        if let Some(id) = request.uri().path().strip_prefix("/v1/payouts/") {
            return books
                .get(id)
                .map_or_else(|| self.failure(Failure::NotFound), |payout| ok(self.render(payout, false)));
        }
        let (query, is_statement) = (query(request), request.uri().path() == "/v1/transactions");
        let number = |name: &str| query.get(name).and_then(|text| text.parse::<usize>().ok());
        let wanted = |payout: &&Booked| {
            payout.account.as_ref() == query.get("account_number")
                && query.get("reference_id").is_none_or(|id| payout.reference.as_ref() == Some(id))
                && (number("from").unwrap_or(0)..=number("to").unwrap_or(usize::MAX))
                    .contains(&(payout.created.as_second() as usize))
                && !(is_statement && payout.phase == Phase::Failed)
        };
        let page = books
            .payouts
            .iter()
            .rev()
            .filter(wanted)
            .skip(number("skip").unwrap_or(0))
            .take(number("count").unwrap_or(10).min(100));
        let items: Vec<_> = page.map(|payout| {
            let (source, debit) = (self.render(payout, false), payout.amount + payout.fee);
            let transaction = json!({"entity": "transaction", "currency": "INR", "credit": 0, "debit": debit, "created_at": source["created_at"], "source": source});
            if is_statement { transaction } else { source }
        }).collect();
        ok(json!({"entity": "collection", "count": items.len(), "items": items}))
    }

    fn render(&self, payout: &Booked, _: bool) -> Value {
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

    fn event(&self, _: &str, now: Timestamp, payout: &Booked) -> Value {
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
        let (status, reason, description) = match failure {
            Failure::Rejected | Failure::Status(400) => (400, "insufficient_funds", "The account balance is too low."),
            Failure::KeyReused => {
                (400, "input_validation_failed", "Different request body sent for the same Idempotency Header")
            }
            Failure::NotFound => (400, "input_validation_failed", "The id provided does not exist"),
            Failure::Status(status) => (status, "NA", "The sandbox refused this request."),
        };
        let code = if status >= 500 { "SERVER_ERROR" } else { "BAD_REQUEST_ERROR" };
        reply(status, json!({"error": {"code": code, "reason": reason, "description": description}}))
    }
}
