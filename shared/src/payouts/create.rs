//! Opening a payout. The intent, its idempotency record, its reference and the reservation are one transaction.

use super::approval::{Deed, needs_second_person};
use super::commit;
use super::rules::Input;
use super::view::View;
use super::{Payout, Resolution, Submission, Terms, Verdict, limits, query, reference};
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::idempotency::{self, Idempotent, Recorded};
use crate::ids::{PayoutId, Prefixed};
use crate::keys::{Actor, Role};
use crate::ledger::accounts;
use crate::money::{Decimal, Money};
use crate::providers;
use crate::scope::Scope;
use crate::settings::PayoutSettings;
use crate::store::{Condition, Item, Outcome, Write};
use crate::text::check_name;

/// A payout that is already in flight at the provider.
pub struct Adoption {
    pub provider_payout_id: String,
    pub reason: String,
}

pub struct Request<'a> {
    pub client: &'a str,
    pub actor: &'a Actor,
    pub role: Role,
    pub terms: Terms,
    pub adoption: Option<Adoption>,
    pub call: &'a Idempotent,
}

/// Takes a new payout, or adopts one. Returns it as it was when first accepted.
pub async fn create(stack: &Stack, request: Request<'_>) -> Result<Recorded<View>> {
    let call = request.call;
    match open(stack, request).await {
        // A retry gets its first result even if the settings or the balance have changed since.
        Err(refusal @ Error::Refused { .. }) => call.first_result(&stack.store).await?.ok_or(refusal),
        opened => opened,
    }
}

/// What a second person must agree to before the payout is sent, if anything.
fn unapproved(stack: &Stack, settings: &PayoutSettings, money: Money, by: &Actor, role: Role) -> Option<Resolution> {
    let approve_above = settings.approve_above.of(money.currency);
    let reason = match approve_above {
        Some(limit) if role != Role::Operator => format!("it is over approve_above, {limit}"),
        _ => "an operator made it".into(),
    };
    needs_second_person(stack.settings.payouts.second_approval, role, Deed::Pay { money, approve_above })
        .then(|| Resolution { outcome: Verdict::Send, reason, evidence: String::new(), fee: None, by: by.clone() })
}

async fn open(stack: &Stack, request: Request<'_>) -> Result<Recorded<View>> {
    let Request { client, actor, role, mut terms, adoption, call } = request;
    reference::check(&terms.reference)?;
    check_name("account", &terms.account)?;
    let source = stack.settings.source_of(Scope::Client(client), &terms.source)?;
    let (Some(settings), Some(adapter)) = (&source.payouts, providers::adapter_named(&source.provider.name)) else {
        return Err(
            Code::InvalidRequest.because(format!("source {0} has no [sources.{0}.payouts] settings", source.name))
        );
    };
    terms.source = source.name.clone();
    adapter.check_terms(&terms)?;
    let now = stack.host.now();
    // Derived, so that a retry makes the same payout under the same provider key even if our records were lost.
    let id =
        PayoutId::derived(&[&stack.deployment, client, if adoption.is_some() { "adopt" } else { "pay" }, &call.key]);
    let mut draft = Payout::draft(id, client, &source.provider.name, terms, now);
    let reason = adoption.as_ref().map(|adoption| adoption.reason.clone());
    // An adoption sends nothing, but it charges an account all the same.
    draft.unapproved = unapproved(stack, settings, draft.terms.money, actor, role);
    let guard = match adoption {
        Some(Adoption { provider_payout_id, .. }) => {
            check_name("provider_payout_id", &provider_payout_id)?;
            let link = Item::new(&query::provider_key(&source.name, &provider_payout_id), &draft.id);
            draft.provider_payout_id = Some(provider_payout_id);
            draft.submission = Some(Submission::elsewhere(now, None));
            let taken = Code::InvalidState.because("that provider payout already belongs to a payout here");
            Some((Write::Put(link, Condition::Absent), taken))
        }
        None => limits::count_against_caps(&mut draft, settings)?,
    };
    let mut prepared =
        commit::prepare(stack, &draft, &Input::Open { by: actor.clone(), reason, shortfall: Decimal::ZERO }).await?;
    let result = Recorded::from(prepared.payout.view());
    let reference = query::reference_key(client, &draft.terms.reference);
    prepared.writes.extend([Write::Put(Item::new(&reference, &draft.id), Condition::Absent), call.record(&result)]);
    prepared.writes.extend(guard.iter().map(|(write, _)| write.clone()));
    let Outcome::Blocked(blocked) = stack.store.write(&prepared.writes).await? else {
        prepared.announce_and_wake(stack).await;
        return Ok(result);
    };
    if let Some(existing) = blocked.item(&Payout::key_of(&draft.id)) {
        return repeated(stack, &existing.doc()?, &draft.terms, call).await;
    }
    if let Some(holder) = blocked.item(&reference) {
        let message = format!("payout {} already has this reference", holder.doc::<String>()?);
        return Err(Code::DuplicateReference.because(message));
    }
    match guard {
        Some((write, refusal)) if blocked.at(&write.key()) => Err(refusal),
        _ if blocked.at(&draft.ledger_account().balance_key()) => {
            Err(accounts::insufficient(&stack.store, &draft.ledger_account(), draft.terms.money.amount).await?)
        }
        _ => Err(idempotency::conflict()),
    }
}

/// A payout that was recovered after a restore has no idempotency record, so its terms are compared instead.
async fn repeated(stack: &Stack, existing: &Payout, terms: &Terms, call: &Idempotent) -> Result<Recorded<View>> {
    let theirs = &existing.terms;
    let same = (&theirs.reference, &theirs.account, theirs.money) == (&terms.reference, &terms.account, terms.money)
        && terms.beneficiary.iter().all(|(name, value)| theirs.beneficiary.get(name) == Some(value));
    let recovered = same.then(|| Recorded::from(existing.view()).replayed());
    call.first_result(&stack.store).await?.or(recovered).ok_or_else(idempotency::conflict)
}
