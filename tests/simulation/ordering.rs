//! One account's numbered events, shuffled and repeated, with a gap that may never fill and an outlier that may come.

use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use shared::platform::queue::Queue;

use super::events::Sender;
use super::{MAX_SKEW, Sim, Workload};
use crate::world::entry;

const WINDOW: Duration = Duration::from_secs(120);
const OUTLIER: u64 = 999_999;
/// Sent once the outlier has been handed on, the second first.
const AFTER_OUTLIER: [u64; 2] = [7, 6];

pub fn settings() -> String {
    format!("[sources.ordered]\nprovider = 'bank-feed'\nsecrets = ['ssm:secret']\nwindow_s = {}\n", WINDOW.as_secs())
}

pub struct Ordering {
    sender: Sender,
    unsent: Vec<u64>,
}

impl Ordering {
    pub fn new(sim: &Sim) -> Self {
        let mut unsent: Vec<_> = (1..=5).filter(|_| !sim.chaos.one_in(8)).collect();
        unsent.extend(sim.chaos.one_in(3).then_some(OUTLIER));
        sim.chaos.draw(|rng| rng.shuffle(&mut unsent));
        Self { sender: Sender::default(), unsent }
    }

    fn has_sent(&self, number: u64) -> bool {
        self.sender.acknowledged.iter().chain(&self.sender.unacknowledged).any(|event| event["sequence_no"] == number)
    }

    fn send(&mut self, number: u64) {
        let mut event = entry(&format!("n{number}"), "1");
        event["sequence_no"] = number.into();
        self.sender.unacknowledged.push(event);
    }

    fn awaits_last_events(&self) -> bool {
        self.has_sent(OUTLIER) && !self.has_sent(AFTER_OUTLIER[0])
    }
}

#[async_trait(?Send)]
impl Workload for Ordering {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        let count = if is_calm { 0 } else { sim.chaos.draw(|rng| rng.usize(..6)) };
        for number in self.unsent.split_off(self.unsent.len().saturating_sub(count)) {
            sim.chaos.count("numbered event sent in shuffled order");
            self.send(number);
        }
        if is_calm && self.awaits_last_events() {
            let handed_on = sim.world.messages(Queue::Ordered).await;
            if handed_on.iter().any(|message| message["data"]["sequence"]["number"] == OUTLIER) {
                sim.chaos.count("outlying sequence number");
                AFTER_OUTLIER.into_iter().for_each(|number| self.send(number));
            }
        }
        if !is_calm && sim.chaos.one_in(5) {
            self.sender.repeat_one(sim);
        }
        self.sender.post(sim, "ordered").await;
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        let world = &sim.world;
        ensure!(!self.awaits_last_events(), "promise 1: the outlier is never handed on");
        let (mut seen, mut in_turn) = (Vec::new(), Vec::new());
        for message in world.messages(Queue::Ordered).await {
            let number = message["data"]["sequence"]["number"].as_u64().unwrap();
            if !seen.contains(&number) {
                let is_late = message["data"]["match_decision"] == "LATE";
                let is_overtaken = seen.iter().any(|earlier| *earlier > number && *earlier != OUTLIER);
                ensure!(is_late == is_overtaken, "order: {number} follows {seen:?}");
                ensure!(!is_late || !AFTER_OUTLIER.contains(&number), "order: it has not come back after {seen:?}");
                in_turn.extend((!is_late).then_some((number, message["id"].as_str().unwrap().to_owned())));
                seen.push(number);
            }
        }
        for event in &self.sender.acknowledged {
            ensure!(
                seen.contains(&event["sequence_no"].as_u64().unwrap()),
                "promise 1: {} is never handed on",
                event["event_id"]
            );
        }
        ensure!(world.items("order#").len() <= 1, "stuck: an ordered event is still waiting");
        let at = |doc: &Value, field: &str| doc[field].as_str().unwrap().parse::<Timestamp>().unwrap();
        let first_held = world
            .docs("event#")
            .iter()
            .filter(|doc| doc["match_decision"] == "HELD")
            .map(|doc| at(doc, "received_at"))
            .min();
        let mut expected = 1;
        for (number, hash) in in_turn {
            if number != expected {
                let flushed = world
                    .docs(&format!("event#{hash}"))
                    .into_iter()
                    .find(|doc| doc["match_decision"] == "OUT_OF_ORDER_FLUSHED");
                let earliest = first_held.map(|held| held + WINDOW - MAX_SKEW);
                ensure!(
                    flushed.is_some_and(|doc| Some(at(&doc, "at")) >= earliest),
                    "order: {number} passed a gap that had not run out"
                );
            }
            if number != OUTLIER {
                expected = number + 1;
            }
        }
        Ok(())
    }
}
