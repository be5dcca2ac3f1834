//! Plaid's webhooks, which have no id.

mod signature;

use signature::Plaid;

use super::layout::shorthand::by_content;
use super::layout::{Identity, Layout};
use super::provider::{Row, Webhooks};

pub(super) const ROWS: &[Row] = &[Row::new("plaid", webhooks)];

fn webhooks() -> Webhooks {
    let layout = by_content("/webhook_type /webhook_code").alike_unless("/timestamp /transfer_id", &[]);
    Webhooks::new(Plaid, Layout { identity: Identity::ContentSinceFormat2, ..layout })
}
