//! Razorpay's webhooks, and RazorpayX's payouts.

mod errors;
mod payouts;

use payouts::Razorpay;

use super::layout::shorthand::{USUAL, by_fields};
use super::provider::{Row, Webhooks};
use super::schemes::hmac::Hmac;

pub(super) const ROWS: &[Row] = &[Row::new("razorpay", webhooks).paying_through(&Razorpay)];

fn webhooks() -> Webhooks {
    let layout = by_fields(
        "/event /payload/*/entity/id",
        "/payload/*/entity/status /payload/*/entity/utr /created_at",
        "/event",
    )
    .stating("/payload/*/entity", USUAL)
    .keeping(&["x-razorpay-event-id"]);
    Webhooks::new(Hmac::of_body("x-razorpay-signature"), layout)
}
