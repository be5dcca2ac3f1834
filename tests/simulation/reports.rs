//! Uploads the provider's true books as a report, which may be out of date by the time that it is matched.

use anyhow::{Result, ensure};
use async_trait::async_trait;
use serde_json::{Value, json};
use settlehook::sandbox::Phase;
use shared::platform::queue::Queue;
use shared::rules::money::Decimal;

use super::{Sim, Workload};
use crate::world::ADMIN;

#[derive(Default)]
pub struct Reports {
    /// Each job, with how many of its lines are ours.
    accepted: Vec<(Value, usize)>,
}

#[async_trait(?Send)]
impl Workload for Reports {
    async fn act(&mut self, sim: &Sim, is_calm: bool) {
        let paying = sim.world.sandboxes.iter().find(|(_, provider)| !provider.payouts().is_empty());
        let Some((source, provider)) = paying.filter(|_| !is_calm && self.accepted.len() < 2 && sim.chaos.one_in(2))
        else {
            return;
        };
        let mut csv = "provider_payout_id,reference,amount,currency,status\npo_stranger,,1.00,USD,paid\n".to_owned();
        for payout in provider.payouts() {
            let id = if sim.chaos.one_in(3) { "" } else { &payout.id };
            let status = match payout.phase {
                Phase::Open => "pending",
                Phase::Paid => "paid",
                Phase::Failed => "failed",
                Phase::Returned => "returned",
            };
            csv += &format!(
                "{id},{},{},{},{status}\n",
                payout.metadata["settlehook_reference"],
                Decimal::new(payout.amount, 2),
                payout.currency
            );
        }
        sim.chaos.count("reports in all");
        let (params, ours) = (json!({"source": source}).to_string(), csv.lines().count() - 2);
        let answer = sim
            .world
            .submit(ADMIN, &[("kind", "reconcile"), ("params", &params)], &[("report.csv", csv.as_bytes())])
            .await;
        self.accepted.extend((answer.status == 202).then_some((answer.json, ours)));
    }

    async fn check_at_rest(&self, sim: &Sim) -> Result<()> {
        let output = sim.world.messages(Queue::Output).await;
        for (job, ours) in &self.accepted {
            let ended = output
                .iter()
                .map(|message| &message["data"])
                .find(|data| data["id"] == job["id"] && data["finished_at"].is_string());
            let ended = ended.ok_or_else(|| anyhow::anyhow!("stuck: {} never ends", job["id"]))?;
            let counts = &ended["result"]["counts"];
            let is_right = counts["matched"] == *ours && counts["unknown_to_us"] == 1 && ended["result"]["breaks"] == 1;
            ensure!(
                is_right || ended["error"]["code"] == "RETRIES_EXHAUSTED",
                "a true report with {ours} lines of ours came to {ended}"
            );
        }
        ensure!(sim.world.docs("break#").len() <= 1, "a true report opened a break on a payout of ours");
        Ok(())
    }
}
