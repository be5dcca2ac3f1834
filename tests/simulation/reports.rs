//! A feed brings true reports: the provider's books, and statements from a bank that now and then pays twice.
//! Each may be out of date by the time that it is matched, and most repeat what an earlier one showed.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use jiff::Timestamp;
use serde_json::Value;
use settlehook::sandbox::{BookedPayout, Phase};
use shared::platform::queue::Queue;

use super::cast::{Client, Key, reference_of};
use super::ledger::fee_of;
use super::stored::{Payout, Stored, text, time};
use super::{MAX_SKEW, Sim, Workload};
use crate::world::{DAY, MINUTE};

pub struct Line {
    pub provider_payout_id: String,
    reference: String,
    pub amount: i64,
    currency: &'static str,
    pub status: &'static str,
    pub fee: String,
    at: Timestamp,
}

impl Line {
    /// A debit, as a bank shows it.
    pub fn paid(client: &Client, reference: &str, at: Timestamp) -> Self {
        Self {
            provider_payout_id: String::new(),
            reference: reference.into(),
            amount: client.amount(),
            currency: client.currency(),
            status: "paid",
            fee: String::new(),
            at,
        }
    }
}

pub fn file(lines: &[Line]) -> String {
    let row = |Line { provider_payout_id, reference, amount, currency, status, fee, at }: &Line| {
        format!("{provider_payout_id},{reference},{amount}.00,{currency},{status},{fee},{}\n", at.strftime("%F"))
    };
    "provider_payout_id,reference,amount,currency,status,fee,date\n".to_owned()
        + &lines.iter().map(row).collect::<String>()
}

pub fn providers_lines(client: &Client) -> Vec<Line> {
    let line = |booked: &BookedPayout| Line {
        provider_payout_id: booked.id.clone(),
        status: match booked.phase {
            Phase::Open => "pending",
            Phase::Paid => "paid",
            Phase::Failed => "failed",
            Phase::Returned => "returned",
        },
        fee: fee_of(booked).to_string(),
        ..Line::paid(client, reference_of(booked), booked.created)
    };
    client.sent().iter().map(line).collect()
}

fn id_of(booked: &BookedPayout) -> &String {
    &booked.metadata["settlehook_payout_id"]
}

/// A report that the API has accepted.
#[derive(Default)]
struct Sent {
    job_id: String,
    /// The payouts whose first payment it has from the bank, and those whose second.
    first_payments: Vec<String>,
    second_payments: Vec<String>,
}

#[derive(PartialEq)]
enum Stage {
    Open,
    FirstsSent,
    SecondsSent,
}

pub struct Reports {
    /// One for each client.
    feeds: Vec<Key>,
    files: usize,
    sent: Vec<Sent>,
    /// By payout id, when a statement first had its second payment.
    shown_twice: BTreeMap<String, Timestamp>,
    stage: Stage,
}

impl Reports {
    pub async fn new(sim: &Sim) -> Self {
        let mut feeds = Vec::new();
        for client in &sim.clients {
            feeds.push(Key::new(&sim.world, "feed", client.name, "feed").await);
        }
        Self { feeds, files: 0, sent: Vec::new(), shown_twice: BTreeMap::new(), stage: Stage::Open }
    }

    async fn send(&mut self, sim: &Sim, which: usize, mut lines: Vec<Line>, mut sent: Sent) {
        let client = &sim.clients[which];
        if lines.is_empty() {
            return;
        }
        // So no two files are the same.
        self.files += 1;
        lines.push(Line::paid(client, &format!("stranger-{}", self.files), lines[0].at));
        let answer = self.feeds[which].upload(sim, client, &file(&lines)).await;
        sent.job_id = text(&answer.json, "id").into();
        self.sent.extend((answer.status == 202).then_some(sent));
    }

    /// The bank books a second payment a day after the first. A statement has the first payments, the second, or both.
    async fn send_statement(&mut self, sim: &Sim, which: usize, has_firsts: bool, has_seconds: bool) {
        let (client, mut lines, mut sent) = (&sim.clients[which], Vec::new(), Sent::default());
        for booked in client.sent().iter().filter(|booked| matches!(booked.phase, Phase::Paid | Phase::Returned)) {
            let id = id_of(booked);
            let name = || if sim.chaos.one_in(3) { id } else { reference_of(booked) };
            if has_firsts {
                sent.first_payments.push(id.clone());
                lines.push(Line::paid(client, name(), booked.created));
                lines
                    .extend(booked.returned_at.map(|at| Line { status: "returned", ..Line::paid(client, name(), at) }));
            }
            if has_seconds && sim.story.borrow().paid_twice.contains(id) {
                sent.second_payments.push(id.clone());
                self.shown_twice.entry(id.clone()).or_insert(sim.world.now());
                lines.push(Line::paid(client, name(), booked.created + DAY));
            }
        }
        self.send(sim, which, lines, sent).await;
    }

