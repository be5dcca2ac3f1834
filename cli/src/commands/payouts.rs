use std::io::IsTerminal;

use http::Method;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use shared::money::parse_decimal;
use shared::text::sha256;

use super::args::{Period, id, time};
use super::remote::Remote;
use super::{Exit, verdict};
use crate::screen::{self, items, say, text};

const PAUSES: &str = "source since=at by=by/name reason";

#[derive(clap::Args, Serialize)]
pub struct Terms {
    /// Your own id for this payment; no two payouts share one
    #[arg(long)]
    reference: String,
    /// The ledger account that pays
    #[arg(long)]
    account: String,
    #[arg(long)]
    source: String,
    /// In major units, as in 12.50
    #[arg(long)]
    amount: String,
    #[arg(long)]
    currency: String,
    /// A field of the beneficiary: destination=ba_…, account=acct_… or fund_account_id=fa_…
    #[arg(long = "to", value_name = "FIELD=ID", required = true, value_parser = field)]
    #[serde(skip)]
    beneficiary: Vec<(String, String)>,
    #[arg(long)]
    rail: Option<String>,
    /// The Idempotency-Key [default: derived from the reference, so running the command again is safe]
    #[arg(long)]
    #[serde(skip)]
    key: Option<String>,
}

fn field(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, id)| (name.into(), id.into())).ok_or("expected FIELD=ID, as in destination=ba_123")
}

impl Terms {
    fn request(self) -> (Value, String) {
        let mut body = json!(self);
        body["beneficiary"] = self.beneficiary.into_iter().collect();
        (body, self.key.unwrap_or_else(|| format!("reference-{}", sha256(self.reference.as_bytes()))))
    }
}

#[derive(clap::Args)]
pub struct Decide {
    #[arg(value_parser = id)]
    id: String,
    #[arg(long)]
    reason: String,
}

#[derive(clap::Args, Serialize)]
pub struct Scope {
    /// [default: every source]
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    reason: String,
}

#[derive(clap::Subcommand)]
pub enum Action {
    /// Reserve funds and pay them out
    #[command(
        after_help = "Example:\n  settlehook payouts create --reference inv-1 --account seller-1 --source stripe \\\n    \
        --amount 40.00 --currency USD --to destination=ba_123"
    )]
    Create(Terms),
    /// List payouts, newest first
    List {
        #[arg(long)]
        state: Option<String>,
        #[arg(long)]
        source: Option<String>,
        #[arg(long)]
        reference: Option<String>,
        #[command(flatten)]
        period: Period,
        #[arg(long, default_value_t = 50)]
        limit: usize,
    },
    /// Show one payout with its timeline and entries
    Show {
        #[arg(value_parser = id)]
        id: String,
    },
    /// List the payouts that wait for a person
    Review {
        #[arg(long, default_value = "age", value_parser = ["age", "value"])]
        by: String,
    },
    /// Cancel a payout that has not been sent
    Cancel(Decide),
    /// Rule on a payout's outcome, after seeing the entries that this posts
    Resolve {
        #[command(flatten)]
        decide: Decide,
        #[arg(long, value_parser = ["succeeded", "failed", "send"])]
        outcome: String,
        /// What shows it, such as a statement line or a support ticket
        #[arg(long)]
        evidence: String,
        /// Do not ask before going ahead
        #[arg(long)]
        yes: bool,
    },
    /// Approve another person's resolution
    Approve {
        #[command(flatten)]
        decide: Decide,
        /// Do not ask before going ahead
        #[arg(long)]
        yes: bool,
    },
    /// Take over a payout that is already in flight at the provider, and debit it
    Adopt {
        #[command(flatten)]
        terms: Terms,
        #[arg(long)]
        provider_payout_id: String,
        #[arg(long)]
        reason: String,
    },
    /// Stop sending. Webhooks and polling go on
    Pause(Scope),
    /// Lift a pause
    Resume(Scope),
    /// List the pauses in force
    Pauses,
    /// After restoring the table: adopt and debit what the provider has paid since the restore point
    Recover {
        #[arg(long)]
        source: String,
        /// The restore point
        #[arg(long, value_parser = time)]
        since: Timestamp,
        #[arg(long)]
        reason: String,
        /// Leave out Stripe's connected accounts
        #[arg(long)]
        own_account_only: bool,
    },
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Create(terms) => {
                let (body, key) = terms.request();
                remote.show(&remote.post_once("/v1/payouts", body, &key).await?, show)
            }
            Self::Adopt { terms, provider_payout_id, reason } => {
                let (mut body, key) = terms.request();
                (body["provider_payout_id"], body["reason"]) = (provider_payout_id.into(), reason.into());
                remote.show(&remote.post_once("/v1/payouts/adopt", body, &key).await?, show)
            }
            Self::List { state, source, reference, period, limit } => {
                let query = json!({"state": state, "source": source, "reference": reference, "since": period.since, "until": period.until});
                remote
                    .show_list(
                        "/v1/payouts",
                        query,
                        limit,
                        "id reference state funds amount currency source created_at",
                        "payouts",
                    )
                    .await
            }
            Self::Show { id } => remote.show(&remote.get(&format!("/v1/payouts/{id}"), Value::Null).await?, show),
            Self::Review { by } => {
                let mut payouts =
                    remote.list("/v1/payouts", json!({"state": "review", "order": "oldest"}), usize::MAX).await?;
                if by == "value" {
                    payouts.sort_by_key(|payout| {
                        (text(&payout["currency"]), std::cmp::Reverse(parse_decimal(&text(&payout["amount"])).ok()))
                    });
                }
                let columns = "id created_at amount currency funds reason=review/reason proposed=proposal/outcome detail=review/detail";
                remote.show_rows(payouts, columns, "payouts in review")
            }
            Self::Cancel(Decide { id, reason }) => {
                remote.show(&remote.post(&format!("/v1/payouts/{id}/cancel"), json!({"reason": reason})).await?, show)
            }
            Self::Resolve { decide: Decide { id, reason }, outcome, evidence, yes } => {
                let ruling = json!({"outcome": outcome, "reason": reason, "evidence": evidence});
                decide(&remote, &id, "resolve", ruling.clone(), ruling, yes).await
            }
            Self::Approve { decide: Decide { id, reason }, yes } => {
                let proposal = remote.get(&format!("/v1/payouts/{id}"), Value::Null).await?["proposal"].take();
                anyhow::ensure!(
                    !proposal.is_null(),
                    "no resolution of {id} awaits approval; one lapses when the payout changes"
                );
                let ruling = json!({"outcome": proposal["outcome"], "reason": proposal["reason"], "evidence": proposal["evidence"]});
                decide(&remote, &id, "approve", ruling, json!({"reason": reason, "outcome": proposal["outcome"]}), yes)
                    .await
            }
            Self::Pause(scope) => show_pauses(&remote, remote.post("/v1/payouts/pause", json!(scope)).await?),
            Self::Resume(scope) => show_pauses(&remote, remote.post("/v1/payouts/resume", json!(scope)).await?),
            Self::Pauses => show_pauses(&remote, remote.get("/v1/payouts/pauses", Value::Null).await?),
            Self::Recover { source, since, reason, own_account_only } => {
                let request =
                    json!({"source": source, "since": since, "reason": reason, "own_account_only": own_account_only});
                let done = remote.gather(Method::POST, "/v1/payouts/recover", request).await?;
                remote.show(&done, |done| {
                    say(format!("{} payouts adopted and debited.", items(&done["adopted"]).len()));
                    screen::fields(done, "adopted known not_ours held_back unreadable");
                })?;
                verdict(items(&done["unreadable"]).is_empty())
            }
        }
    }
}

