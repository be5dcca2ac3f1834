//! Where an account's items are in the table.

use platform::store::{Index, Key, Listing, shards};
use rules::ids::EntryId;
use rules::ledger::Account;

/// Holds the account in every currency.
pub fn partition(client: &str, account: &str) -> String {
    format!("account#{client}#{account}")
}

fn key(account: &Account, sk: String) -> Key {
    Key::new(partition(&account.client, &account.account), sk)
}

pub fn balance_key(account: &Account) -> Key {
    key(account, format!("balance#{}", account.currency.code()))
}

pub fn entry_key(account: &Account, id: &EntryId) -> Key {
    key(account, format!("entry#{}#{id}", account.currency.code()))
}

/// The item that lets a deposit be corrected only once.
pub fn corrected_key(account: &Account, id: &EntryId) -> Key {
    key(account, format!("corrected#{id}"))
}

pub fn all_entries() -> Listing {
    Listing::new(Index::All, shards("entries")).oldest_first()
}
