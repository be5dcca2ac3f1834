//! Events that differ, though the fields from which their identity is composed do not.

use std::collections::BTreeSet;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::json;
use shared::platform::queue::Queue;

use super::events::Sender;
use super::stored::text;
use super::{Sim, Workload};

pub const SETTINGS: &str = "[sources.updates]\nprovider = 'razorpay'\nsecrets = ['ssm:secret']\n";
const MAX_UPDATES: usize = 3;

#[derive(Default)]
pub struct Updates {
    sender: Sender,
    made: usize,
}

#[async_trait(?Send)]
impl Workload for Updates {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        while !is_calm && self.made < MAX_UPDATES && sim.chaos.one_in(3) {
            sim.chaos.count("event under a shared identity");
            self.made += 1;
            let details = json!({"description": format!("delayed {} times", self.made)});
            let entity = json!({"id": "pout_1", "status": "processing", "status_details": details});
            let event = json!({"event": "payout.updated", "created_at": 1, "payload": {"payout": {"entity": entity}}});
            self.sender.unacknowledged.extend(vec![event; sim.chaos.draw(|rng| rng.usize(1..=2))]);
        }
        if !is_calm && sim.chaos.one_in(4) {
            self.sender.repeat_one(sim);
        }
        self.sender.post(sim, "updates").await;
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        ensure!(self.sender.unacknowledged.is_empty(), "stuck: ingest never acknowledges");
        let output = sim.world.messages(Queue::Output).await;
        for event in &self.sender.acknowledged {
            let name = &event["payload"]["payout"]["entity"]["status_details"]["description"];
            let copies: Vec<_> = output.iter().filter(|message| message["data"]["payload"] == *event).collect();
            // One delivery may leave several times. A retry is another delivery, with a trace id of its own.
            let deliveries: BTreeSet<_> = copies.iter().map(|message| text(&message["data"], "trace_id")).collect();
            ensure!(deliveries.len() == 1, "promise 1: the update {name} was handed on {} times", deliveries.len());
            let under_its_id = output.iter().filter(|message| message["id"] == copies[0]["id"]);
            ensure!(under_its_id.eq(copies.iter().copied()), "promise 6: the update {name} has no one id of its own");
        }
        Ok(())
    }
}
