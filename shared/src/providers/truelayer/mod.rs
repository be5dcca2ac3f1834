//! TrueLayer's webhooks.

mod signature;

use signature::TrueLayer;

use super::layout::shorthand::by_id;
use super::provider::{Row, Webhooks};

pub(super) const ROWS: &[Row] = &[Row::new("truelayer", webhooks)];

fn webhooks() -> Webhooks {
    let layout = by_id("/event_id", "/type|/event_type")
        .stating("", "/payout_id /payment_id /refund_id /amount_in_minor /currency");
    Webhooks::new(TrueLayer, layout)
}
