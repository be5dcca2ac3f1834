//! Payouts from one account, checked against the provider's own books.

use std::collections::BTreeSet;

use anyhow::{Result, bail, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};
use settlehook::sandbox::script::{CreateFault, Instructions, Outcome, ReadFault, Webhooks};
use settlehook::sandbox::{Phase, Sandbox};
use shared::platform::queue::Queue;
use shared::rules::money::Decimal;
use shared::rules::payouts::{Funds, Payout, State};

use super::{Sim, Workload};
use crate::world::{DAY, terms};

/// Two payouts fit, and a third only if one comes back.
const DEPOSIT: i64 = 100;
const AMOUNT: i64 = 40;

pub struct Payouts {
    source: &'static str,
    made: usize,
    /// Requests that have had no definite answer, which the client repeats.
    unanswered: Vec<Value>,
    accepted: Vec<String>,
    /// Every ledger entry as it was first seen.
    entries: BTreeSet<String>,
}

impl Payouts {
    pub async fn new(sim: &Sim) -> Self {
        let source = sim.chaos.draw(|rng| rng.choice(["stripe", "stripe", "razorpay"])).unwrap();
        sim.world.deposit(&DEPOSIT.to_string(), terms(source, "", "")["currency"].as_str().unwrap()).await;
        Self { source, made: 0, unanswered: Vec::new(), accepted: Vec::new(), entries: BTreeSet::new() }
    }

    fn provider<'a>(&self, sim: &'a Sim) -> &'a Sandbox {
        &sim.world.sandboxes[self.source]
    }

    fn misbehave(&self, sim: &Sim) {
        use CreateFault::*;
        let creates = [
            None,
            None,
            LoseReply,
            LoseRequest,
            Garble,
            StoredError,
            StoredErrorAfterPaying,
            Reject,
            Status(429),
            Status(409),
            Status(401),
            RetryAfter(90),
        ];
        let reads = [
            ReadFault::NotFound,
            ReadFault::NotFound,
            ReadFault::Status(500),
            ReadFault::Status(429),
            ReadFault::LoseReply,
        ];
        let mut creates = sim.chaos.draw(|rng| rng.choose_multiple(creates, 2));
        // Chance alone seldom rejects the resend of a payout that was made.
        if Self::stored(sim).iter().any(|payout| payout.state == State::Submitted) && sim.chaos.one_in(3) {
            creates.insert(0, Reject);
        }
        let instructions = sim.chaos.draw(|rng| Instructions {
            creates: Some(creates),
            reads: Some(vec![rng.choice(reads).unwrap(); rng.choice([0, 0, 1, 3]).unwrap()]),
            outcome: rng.choice([Outcome::Paid, Outcome::Paid, Outcome::Failed, Outcome::Returned]),
            step_ms: rng.choice([0, 2000, 90_000, 2 * 86_400_000]),
            fee: rng.choice([0, 118]),
            webhooks: rng.choice([
                Webhooks::Deliver,
                Webhooks::Drop,
                Webhooks::Drop,
                Webhooks::Repeat,
                Webhooks::Reorder,
            ]),
            ..Instructions::default()
        });
        sim.chaos.note(format!("the provider is told {instructions:?}"));
        self.provider(sim).tell(instructions);
    }

    fn stored(sim: &Sim) -> Vec<Payout> {
        let payouts = sim.world.docs("payout#").into_iter().filter(|doc| doc["reference"].is_string());
        payouts.map(|doc| serde_json::from_value(doc).unwrap()).collect()
    }

    /// What the provider really did with a payout.
    fn truth(&self, sim: &Sim, payout: &Payout) -> Result<Option<Phase>> {
        let mut made = self.provider(sim).payouts();
        made.retain(|booked| booked.metadata["settlehook_reference"] == payout.terms.reference);
        ensure!(made.len() <= 1, "promise 2: {} was paid out {} times", payout.terms.reference, made.len());
        Ok(made.first().map(|booked| booked.phase))
    }

    fn check_audit(sim: &Sim, payout: &Payout, output: &[Value]) -> Result<()> {
        let mut steps = sim.world.docs(&format!("payout#{}", payout.id));
        steps.retain(|doc| doc["why"].is_string());
        steps.sort_by_key(|step| step["version"].as_u64());
        let explained: Vec<_> = steps.iter().flat_map(|step| step["entries"].as_array().unwrap()).collect();
        let is_explained = json!(explained) == json!(payout.entries)
            && steps.last().is_some_and(|last| last["state"] == json!(payout.state));
        ensure!(is_explained, "promise 5: the timeline does not explain {}", payout.id);
        for step in steps.iter().filter(|step| step["from"] != step["state"]) {
            let about_it = output
                .iter()
                .filter(|message| message["data"]["id"] == *payout.id && message["data"]["version"] == step["version"]);
            let ids: BTreeSet<_> = about_it.map(|message| message["id"].as_str()).collect();
            ensure!(ids.len() == 1, "promise 6: {} becoming {} left under {} ids", payout.id, step["state"], ids.len());
        }
        Ok(())
    }
}

