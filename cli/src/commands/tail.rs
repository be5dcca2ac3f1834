//! Follows events as they arrive.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::Exit;
use super::remote::Remote;
use crate::screen::{say, text};

const POLL_EVERY: Duration = Duration::from_secs(1);
/// Events are listed by when they were received, and one can be applied a while after a later one.
const LOOK_BACK: Duration = Duration::from_secs(30);

/// `query` holds the filters. Runs until it is interrupted.
pub async fn run(remote: &Remote, mut query: Value, since: Option<Timestamp>) -> Exit {
    let (mut since, mut shown) = (since.unwrap_or_else(Timestamp::now), BTreeMap::new());
    loop {
        let asked_at = Timestamp::now();
        query["since"] = json!(since);
        for event in remote.list("/v1/events", query.clone(), usize::MAX).await?.iter().rev() {
            if shown.insert(text(&event["source_hash"]), text(&event["received_at"]).parse::<Timestamp>()?).is_none() {
                let columns =
                    ["received_at", "source", "type", "event_id", "source_hash"].map(|name| text(&event[name]));
                say(if remote.json { event.to_string() } else { columns.join("  ") });
            }
        }
        since = since.max(asked_at - LOOK_BACK);
        shown.retain(|_, received_at| *received_at + POLL_EVERY >= since);
        tokio::time::sleep(POLL_EVERY).await;
    }
}