    /// One that a false report has named, if there is one: an earlier alarm must not silence a true one.
    fn pay_one_twice(sim: &Sim) {
        let mut story = sim.story.borrow_mut();
        let mut paid: Vec<_> = sim.clients.iter().flat_map(Client::sent).collect();
        paid.retain(|booked| booked.phase == Phase::Paid && !story.paid_twice.contains(id_of(booked)));
        sim.chaos.draw(|rng| rng.shuffle(&mut paid));
        if let Some(booked) = paid.iter().max_by_key(|booked| story.lied_about.contains(id_of(booked))) {
            sim.chaos.count("second payment by the bank");
            sim.chaos.note(format!("the bank pays {} again", id_of(booked)));
            story.paid_twice.insert(id_of(booked).clone());
        }
    }

    /// The bank's last statements: every first payment, one client's in two files, and then, once people have dealt
    /// with those, every second.
    async fn finish(&mut self, sim: &Sim) {
        if self.stage == Stage::Open && sim.clients.iter().all(|client| client.provider.is_idle()) {
            self.stage = Stage::FirstsSent;
            for which in [0, 0, 1] {
                self.send_statement(sim, which, true, false).await;
            }
            return;
        }
        let has_operators = sim.story.borrow().has_operators;
        let are_people_busy = has_operators && sim.stored().payouts.iter().any(|payout| payout.review.is_some());
        if self.stage == Stage::FirstsSent && !are_people_busy {
            self.stage = Stage::SecondsSent;
            // Past any doubt over clocks, so that what has just been closed is not taken for an answer to these.
            tokio::time::sleep(MINUTE).await;
            Self::pay_one_twice(sim);
            for which in 0..sim.clients.len() {
                self.send_statement(sim, which, false, true).await;
            }
        }
    }
}

#[async_trait(?Send)]
impl Workload for Reports {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        if is_calm {
            return self.finish(sim).await;
        }
        if sim.story.borrow().paid_twice.is_empty() && sim.chaos.one_in(6) {
            Self::pay_one_twice(sim);
        }
        let which = sim.chaos.draw(|rng| rng.usize(..sim.clients.len()));
        match sim.chaos.draw(|rng| rng.u8(..8)) {
            0 | 1 => self.send(sim, which, providers_lines(&sim.clients[which]), Sent::default()).await,
            2 | 3 => self.send_statement(sim, which, true, false).await,
            4 => self.send_statement(sim, which, sim.chaos.one_in(2), true).await,
            _ => {}
        }
    }

    fn check_always(&mut self, sim: &Sim) -> Result<()> {
        let (stored, story) = (sim.stored(), sim.story.borrow());
        for found in stored.docs::<Value>("break#", "break") {
            let Some(payout) = stored.payouts.iter().find(|payout| found["payout_id"] == payout.id) else { continue };
            ensure!(found["client"] == payout.client, "clients: another's report has opened a break on {}", payout.id);
            // A ruling can make an older true line a mismatch, though never a second payment.
            let is_suspected = is_of_a_second_payment(&found) || found["kind"] == "mismatched" && !story.has_operators;
            let has_cause = story.paid_twice.contains(&payout.id) || story.lied_about.contains(&payout.id);
            ensure!(!is_suspected || has_cause, "reports: {} was paid once, and has {}", payout.id, found["detail"]);
        }
        Ok(())
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        ensure!(self.stage == Stage::SecondsSent, "stuck: the providers or the reviews never come to rest");
        let output = sim.world.messages(Queue::Output).await;
        let (mut firsts, mut seconds) = (BTreeSet::new(), BTreeSet::new());
        for sent in &self.sent {
            let mut jobs = output.iter().map(|message| &message["data"]);
            let ended = jobs.find(|job| job["id"] == sent.job_id && job["finished_at"].is_string());
            let ended = ended.with_context(|| format!("stuck: {} never ends", sent.job_id))?;
            if ended["error"]["code"] != "RETRIES_EXHAUSTED" {
                let has_one_stranger = ended["result"]["counts"]["unknown_to_us"] == 1;
                ensure!(has_one_stranger, "reports: a file with one stranger's line came to {ended}");
                firsts.extend(&sent.first_payments);
                seconds.extend(&sent.second_payments);
            }
        }
        let stored = sim.stored();
        for payout in stored.payouts.iter().filter(|it| firsts.contains(&it.id) && seconds.contains(&it.id)) {
            let since = self.shown_twice[&payout.id] - MAX_SKEW;
            ensure!(was_put_to_people(&stored, payout, since), "reports: {} was paid twice, unnoticed", payout.id);
        }
        Ok(())
    }
}

fn is_of_a_second_payment(found: &Value) -> bool {
    found["differences"].as_array().unwrap().iter().any(|difference| difference["field"] == "count")
}

/// Whether, at some time after `since`, a second payment was an open break or was added to a review.
fn was_put_to_people(stored: &Stored, payout: &Payout, since: Timestamp) -> bool {
    let is_a_break = |found: &Value| {
        let was_open = time(&found["closed"], "at").is_none_or(|closed_at| closed_at >= since);
        found["payout_id"] == payout.id && is_of_a_second_payment(found) && was_open
    };
    let is_a_review = |step: &Value| {
        step["state"] == "review" && text(step, "why").contains("as the count") && time(step, "at") >= Some(since)
    };
    stored.docs("break#", "break").iter().any(is_a_break) || stored.timeline(payout).iter().any(is_a_review)
}