fn show_pauses(remote: &Remote, mut pauses: Value) -> Exit {
    let mut rows = pauses["data"].as_array_mut().map(std::mem::take).unwrap_or_default();
    if !remote.json {
        rows.iter_mut().filter(|pause| pause["source"].is_null()).for_each(|pause| pause["source"] = "(all)".into());
    }
    remote.show_rows(rows, PAUSES, "pauses: payouts are being sent")
}

/// Shows what `ruling` would post, asks, and then posts `body` to `action`.
async fn decide(remote: &Remote, id: &str, action: &str, mut ruling: Value, body: Value, yes: bool) -> Exit {
    ruling["dry_run"] = true.into();
    let preview = remote.post(&format!("/v1/payouts/{id}/resolve"), ruling).await?;
    if !yes {
        remote.show(&preview, |preview| {
            show(preview);
            if items(&preview["entries"]).is_empty() {
                say("\nThis posts no entries.");
            }
        })?;
        anyhow::ensure!(
            std::io::stdin().is_terminal(),
            "nothing was changed; add --yes to {action} with the entries above"
        );
        eprint!("\n{action} with the entries above? [y/N] ");
        if !std::io::stdin().lines().next().transpose()?.is_some_and(|answer| answer.trim().eq_ignore_ascii_case("y")) {
            anyhow::bail!("nothing was changed");
        }
    }
    remote.show(&remote.post(&format!("/v1/payouts/{id}/{action}"), body).await?, |result| {
        show(result);
        if result["status"] == "awaiting_approval" {
            say(format!("\nNothing is posted until a second person runs: settlehook payouts approve {id} --reason …"));
        }
    })
}

pub fn show(payout: &Value) {
    let fields = "id reference state funds amount currency fee account source beneficiary destination provider_payout_id provider_status \
        failure_reason review=review/reason because=review/detail also=review/also proposed=proposal/outcome proposed_by=proposal/by/name \
        proposed_for=proposal/reason evidence=proposal/evidence waiting_for next_check_at";
    screen::fields(payout, fields);
    let legs = super::ledger::legs(items(&payout["entries"]));
    for (rows, columns) in
        [(items(&payout["timeline"]), "at channel state funds why"), (&legs, "entry=kind book debit credit")]
    {
        if !rows.is_empty() {
            say("");
            screen::table(rows, columns);
        }
    }
}
