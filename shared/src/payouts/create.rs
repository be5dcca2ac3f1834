//! Opening a payout. The intent, its idempotency record, its reference and the reservation are one transaction.

use super::commit::{self, BALANCE, PAYOUT};
use super::rules::Input;
use super::view::View;
use super::{Payout, Submission, Terms, limits, providers, query};
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::idempotency::{self, Idempotent, Recorded};
use crate::keys::Actor;
use crate::ledger::accounts;
use crate::money::Decimal;
use crate::store::{Condition, Item, Outcome, Write};
use crate::text::{check_name, check_text, derived_id};

/// A payout that is already in flight at the provider.
pub struct Adoption {
    pub provider_payout_id: String,
    pub reason: String,
}

/// Takes a new payout, or adopts one. Returns it as it was when first accepted.
pub async fn create(
    stack: &Stack,
    client: &str,
    actor: &Actor,
    terms: Terms,
    adoption: Option<Adoption>,
    call: &Idempotent,
) -> Result<Recorded<View>> {
    match open(stack, client, actor, terms, adoption, call).await {
        // A retry gets its first result even if the settings or the balance have changed since.
        Err(refusal @ Error::Refused { .. }) => call.first_result(&stack.store).await?.ok_or(refusal),
        opened => opened,
    }
}

async fn open(
    stack: &Stack,
    client: &str,
    actor: &Actor,
    terms: Terms,
    adoption: Option<Adoption>,
    call: &Idempotent,
) -> Result<Recorded<View>> {
    check_text("reference", &terms.reference, 200)?;
    check_name("account", &terms.account)?;
    let source = stack.settings.source_of(Some(client), &terms.source)?;
    let (Some(settings), Some(adapter)) = (&source.payouts, providers::named(&source.provider.name)) else {
        return Err(
            Code::InvalidRequest.because(format!("source {0} has no [sources.{0}.payouts] settings", source.name))
        );
    };
    adapter.check_terms(&terms)?;
    let now = stack.host.now();
    // Derived, so that a retry makes the same payout under the same provider key even if our records were lost.
    let id = derived_id(
        Payout::ID_PREFIX,
        &[&stack.deployment, client, if adoption.is_some() { "adopt" } else { "pay" }, &call.key],
    );
    let mut draft = Payout::draft(id, client, &source.provider.name, terms, now);
    let reason = adoption.as_ref().map(|adoption| adoption.reason.clone());
    let guard = match adoption {
        Some(Adoption { provider_payout_id, .. }) => {
            check_name("provider_payout_id", &provider_payout_id)?;
            let link = Item::new(&query::provider_key(&source.name, &provider_payout_id), &draft.id);
            (draft.provider_payout_id, draft.submission) =
                (Some(provider_payout_id), Some(Submission::elsewhere(now, None)));
            let taken = Code::InvalidState.because("that provider payout already belongs to a payout here");
            Some((Write::Put(link, Condition::Absent), taken))
        }
        None => limits::count_against_caps(&source.name, settings, draft.terms.money, now)?,
    };
    let mut prepared =
        commit::prepare(stack, &draft, &Input::Open { by: actor.clone(), reason, shortfall: Decimal::ZERO }).await?;
    let result = Recorded::from(prepared.payout.view());
    let reference_at = prepared.writes.len();
    let reference = Item::new(&query::reference_key(client, &draft.terms.reference), &draft.id);
    let (guard, guard_refusal) = guard.unzip();
    prepared.writes.extend([Write::Put(reference, Condition::Absent), call.record(&result)].into_iter().chain(guard));
    let Outcome::Blocked(blocked) = stack.store.write(&prepared.writes).await? else {
        prepared.announce_and_wake(stack).await;
        return Ok(result);
    };
    if let Some(existing) = blocked.item(PAYOUT) {
        return repeated(stack, &existing.doc()?, &draft.terms, call).await;
    }
    if let Some(holder) = blocked.item(reference_at) {
        let message = format!("payout {} already has this reference", holder.doc::<String>()?);
        return Err(Code::DuplicateReference.because(message));
    }
    match guard_refusal {
        Some(refusal) if blocked.at(reference_at + 2) => Err(refusal),
        _ if blocked.at(BALANCE) => {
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
    call.first_result(&stack.store).await?.or(same.then(|| existing.view().into())).ok_or_else(idempotency::conflict)
}
