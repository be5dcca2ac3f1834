//! Entries that no payout makes: deposits, their corrections, and repayments of debt.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::entry::post_if;
use super::{Account, Book, Entry, EntryKind, Movement, accounts, post};
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::idempotency::{Idempotent, Recorded};
use crate::ids::EntryId;
use crate::keys::Actor;
use crate::money::{Decimal, Money};
use crate::store::{Condition, Item, Key, Outcome, Write};

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deposited {
    #[serde(flatten)]
    pub entry: Entry,
    pub amount: Decimal,
}

pub async fn deposit(
    stack: &Stack,
    account: &Account,
    money: Money,
    actor: &Actor,
    call: &Idempotent,
) -> Result<Recorded<Deposited>> {
    let movement = Movement::new(EntryKind::Deposit, &[(Book::Funding, Book::Available, money.amount)]);
    let entry = Entry {
        actor: Some(actor.clone()),
        ..Entry::new(account, movement, stack.host.now(), &stack.host.random_id(), 0)
    };
    let result = Recorded::from(Deposited { entry: entry.clone(), amount: money.amount });
    let mut writes = post(account, &[entry]);
    writes.push(call.record(&result));
    match stack.store.write(&writes).await? {
        Outcome::Written => {
            repay_if_possible(stack, account).await;
            Ok(result)
        }
        Outcome::Blocked(_) => {
            call.first_result(&stack.store).await?.ok_or_else(|| Error::transient("depositing", "try again"))
        }
    }
}

/// Undoes a deposit with an opposite entry, once. A payout's entries change by resolving the payout.
pub async fn correct(
    stack: &Stack,
    client: &str,
    name: &str,
    entry_id: &EntryId,
    reason: &str,
    actor: &Actor,
    call: &Idempotent,
) -> Result<Recorded<Entry>> {
    let balances = accounts::balances(&stack.store, client, name).await?;
    let keys: Vec<_> = balances.iter().map(|balance| balance.account.entry_key(entry_id)).collect();
    let wrong = stack.store.get_many(&keys).await?.pop();
    let wrong: Entry =
        wrong.ok_or_else(|| Code::NotFound.because(format!("account {name} has no entry {entry_id}")))?.doc()?;
    if wrong.movement.kind != EntryKind::Deposit {
        return Err(
            Code::InvalidState.because("only a deposit can be corrected; to undo a payout's entry, resolve the payout")
        );
    }
    let account = &wrong.account;
    let entry = Entry {
        reverses: Some(wrong.id.clone()),
        reason: Some(reason.into()),
        actor: Some(actor.clone()),
        ..Entry::new(account, wrong.movement.opposite(EntryKind::Correction), stack.host.now(), &wrong.id, 0)
    };
    let result = Recorded::from(entry.clone());
    let corrected = Key::new(account.partition(), format!("corrected#{}", wrong.id));
    let only_once = Write::Put(Item::new(&corrected, &entry.id), Condition::Absent);
    let mut writes = post(account, &[entry]);
    writes.extend([only_once, call.record(&result)]);
    let Outcome::Blocked(blocked) = stack.store.write(&writes).await? else { return Ok(result) };
    match call.first_result(&stack.store).await? {
        Some(first) => Ok(first),
        None if blocked.at(&account.balance_key()) && !blocked.at(&corrected) => {
            Err(accounts::insufficient(&stack.store, account, wrong.movement.change(Book::Available)).await?)
        }
        None => Err(Code::InvalidState.because(format!("entry {entry_id} has already been corrected"))),
    }
}

/// Repays as much of the account's debt as it can.
pub async fn repay(stack: &Stack, account: &Account) -> Result<()> {
    let sums = accounts::sums(&stack.store, account).await?;
    let amount = sums.owed.min(sums.available);
    if amount <= Decimal::ZERO {
        return Ok(());
    }
    let movement = Movement::new(EntryKind::Repayment, &[(Book::Available, Book::Receivable, amount)]);
    let entry = Entry::new(account, movement, stack.host.now(), &stack.host.random_id(), 0);
    // If the balance has changed since it was read, the next credit repays instead.
    let unchanged = Condition::AbsentOrAtMost("entries", sums.entries.into());
    stack.store.write(&post_if(account, &[entry], unchanged)).await.map(drop)
}

/// Follows a credit. Safety does not rest on it: a debt limits new payouts until it is repaid.
pub async fn repay_if_possible(stack: &Stack, account: &Account) {
    if let Err(error) = repay(stack, account).await {
        stack.host.warn(&account.account, &error);
    }
}
