//! What RazorpayX's errors say of a create. `reason` is often null or "NA", so only the description tells them apart.

use rules::payouts::observation::Finding;
use serde_json::Value;

/// An earlier request ran, or is running, under this key; or the fault is RazorpayX's, and may have come midway.
const IN_DOUBT: [&str; 4] = ["different request body", "idempoten", "in progress", "facing some trouble"];

/// Refusals of the caller, whatever the payout.
const PASSING: [&str; 8] = [
    "too many requests",
    "throttl",
    "rate limit",
    "from this ip",
    "access denied",
    "api key",
    "api secret",
    "authentication",
];

pub fn read_create_failure(status: u16, error: &Value, detail: String) -> Finding {
    let description = error["description"].as_str().unwrap_or_default().to_ascii_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| description.contains(phrase));
    let is_their_fault = error["reason"] == "server_error" || error["code"] == "SERVER_ERROR";
    match status {
        _ if says(&IN_DOUBT) || is_their_fault => Finding::Unknown { detail },
        401 | 403 | 429 => Finding::Refused { detail },
        400 if says(&PASSING) || error["reason"] == "authentication_failed" => Finding::Refused { detail },
        // Without an error object, the answer may be a proxy's.
        400 if error.is_object() => Finding::Rejected { detail },
        _ => Finding::Unknown { detail },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_400_is_a_rejection_unless_it_is_about_the_caller_or_another_attempt() {
        let finding = |error: &Value| json!(read_create_failure(400, error, String::new()))["finding"].take();
        for (description, expected) in [
            ("Your account does not have enough balance to carry out the payout operation.", "rejected"),
            ("The id provided does not exist", "rejected"),
            ("Transactions from this IP are not allowed. Contact support for help.", "refused"),
            ("The api key provided is invalid", "refused"),
            ("Too many requests", "refused"),
            ("Different request body sent for the same Idempotency Header.", "unknown"),
            ("Another request with the same idempotency key is still in progress.", "unknown"),
            ("We are facing some trouble completing your request at the moment.", "unknown"),
        ] {
            for reason in [json!(null), json!("NA"), json!("input_validation_failed"), json!("a_new_reason")] {
                let error = json!({"code": "BAD_REQUEST_ERROR", "description": description, "reason": reason});
                assert_eq!(finding(&error), expected, "{error}");
            }
        }
        assert_eq!(finding(&json!({"reason": "server_error"})), "unknown");
        assert_eq!(finding(&Value::Null), "unknown");
    }
}
