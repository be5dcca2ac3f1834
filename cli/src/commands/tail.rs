//! Follows events as they arrive.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::Value;
use shared::engine::events::Event;

use super::Exit;
use super::answer::Answer;
use super::remote::Remote;
use crate::screen::{say, text};

const POLL_EVERY: Duration = Duration::from_secs(1);
/// Events are listed by when they were received, and one can be applied a while after a later one.
const LOOK_BACK: Duration = Duration::from_secs(30);

/// `query` gives the filters for the events since a time. Runs until it is interrupted.
pub async fn run(remote: &Remote, query: impl Fn(Timestamp) -> Value, since: Option<Timestamp>) -> Exit {
    let (mut since, mut shown) = (since.unwrap_or_else(Timestamp::now), BTreeMap::new());
    loop {
        let asked_at = Timestamp::now();
        let events: Vec<Answer<Event>> = remote.list("/v1/events", query(since), usize::MAX).await?;
        for event in events.iter().rev() {
            if shown.insert(event.source_hash.clone(), event.received_at).is_none() {
                say(if remote.json { event.json.to_string() } else { line(event) });
            }
        }
        since = since.max(asked_at - LOOK_BACK);
        shown.retain(|_, received_at| *received_at + POLL_EVERY >= since);
        tokio::time::sleep(POLL_EVERY).await;
    }
}

fn line(event: &Event) -> String {
    let Event { received_at, source, r#type, event_id, source_hash, .. } = event;
    [text(received_at), text(source), text(r#type), text(event_id), text(source_hash)].join("  ")
}
