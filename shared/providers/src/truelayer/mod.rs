//! TrueLayer's webhooks.

mod signature;

use signature::TrueLayer;

use crate::layout::shorthand::by_id;
use crate::provider::{Row, Webhooks};

pub(crate) const ROWS: &[Row] = &[Row::new("truelayer", webhooks)];

fn webhooks() -> Webhooks {
    let layout = by_id("/event_id", "/type|/event_type")
        .stating("", "/payout_id /payment_id /refund_id /amount_in_minor /currency");
    Webhooks::new(TrueLayer, layout)
}
