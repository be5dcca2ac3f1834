mod pauses;

use http::Method;
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};
use shared::money::parse_decimal;
use shared::text::sha256;

use super::args::{Period, id, time};
use super::erase::Erase;
use super::remote::Remote;
use super::{Exit, verdict};
use crate::client::Posted;
use crate::confirm;
use crate::screen::{self, items, say, text};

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

#[derive(clap::Args)]
pub struct Seen {
    /// The version that `payouts show` gave [default: the present one, which is shown first]
    #[arg(long)]
    version: Option<u64>,
    /// Do not ask before going ahead
    #[arg(long)]
    yes: bool,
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
    /// List the payouts that wait for a person, or take a stuck one to review
    Review {
        /// The payout to take to review
        #[arg(value_parser = id, requires = "reason")]
        id: Option<String>,
        #[arg(long, requires = "id")]
        reason: Option<String>,
        #[arg(long, default_value = "age", value_parser = ["age", "value"])]
        by: String,
    },
    /// Cancel a payout that the provider cannot have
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
        /// With `succeeded`: the fee that it really had
        #[arg(long)]
        fee: Option<String>,
        #[command(flatten)]
        seen: Seen,
    },
    /// Approve another person's payout or resolution
    Approve {
        #[command(flatten)]
        decide: Decide,
        #[command(flatten)]
        seen: Seen,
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
    Pause(pauses::Scope),
    /// Lift a pause
    Resume(pauses::Resume),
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
    /// Erase a finished payout's raw provider replies and webhooks
    Erase(Erase),
}

impl Action {
    pub async fn run(self, remote: Remote) -> Exit {
        match self {
            Self::Create(terms) => {
                let (body, key) = terms.request();
                open(&remote, "/v1/payouts", body, &key).await
            }
            Self::Adopt { terms, provider_payout_id, reason } => {
                let (mut body, key) = terms.request();
                (body["provider_payout_id"], body["reason"]) = (provider_payout_id.into(), reason.into());
                open(&remote, "/v1/payouts/adopt", body, &key).await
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
            Self::Review { id: Some(id), reason, .. } => {
                remote.show(&remote.post(&format!("/v1/payouts/{id}/review"), json!({"reason": reason})).await?, show)
            }
            Self::Review { by, .. } => {
                let mut payouts =
                    remote.list("/v1/payouts", json!({"state": "review", "order": "oldest"}), usize::MAX).await?;
                let unapproved = json!({"state": "created", "awaiting_approval": true, "order": "oldest"});
                payouts.extend(remote.list("/v1/payouts", unapproved, usize::MAX).await?);
                if by == "value" {
                    payouts.sort_by_key(|payout| {
                        (text(&payout["currency"]), std::cmp::Reverse(parse_decimal(&text(&payout["amount"])).ok()))
                    });
                }
                let columns = "id created_at amount currency funds reason=review/reason proposed=proposal/outcome detail=review/detail waiting_for";
                remote.show_rows(payouts, columns, "payouts in review")
            }
            Self::Cancel(Decide { id, reason }) => {
                remote.show(&remote.post(&format!("/v1/payouts/{id}/cancel"), json!({"reason": reason})).await?, show)
            }
            Self::Resolve { decide: Decide { id, reason }, outcome, evidence, fee, seen } => {
                let ruling = json!({"outcome": outcome, "reason": reason, "evidence": evidence, "fee": fee});
                decide(&remote, &id, "resolve", ruling, seen).await
            }
            Self::Approve { decide: Decide { id, reason }, seen } => {
                decide(&remote, &id, "approve", json!({"reason": reason}), seen).await
            }
            Self::Pause(scope) => pauses::show(&remote, remote.post("/v1/payouts/pause", json!(scope)).await?),
            Self::Resume(resume) => resume.run(&remote).await,
            Self::Pauses => pauses::show(&remote, remote.get("/v1/payouts/pauses", Value::Null).await?),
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
            Self::Erase(erase) => erase.run(&remote, "payouts").await,
        }
    }
}

/// Creates or adopts. A repeat is answered with the payout as it first was, so the present one is shown in its place.
async fn open(remote: &Remote, path: &str, body: Value, key: &str) -> Exit {
    let Posted { answer: mut payout, is_replay } = remote.post_keyed(path, body, key).await?;
    if is_replay {
        if !remote.json {
            say("This payout was made before, and nothing new was done. This is how it stands now.\n");
        }
        payout = remote.get(&format!("/v1/payouts/{}", text(&payout["id"])), Value::Null).await?;
    }
    remote.show(&payout, show_with_next_step)
}

/// Shows what `action` would post, asks, and then acts on the very version that was shown.
async fn decide(remote: &Remote, id: &str, action: &str, mut body: Value, seen: Seen) -> Exit {
    let path = format!("/v1/payouts/{id}/{action}");
    body["version"] = json!(seen.version);
    let mut dry_run = body.clone();
    dry_run["dry_run"] = true.into();
    let preview = remote.post(&path, dry_run).await?;
    if !seen.yes {
        remote.show(&preview, |preview| {
            show(preview);
            if items(&preview["entries"]).is_empty() {
                say("\nThis posts no entries.");
            }
        })?;
        confirm::ask(&format!("{action} it as above"))?;
    }
    body["version"] = preview["version"].clone();
    remote.show(&remote.post(&path, body).await?, show_with_next_step)
}

fn show_with_next_step(payout: &Value) {
    show(payout);
    if !payout["proposal"].is_null() {
        let (id, version) = (text(&payout["id"]), &payout["version"]);
        say(format!(
            "\nIt waits until a second person runs: settlehook payouts approve {id} --version {version} --reason …"
        ));
    }
}

pub fn show(payout: &Value) {
    let fields = "id version reference state funds amount currency fee account source beneficiary destination provider_payout_id provider_status \
        failure_reason review=review/reason because=review/detail also=review/also proposed=proposal/outcome proposed_by=proposal/by/name \
        proposed_for=proposal/reason proposed_fee=proposal/fee evidence=proposal/evidence waiting_for next_check_at";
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
