//! Entries that no payout makes: deposits, their corrections, and repayments of debt.

use platform::host::Host;
use platform::store::{Condition, Item, Outcome, Store, Write};
use rules::access::Actor;
use rules::ids::EntryId;
use rules::ledger::{Account, Book, Entry, EntryKind, Movement};
use rules::money::{Decimal, Money};
use rules::{Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::accounts;
use super::keys::{balance_key, corrected_key, entry_key};
use super::posting::{post, post_if};
use crate::idempotency::{Idempotent, Recorded};
use crate::stack::Stack;

/// The entry that a deposit posted.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Deposited {
    #[serde(flatten)]
    pub entry: Entry,
    pub amount: Decimal,
}

pub async fn deposit(
    store: &Store,
    host: &Host,
    account: &Account,
    money: Money,
    actor: &Actor,
    call: &Idempotent,
) -> Result<Recorded<Deposited>> {
    let movement = Movement::new(EntryKind::Deposit, &[(Book::Funding, Book::Available, money.amount)]);
    let entry = Entry { actor: Some(actor.clone()), ..Entry::new(account, movement, host.now(), &host.random_id(), 0) };
    let result = Recorded::from(Deposited { entry: entry.clone(), amount: money.amount });
    let mut writes = post(account, &[entry]);
    writes.push(call.record(&result));
    match store.write(&writes).await? {
        Outcome::Written => {
            repay_if_possible(store, host, account).await;
            Ok(result)
        }
        Outcome::Blocked(_) => {
            call.first_result(store).await?.ok_or_else(|| Error::transient("depositing", "try again"))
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
    let (store, host) = (&stack.store, &stack.host);
    let balances = accounts::balances(store, client, name).await?;
    let keys: Vec<_> = balances.iter().map(|balance| entry_key(&balance.account, entry_id)).collect();
    let wrong = store.get_many(&keys).await?.pop();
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
        ..Entry::new(account, wrong.movement.opposite(EntryKind::Correction), host.now(), &wrong.id, 0)
    };
    let result = Recorded::from(entry.clone());
    let corrected = corrected_key(account, &wrong.id);
    let only_once = Write::Put(Item::new(&corrected, &entry.id), Condition::Absent);
    let mut writes = post(account, &[entry]);
    writes.extend([only_once, call.record(&result)]);
    let Outcome::Blocked(blocked) = store.write(&writes).await? else { return Ok(result) };
    match call.first_result(store).await? {
        Some(first) => Ok(first),
        None if blocked.at(&balance_key(account)) && !blocked.at(&corrected) => {
            Err(accounts::insufficient(store, account, wrong.movement.change(Book::Available)).await?)
        }
        None => Err(Code::InvalidState.because(format!("entry {entry_id} has already been corrected"))),
    }
}

/// Repays as much of the account's debt as it can.
pub async fn repay(store: &Store, host: &Host, account: &Account) -> Result<()> {
    let sums = accounts::sums(store, account).await?;
    let amount = sums.owed.min(sums.available);
    if amount <= Decimal::ZERO {
        return Ok(());
    }
    let movement = Movement::new(EntryKind::Repayment, &[(Book::Available, Book::Receivable, amount)]);
    let entry = Entry::new(account, movement, host.now(), &host.random_id(), 0);
    // If the balance has changed since it was read, the next credit repays instead.
    let unchanged = Condition::AbsentOrAtMost("entries", sums.entries.into());
    store.write(&post_if(account, &[entry], unchanged)).await.map(drop)
}

/// Follows a credit. Safety does not rest on it: a debt limits new payouts until it is repaid.
pub async fn repay_if_possible(store: &Store, host: &Host, account: &Account) {
    if let Err(error) = repay(store, host, account).await {
        host.warn(&account.account, &error);
    }
}