#[async_trait(?Send)]
impl Workload for Payouts {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        if is_calm {
            self.provider(sim).tell(Instructions {
                creates: Some(Vec::new()),
                reads: Some(Vec::new()),
                step_ms: Some(0),
                ..Instructions::default()
            });
        } else {
            self.misbehave(sim);
            if self.made < 3 && (self.made == 0 || sim.chaos.one_in(3)) {
                self.made += 1;
                let request = terms(self.source, &format!("invoice-{}", self.made), &AMOUNT.to_string());
                self.unanswered.extend(vec![request; sim.chaos.draw(|rng| rng.usize(1..=2))]);
            }
        }
        let answers =
            futures_util::future::join_all(self.unanswered.iter().map(|request| sim.world.request(request))).await;
        for (request, answer) in std::mem::take(&mut self.unanswered).into_iter().zip(answers) {
            match answer.status {
                202 => self.accepted.push(answer.json["id"].as_str().unwrap().into()),
                422 => sim.chaos.count("payout refused for want of funds"),
                _ => self.unanswered.push(request),
            }
        }
        if let Some(id) = self.accepted.last().filter(|_| !is_calm && sim.chaos.one_in(8)) {
            sim.chaos.count("cancel racing the worker");
            sim.world.post(&format!("/v1/payouts/{id}/cancel"), json!({"reason": "changed my mind"})).await;
        }
    }

    fn check_always(&mut self, sim: &Sim) -> Result<()> {
        let mut spoken_for = [Decimal::ZERO; 2];
        for payout in Self::stored(sim) {
            match (payout.funds, self.truth(sim, &payout)?) {
                (Funds::Reserved, _) => spoken_for[0] += payout.terms.money.amount,
                (Funds::Settled, Some(Phase::Paid | Phase::Returned)) => spoken_for[1] += payout.terms.money.amount,
                (Funds::Released, None | Some(Phase::Failed | Phase::Returned)) => {}
                (funds, truth) => {
                    bail!("promise 3: {} has its funds {funds:?}, and the provider's books say {truth:?}", payout.id)
                }
            }
        }
        let items = sim.world.items("account#");
        let number =
            |name: &str| items.iter().find_map(|item| item[name]["N"].as_str()?.parse::<Decimal>().ok()).unwrap();
        let (available, reserved) = (number("available"), number("reserved"));
        ensure!(available >= Decimal::ZERO, "promise 4: the account is overdrawn to {available}");
        let adds_up = reserved == spoken_for[0] && available + reserved + spoken_for[1] == DEPOSIT.into();
        ensure!(adds_up, "promise 4: {available} available and {reserved} reserved do not fit the payouts");
        let entries: BTreeSet<_> =
            items.iter().filter(|item| item["available"].is_null()).map(|item| item["doc"].to_string()).collect();
        ensure!(entries.is_superset(&self.entries), "promise 4: an entry was changed or removed");
        self.entries = entries;
        Ok(())
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        let (world, payouts) = (&sim.world, Self::stored(sim));
        ensure!(self.unanswered.is_empty(), "stuck: the API never answers a request");
        ensure!(
            self.accepted.iter().all(|id| payouts.iter().any(|payout| payout.id.as_str() == id)),
            "an accepted payout is lost"
        );
        ensure!(
            self.provider(sim).payouts().len() <= payouts.len(),
            "promise 2: the provider has a payout that we do not"
        );
        let output = world.messages(Queue::Output).await;
        for payout in &payouts {
            let waits_for_evidence =
                payout.review.as_ref().is_some_and(|review| review.reason.is_for_want_of_evidence());
            match (payout.state, self.truth(sim, payout)?) {
                (State::Succeeded, Some(Phase::Paid))
                | (State::Failed | State::Reversed, Some(Phase::Failed | Phase::Returned)) => {}
                (State::Failed | State::Cancelled, None) => {}
                (State::Review, None) if waits_for_evidence => {}
                (state, truth) => bail!("stuck: {} is {state:?}, and the provider's books say {truth:?}", payout.id),
            }
            Self::check_audit(sim, payout, &output)?;
        }
        let (problems, trial) = (world.ledger_problems().await, world.get("/v1/ledger/trial-balance").await);
        ensure!(
            problems.is_empty() && trial["balanced"] == true && trial["entries"] == self.entries.len(),
            "promise 4: {problems:?} {trial}"
        );
        self.count_what_happened(sim, &payouts);
        Ok(())
    }
}

impl Payouts {
    fn count_what_happened(&self, sim: &Sim, payouts: &[Payout]) {
        let steps = sim.world.docs("payout#");
        for observation in steps.iter().map(|step| &step["observation"]) {
            let detail = observation["detail"].as_str().unwrap_or_default();
            match observation["finding"].as_str() {
                Some("not_found") => sim.chaos.count("provider said not found"),
                Some("rejected") => sim.chaos.count("provider rejected an attempt"),
                _ if detail.starts_with("HTTP 429") => sim.chaos.count("provider 429"),
                _ if detail.starts_with("HTTP 500") && observation["channel"] == "submit" => {
                    sim.chaos.count("provider 500 stored or replayed")
                }
                _ => {}
            }
        }
        for payout in payouts {
            sim.chaos.count("payouts in all");
            let was_late =
                |step: &Value| step["at"].as_str().and_then(|at| at.parse().ok()) > Some(payout.created_at + DAY);
            let own = sim.world.docs(&format!("payout#{}", payout.id));
            if self.source == "stripe" && own.iter().any(|step| step["from"] == "submitted" && was_late(step)) {
                sim.chaos.count("payout still unknown when the provider forgot its key");
            }
            if payout.state == State::Reversed {
                sim.chaos.count("late return");
            }
        }
    }
}
