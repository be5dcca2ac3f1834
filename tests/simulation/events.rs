//! Plain events: retries, conflicts, bad records, large bodies, and claims that expire early or late.

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use base64::prelude::{BASE64_STANDARD, Engine};
use futures_util::future::join_all;
use jiff::Timestamp;
use serde_json::Value;
use shared::platform::queue::Queue;

use super::stored::text;
use super::{Sim, Workload};
use crate::world::{ADMIN, MINUTE, SECRET, entry};

const DEDUP: Duration = Duration::from_secs(7200);

pub fn settings() -> String {
    let seconds = DEDUP.as_secs();
    format!(
        "[sources.feed]\nprovider = 'bank-feed'\nsecrets = ['ssm:secret']\ndedup_ttl = {seconds}\nretention_s = {seconds}\n"
    )
}

/// A provider that posts each webhook until it is acknowledged.
#[derive(Default)]
pub struct Sender {
    pub unacknowledged: Vec<Value>,
    pub acknowledged: Vec<Value>,
}

impl Sender {
    pub async fn post(&mut self, sim: &Sim, source: &str) {
        let post = async |event: &Value| sim.world.post_signed(source, SECRET, event.to_string()).await.status;
        let statuses = join_all(self.unacknowledged.iter().map(post)).await;
        for (event, status) in std::mem::take(&mut self.unacknowledged).into_iter().zip(statuses) {
            if (200..300).contains(&status) { &mut self.acknowledged } else { &mut self.unacknowledged }.push(event);
        }
    }

    pub fn repeat_one(&mut self, sim: &Sim) {
        let again = sim.chaos.draw(|rng| rng.choice(&self.acknowledged)).cloned();
        again.iter().for_each(|_| sim.chaos.count("webhook delivered again"));
        self.unacknowledged.extend(again);
    }
}

#[derive(Default)]
pub struct Events {
    sender: Sender,
    made: usize,
    deleted_early: BTreeSet<String>,
}

#[async_trait(?Send)]
impl Workload for Events {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        let mut event = entry(&format!("evt_{}", self.made), "10");
        match sim.chaos.draw(|rng| rng.u8(..16)) {
            _ if is_calm => {}
            0..=6 => {
                match sim.chaos.draw(|rng| rng.u8(..12)) {
                    0 => event["posted_at"] = "2026-07-15T14:03:00".into(),
                    1 => event["padding"] = " ".repeat(33_000).into(),
                    _ => {}
                }
                self.made += 1;
                self.sender.unacknowledged.extend(vec![event; sim.chaos.draw(|rng| rng.usize(1..=2))]);
            }
            7..=10 => self.sender.repeat_one(sim),
            11 => self.sender.unacknowledged.push(entry(&format!("evt_{}", self.made.saturating_sub(1)), "11")),
            12 => drop(sim.world.post("/v1/dead-letters/redrive", serde_json::json!({})).await),
            13 => self.delete_a_claim(sim),
            _ => (0..sim.world.table.table.0.sweep_ttl().unwrap())
                .for_each(|_| sim.chaos.count("item deleted by TTL, late")),
        }
        self.sender.post(sim, "feed").await;
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        let world = &sim.world;
        ensure!(self.sender.unacknowledged.is_empty(), "stuck: ingest never acknowledges");
        let output = world.messages(Queue::Output).await;
        let mut waiting = Vec::new();
        for letter in world.docs("letter#").iter().filter(|letter| letter["state"] == "open") {
            let shown = world
                .call(ADMIN, &format!("GET /v1/dead-letters/{}", letter["id"].as_str().unwrap()), Value::Null, None)
                .await
                .ok();
            let envelope: Value = serde_json::from_str(shown["message"].as_str().unwrap())?;
            waiting
                .push(serde_json::from_slice::<Value>(&BASE64_STANDARD.decode(envelope["body"].as_str().unwrap())?)?);
        }
        for event in &self.sender.acknowledged {
            let copies: Vec<_> =
                output.iter().filter(|message| message["data"]["event_id"] == event["event_id"]).collect();
            let is_published = copies.iter().any(|message| message["data"]["entry"]["amount"] == event["amount"]);
            ensure!(
                is_published || waiting.contains(event),
                "promise 1: {} was acknowledged and is lost",
                event["event_id"]
            );
            ensure!(
                copies.iter().all(|message| message["id"] == copies[0]["id"]),
                "promise 6: {} left under two ids",
                event["event_id"]
            );
        }
        let lines = world.log.of("decision");
        for trace_id in sim.chaos.queued.lock().unwrap().iter() {
            let is_about_it =
                |line: &Value| line["trace_id"] == trace_id.as_str() && line["match_decision"] != "REJECTED";
            ensure!(lines.iter().any(is_about_it), "promise 5: the delivery {trace_id} has no audit line");
        }
        self.check_applied_once(&lines)
    }
}

impl Events {
    /// A plain event's or a payout event's claim vanishes.
    fn delete_a_claim(&mut self, sim: &Sim) {
        let mut claims = sim.world.items("event#");
        let is_of = |item: &Value, source| text(&item["doc"], "S").contains(&format!("\"source\":\"{source}\""));
        claims.retain(|item| item["sk"]["S"] == "claim" && !is_of(item, "ordered") && !is_of(item, "updates"));
        if let Some(claim) = sim.chaos.draw(|rng| rng.choice(&claims)) {
            sim.chaos.count("claim deleted early");
            sim.chaos.note(format!("{} is deleted early", claim["pk"]["S"]));
            sim.world.delete_item(claim);
            self.deleted_early.insert(claim["pk"]["S"].as_str().unwrap()["event#".len()..].into());
        }
    }

    fn check_applied_once(&self, lines: &[Value]) -> Result<()> {
        let is_claim = |line: &&Value| line["match_decision"] == "NEW" && line["redelivery"].is_null();
        let claims: Vec<_> = lines.iter().filter(is_claim).collect();
        let at = |line: &Value| line["at"].as_str().unwrap().parse::<Timestamp>().unwrap();
        for (position, first) in claims.iter().enumerate() {
            let hash = first["source_hash"].as_str().unwrap();
            let again = claims[position + 1..].iter().find(|line| line["source_hash"] == hash);
            let had_expired = |again: &&Value| first["source"] == "feed" && at(first) + DEDUP - MINUTE * 2 <= at(again);
            ensure!(
                again.is_none_or(had_expired) || self.deleted_early.contains(hash),
                "promise 1: {hash} was applied twice"
            );
        }
        Ok(())
    }
}
