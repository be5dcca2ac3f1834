//! What people do to a payout: cancel it, take it to review, resolve it, approve it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::approval::{Deed, check_second_person, needs_second_person};
use super::commit;
use super::rules::{Approval, Input};
use super::view::View;
use super::{Payout, Resolution, Verdict, query};
use crate::Stack;
use crate::error::{Code, Result};
use crate::idempotency::{Idempotent, Recorded};
use crate::ids::PayoutId;
use crate::keys::{Actor, Role};
use crate::ledger::{Movement, accounts};
use crate::money::{Decimal, Money};
use crate::scope::Scope;
use crate::store::Contention;

/// As JSON it is the request that an `Idempotency-Key` stands for, so what a call leaves out must stay out.
#[derive(Serialize)]
pub enum Action {
    Cancel {
        reason: String,
    },
    Review {
        reason: String,
    },
    Resolve {
        resolution: Resolution,
        dry_run: bool,
    },
    Approve {
        reason: String,
        /// The proposal that the approver was shown. A different one is refused.
        outcome: Option<Verdict>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        dry_run: bool,
    },
}

impl Action {
    fn is_dry_run(&self) -> bool {
        matches!(self, Self::Resolve { dry_run: true, .. } | Self::Approve { dry_run: true, .. })
    }
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cancel { .. } => "cancel",
            Self::Review { .. } => "review",
            Self::Resolve { .. } => "resolve",
            Self::Approve { .. } => "approve",
        }
    }
}

pub struct Request<'a> {
    pub scope: Scope<'a>,
    pub id: &'a PayoutId,
    pub actor: &'a Actor,
    pub role: Role,
    pub action: Action,
    /// The version of the payout that the person saw.
    pub version: Option<u64>,
    pub call: Option<Idempotent>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum ActionStatus {
    Applied,
    AwaitingApproval,
    Preview,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Acted {
    #[serde(flatten)]
    pub payout: View,
    pub status: ActionStatus,
    /// What the action posts to the ledger, or would.
    pub entries: Vec<Movement>,
}

pub async fn act(stack: &Stack, request: Request<'_>) -> Result<Recorded<Acted>> {
    let mut contention = Contention::new(&stack.host);
    loop {
        let payout = query::get(stack, request.scope, request.id).await?;
        if let Some(call) = &request.call
            && let Some(first) = call.first_result(&stack.store).await?
        {
            return Ok(first);
        }
        if let Some(result) = try_once(stack, &payout, &request).await? {
            return Ok(result);
        }
        contention.wait().await?;
    }
}

async fn try_once(stack: &Stack, payout: &Payout, request: &Request<'_>) -> Result<Option<Recorded<Acted>>> {
    if let Some(version) = request.version.filter(|version| !payout.is_as_at(*version)) {
        let message = format!("payout {} has changed since version {version}; look at it again", payout.id);
        return Err(Code::InvalidState.because(message));
    }
    let available = accounts::available(&stack.store, &payout.ledger_account()).await?;
    let mut prepared = commit::prepare(stack, payout, &input_for(payout, request, available)?).await?;
    let entries = prepared.movements.clone();
    let answer =
        |payout: &Payout, status| Recorded::from(Acted { payout: payout.view(), status, entries: entries.clone() });
    if request.action.is_dry_run() {
        return Ok(Some(answer(payout, ActionStatus::Preview)));
    }
    let mut status = ActionStatus::Applied;
    if let Action::Resolve { resolution, .. } = &request.action {
        let moves_money = !entries.is_empty() || resolution.outcome == Verdict::Send;
        if needs_second_person(stack.settings.payouts.second_approval, request.role, Deed::Rule { moves_money }) {
            prepared = commit::prepare(stack, payout, &Input::Propose(resolution.clone())).await?;
            status = ActionStatus::AwaitingApproval;
        }
    }
    let result = answer(&prepared.payout, status);
    prepared.writes.extend(request.call.iter().map(|call| call.record(&result)));
    if !stack.store.write(&prepared.writes).await?.is_written() {
        return Ok(None);
    }
    prepared.announce_and_wake(stack).await;
    Ok(Some(result))
}

fn input_for(payout: &Payout, request: &Request<'_>, available: Decimal) -> Result<Input> {
    let by = request.actor.clone();
    Ok(match &request.action {
        Action::Cancel { reason } => Input::Cancel { by, reason: reason.clone() },
        Action::Review { reason } => Input::RequestReview { by, reason: reason.clone() },
        Action::Resolve { resolution, .. } => {
            Input::Resolve { resolution: with_checked_fee(payout, resolution)?, approval: None, available }
        }
        Action::Approve { reason, outcome, .. } => {
            let proposed = payout.proposed().filter(|proposed| outcome.is_none_or(|it| it == proposed.outcome));
            let lapsed = "nothing of the kind awaits approval; a proposal lapses when the payout changes";
            let proposed = proposed.ok_or_else(|| Code::InvalidState.because(lapsed))?;
            check_second_person(&proposed.by, &by)?;
            let approval = Approval { by, reason: reason.clone() };
            match payout.awaits_approval() {
                true => Input::Approve(approval),
                false => Input::Resolve { resolution: proposed.clone(), approval: Some(approval), available },
            }
        }
    })
}

fn with_checked_fee(payout: &Payout, resolution: &Resolution) -> Result<Resolution> {
    match resolution.fee {
        Some(_) if resolution.outcome != Verdict::Succeeded => {
            return Err(Code::InvalidRequest.because("only a payout that has succeeded has a fee"));
        }
        Some(fee) if !fee.is_zero() => Money::payable(fee, payout.terms.money.currency).map(drop)?,
        _ => {}
    }
    Ok(resolution.clone())
}
