//! What people do to a payout: cancel it, resolve it, approve a resolution.

use serde_json::{Value, json};

use super::commit;
use super::rules::Input;
use super::{Payout, Resolution, Verdict, query};
use crate::Stack;
use crate::error::{Code, Result};
use crate::idempotency::Idempotent;
use crate::keys::Actor;
use crate::ledger::accounts;
use crate::store::Contention;

#[derive(serde::Serialize)]
pub enum Action {
    Cancel {
        reason: String,
    },
    Resolve {
        resolution: Resolution,
        dry_run: bool,
    },
    /// `outcome` is the proposal that the approver was shown. A different one is refused.
    Approve {
        reason: String,
        outcome: Option<Verdict>,
    },
}

impl Action {
    pub fn name(&self) -> &'static str {
        match self {
            Self::Cancel { .. } => "cancel",
            Self::Resolve { .. } => "resolve",
            Self::Approve { .. } => "approve",
        }
    }
}

pub struct Request<'a> {
    pub client: Option<&'a str>,
    pub id: &'a str,
    pub actor: &'a Actor,
    pub action: Action,
    pub call: Option<Idempotent>,
}

/// Answers with the payout, the `entries` that the action posts, and its `status`: `applied`, `awaiting_approval`
/// or `preview`.
pub async fn act(stack: &Stack, request: Request<'_>) -> Result<Value> {
    let mut contention = Contention::new(&stack.host);
    loop {
        let payout = query::get(stack, request.client, request.id).await?;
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

async fn try_once(stack: &Stack, payout: &Payout, request: &Request<'_>) -> Result<Option<Value>> {
    let available = accounts::available(&stack.store, &payout.ledger_account()).await?;
    let input = match &request.action {
        Action::Cancel { reason } => Input::Cancel { by: request.actor.clone(), reason: reason.clone() },
        Action::Resolve { resolution, .. } => {
            Input::Resolve { resolution: resolution.clone(), approval: None, available }
        }
        Action::Approve { reason, outcome } => {
            let approval = Some((request.actor.clone(), reason.clone()));
            Input::Resolve { resolution: approvable(payout, request.actor, *outcome)?, approval, available }
        }
    };
    let mut prepared = commit::prepare(stack, payout, &input).await?;
    let entries = json!(prepared.movements);
    let answer = |payout: &Payout, status: &str| {
        let mut result = payout.view();
        (result["status"], result["entries"]) = (status.into(), entries.clone());
        result
    };
    let mut status = "applied";
    if let Action::Resolve { resolution, dry_run } = &request.action {
        if *dry_run {
            return Ok(Some(answer(payout, "preview")));
        }
        if stack.settings.payouts.second_approval
            && (!prepared.movements.is_empty() || resolution.outcome == Verdict::Send)
        {
            (prepared, status) =
                (commit::prepare(stack, payout, &Input::Propose(resolution.clone())).await?, "awaiting_approval");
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

fn approvable(payout: &Payout, approver: &Actor, outcome: Option<Verdict>) -> Result<Resolution> {
    let proposal = payout.proposal.as_ref().filter(|proposal| outcome.is_none_or(|it| it == proposal.outcome));
    let lapsed =
        || Code::InvalidState.because("no such resolution awaits approval; one lapses when the payout changes");
    let proposal = proposal.ok_or_else(lapsed)?;
    if approver.is_related_to(&proposal.by) {
        let message = "a second person must approve: not the resolver's key, one that it made, or one that made it";
        return Err(Code::Forbidden.because(message));
    }
    Ok(proposal.clone())
}
