//! What every call to Stripe has in common.

use rules::payouts::call::Call;

/// Pinned, so that a change of the account's default cannot change our replies.
const API_VERSION: &str = "2025-09-30.clover";

pub fn post(path: &str, body: String) -> Call {
    Call::post(path, "application/x-www-form-urlencoded", body)
}

pub fn on_account(call: Call, account: Option<&str>) -> Call {
    let call = call.with_header("stripe-version", API_VERSION);
    account.into_iter().fold(call, |call, account| call.with_header("stripe-account", account))
}
