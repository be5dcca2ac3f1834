//! Jobs with a flaky handler, and a flaky endpoint that is sent their events and the payouts'.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};
use shared::platform::queue::Queue;

use super::stored::text;
use super::{Sim, Workload};
use crate::world::memory::START;
use crate::world::{ADMIN, Receiver, column};

pub const SETTINGS: &str = "[jobs.check]\nhandler = 'https://handler.test/in'\n";
const SUBSCRIBED: [&str; 4] = ["job.completed", "job.failed", "job.cancelled", "payout.succeeded"];
const FILES: [(&str, &[u8]); 2] = [("a", b"1"), ("b", b"2")];

pub struct Jobs {
    handler: Arc<Receiver>,
    receiver: Arc<Receiver>,
    /// The ids of the events that the endpoint has answered 2xx to.
    received: Arc<std::sync::Mutex<BTreeSet<String>>>,
    endpoint: String,
    made: usize,
    unanswered: Vec<String>,
    accepted: Vec<Value>,
    cancelled: BTreeSet<String>,
    ended: BTreeSet<(String, String)>,
}

impl Jobs {
    pub async fn new(sim: &Sim) -> Self {
        let (handler, receiver) = (Receiver::new(&sim.world, "handler"), Receiver::new(&sim.world, "receiver"));
        let endpoint =
            format!("/v1/endpoints/{}", column(&[sim.world.register(&receiver.url, &SUBSCRIBED).await], "/id")[0]);
        let (unanswered, accepted, cancelled, ended) = Default::default();
        Self { handler, receiver, received: Arc::default(), endpoint, made: 0, unanswered, accepted, cancelled, ended }
    }

    fn set_moods(&self, sim: &Sim, is_calm: bool) {
        let mood = |statuses: &[u16]| if is_calm { 200 } else { *sim.chaos.draw(|rng| rng.choice(statuses)).unwrap() };
        let (handling, receiving, received) =
            (mood(&[200, 200, 503]), mood(&[200, 200, 200, 500, 404, 410]), self.received.clone());
        self.handler.answer(move |request| {
            Receiver::reply(handling, json!(request.headers()["idempotency-key"].to_str().unwrap()))
        });
        let chaos = sim.chaos.clone();
        self.receiver.answer(move |request| {
            match receiving {
                200 => _ = received.lock().unwrap().insert(request.headers()["webhook-id"].to_str().unwrap().into()),
                _ => chaos.count("endpoint refused a delivery"),
            }
            Receiver::reply(receiving, Value::Null)
        });
    }
}

#[async_trait(?Send)]
impl Workload for Jobs {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        let world = &sim.world;
        self.set_moods(sim, is_calm);
        if !is_calm && self.made < 2 && sim.chaos.one_in(2) {
            sim.chaos.count("jobs in all");
            self.made += 1;
            self.unanswered.push(format!("key-{}", self.made));
        }
        for key in std::mem::take(&mut self.unanswered) {
            let answer = world.submit(ADMIN, &[("kind", "check"), ("key", &key)], &FILES).await;
            if answer.status == 202 { self.accepted.push(answer.json) } else { self.unanswered.push(key) }
        }
        if let Some(id) =
            self.accepted.last().and_then(|job| job["id"].as_str()).filter(|_| !is_calm && sim.chaos.one_in(4))
            && world.call(ADMIN, &format!("DELETE /v1/jobs/{id}"), Value::Null, None).await.status == 200
        {
            self.cancelled.insert(id.into());
        }
        if is_calm
            && world
                .docs("delivery#")
                .iter()
                .any(|delivery| delivery["state"] == "held" || delivery["state"] == "failed")
        {
            world.call(ADMIN, &format!("PUT {}", self.endpoint), json!({"enabled": true}), None).await.ok();
            world.post(&format!("{}/recover", self.endpoint), json!({"since": START - crate::world::HOUR})).await.ok();
        }
    }

    fn check_always(&mut self, sim: &Sim) -> Result<()> {
        for job in sim.stored().docs::<Value>("job#", "").iter().filter(|doc| doc["kind"] == "check") {
            let (id, status) = (job["id"].as_str().unwrap().to_owned(), job["status"].as_str().unwrap().to_owned());
            ensure!(
                self.ended.iter().all(|ended| ended.0 != id || ended.1 == status),
                "{id} had ended, and is now {status}"
            );
            self.ended.extend(job["finished_at"].is_string().then_some((id, status)));
        }
        Ok(())
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        let output = sim.world.messages(Queue::Output).await;
        for id in column(&self.accepted, "/id") {
            let about_it = |message: &&Value| message["data"]["id"] == id;
            let mut ends: Vec<_> =
                output.iter().filter(about_it).filter(|message| message["data"]["finished_at"].is_string()).collect();
            ends.dedup();
            ensure!(ends.len() == 1, "{id} must end exactly once, and has ended {} times", ends.len());
            let end = &ends[0]["data"];
            ensure!(
                !self.cancelled.contains(&id) || end["status"] == "cancelled",
                "{id} was cancelled, and ended otherwise"
            );
            for (position, file) in end["result"]["files"].as_array().into_iter().flatten().enumerate() {
                ensure!(
                    file["result"] == format!("{id}-{position}") || file["error"]["code"] == "RETRIES_EXHAUSTED",
                    "{id} has {file}"
                );
            }
        }
        let created =
            output.iter().filter(|message| message["type"] == "job.created" && message["data"]["kind"] == "check");
        let jobs: BTreeSet<_> =
            created.map(|message| (message["data"]["key"].as_str(), message["data"]["id"].as_str().unwrap())).collect();
        let completed = jobs.iter().filter(|(_, id)| self.ended.contains(&(id.to_string(), "completed".into())));
        let keys: Vec<_> = completed.map(|(key, _)| key).collect();
        ensure!(
            self.unanswered.is_empty() && BTreeSet::from_iter(&keys).len() == keys.len(),
            "a business key ran twice"
        );
        let received = self.received.lock().unwrap();
        for message in output.iter().filter(|message| SUBSCRIBED.contains(&message["type"].as_str().unwrap())) {
            let (is_its_own, has_come) = (message["client"] == "default", received.contains(text(message, "id")));
            ensure!(has_come || !is_its_own, "promise 6: the endpoint never got {}", message["type"]);
            ensure!(is_its_own || !has_come, "clients: the endpoint got another client's {}", message["type"]);
        }
        Ok(())
    }
}
