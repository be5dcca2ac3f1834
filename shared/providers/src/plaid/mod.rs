//! Plaid's webhooks, which have no id.

mod signature;

use signature::Plaid;

use crate::layout::shorthand::by_content;
use crate::layout::{Identity, Layout};
use crate::provider::{Row, Webhooks};

pub(crate) const ROWS: &[Row] = &[Row::new("plaid", webhooks)];

fn webhooks() -> Webhooks {
    let layout = by_content("/webhook_type /webhook_code").alike_unless("/timestamp /transfer_id", &[]);
    Webhooks::new(Plaid, Layout { identity: Identity::ContentSinceFormat2, ..layout })
}
