//! Balances and statements.

use jiff::Timestamp;
use platform::store::{Item, Listing, Page, PageRequest, Range, Store};
use rules::ids::EntryId;
use rules::ledger::{Account, Book, Entry};
use rules::money::{Currency, Decimal, at_scale};
use rules::scope::Scope;
use rules::{Code, Error, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::{balance_key, entry_key, partition};

const READ_CHUNK: usize = 1000;
const MAX_CHUNKS_BACK: usize = 5;

/// The sum of some of an account's entries.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sums {
    pub available: Decimal,
    pub reserved: Decimal,
    /// What has left that the balance could not cover. It is repaid from whatever comes in next.
    #[serde(skip_serializing_if = "Decimal::is_zero", default)]
    pub owed: Decimal,
    #[serde(skip_serializing_if = "is_zero", default)]
    pub entries: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Sums {
    pub(crate) fn of(balance: &Item) -> Result<Self> {
        let entries = balance.number("entries")?.try_into().unwrap_or_default();
        Ok(Self {
            available: balance.number("available")?,
            reserved: balance.number("reserved")?,
            owed: balance.number("owed")?,
            entries,
        })
    }

    /// It saturates, since the sums so far may come from a caller's cursor.
    pub(crate) fn plus(self, entry: &Entry) -> Self {
        Self {
            available: self.available.saturating_add(entry.movement.change(Book::Available)),
            reserved: self.reserved.saturating_add(entry.movement.change(Book::Reserved)),
            owed: self.owed.saturating_sub(entry.movement.change(Book::Receivable)),
            entries: self.entries.saturating_add(1),
        }
    }

    fn shown(self, currency: Currency) -> Self {
        Self {
            available: at_scale(self.available, currency),
            reserved: at_scale(self.reserved, currency),
            owed: at_scale(self.owed, currency),
            entries: 0,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct Balance {
    #[serde(flatten)]
    pub account: Account,
    #[serde(flatten)]
    pub sums: Sums,
}

impl Balance {
    fn read(item: &Item) -> Result<Self> {
        let account: Account = item.doc()?;
        Ok(Self { sums: Sums::of(item)?.shown(account.currency), account })
    }
}

pub async fn balances(store: &Store, client: &str, account: &str) -> Result<Vec<Balance>> {
    let items = store.range(Range::prefixed(partition(client, account), "balance#")).await?;
    if items.is_empty() {
        return Err(Code::NotFound.because(format!("client {client} has no account {account}; a deposit opens it")));
    }
    items.iter().map(Balance::read).collect()
}

pub(crate) async fn sums(store: &Store, account: &Account) -> Result<Sums> {
    store.get(&balance_key(account)).await?.as_ref().map_or(Ok(Sums::default()), Sums::of)
}

pub async fn available(store: &Store, account: &Account) -> Result<Decimal> {
    Ok(sums(store, account).await?.available)
}

/// The refusal for a debit that `account` cannot cover.
pub async fn insufficient(store: &Store, account: &Account, needed: Decimal) -> Result<Error> {
    let (Sums { available, owed, .. }, currency) =
        (sums(store, account).await?.shown(account.currency), account.currency.code());
    let debt = if owed.is_zero() { String::new() } else { format!(" and owes {owed}") };
    let message =
        format!("account {} has {available} {currency} available{debt}, and this needs {needed}", account.account);
    Ok(Code::InsufficientFunds.because(message))
}

pub fn listing(scope: Scope<'_>) -> Listing {
    Listing::owned("accounts", scope).oldest_first()
}

pub async fn list(store: &Store, scope: Scope<'_>, page: &PageRequest) -> Result<Page<Balance>> {
    let Page { data, next_cursor } = store.list(&listing(scope), page).await?;
    Ok(Page { data: data.iter().map(Balance::read).collect::<Result<_>>()?, next_cursor })
}

/// How far a reading of an account's entries, oldest first, has come.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Progress {
    after: Option<EntryId>,
    pub(crate) sums: Sums,
}

impl Progress {
    /// The next entries made before `until`.
    pub async fn read(
        &self,
        store: &Store,
        account: &Account,
        until: Option<Timestamp>,
        limit: usize,
    ) -> Result<Vec<Entry>> {
        let last = entry_key(account, &until.map_or("~".into(), Entry::first_id_at)).sk;
        let range = Range::between(
            partition(&account.client, &account.account),
            entry_key(account, &EntryId::default()).sk,
            last,
        )
        .limit(limit);
        store.range_docs(range.after(&entry_key(account, &self.after.clone().unwrap_or_default()).sk)).await
    }

    /// Leaves out the entries made before `since`, whose sums it then lacks.
    pub fn start_no_earlier_than(&mut self, since: Option<Timestamp>) {
        self.after = self.after.take().max(since.map(Entry::first_id_at));
    }

    pub fn pass(&mut self, entry: &Entry) {
        self.after = Some(entry.id.clone());
        self.sums = self.sums.plus(entry);
    }

    /// Passes a chunk of the entries made before `until`. True when none is left.
    pub(crate) async fn skip(&mut self, store: &Store, account: &Account, until: Option<Timestamp>) -> Result<bool> {
        let entries = self.read(store, account, until, READ_CHUNK).await?;
        entries.iter().for_each(|entry| self.pass(entry));
        Ok(entries.len() < READ_CHUNK)
    }
}

/// An entry, with the balance after it.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct StatementLine {
    #[serde(flatten)]
    pub entry: Entry,
    pub available_change: Decimal,
    /// The balance after this entry.
    pub balance: Sums,
}

/// The balance at a recent time: the balance now, less the entries since. `None` if they are many, or keep coming.
async fn counted_back(store: &Store, account: &Account, since: Timestamp) -> Result<Option<Progress>> {
    let mut opening = Progress::default();
    opening.start_no_earlier_than(Some(since));
    for _ in 0..3 {
        let (now, mut recent) = (sums(store, account).await?, opening.clone());
        let mut chunks = 0..MAX_CHUNKS_BACK;
        while !recent.skip(store, account, None).await? {
            if chunks.next().is_none() {
                return Ok(None);
            }
        }
        if sums(store, account).await? == now {
            let Sums { available, reserved, owed, .. } = recent.sums;
            opening.sums = Sums {
                available: now.available - available,
                reserved: now.reserved - reserved,
                owed: now.owed - owed,
                entries: 0,
            };
            return Ok(Some(opening));
        }
    }
    Ok(None)
}

/// One page of an account's entries from `since` up to `until`, oldest first, each with the balance after it.
pub async fn statement(
    store: &Store,
    account: &Account,
    since: Option<Timestamp>,
    until: Option<Timestamp>,
    page: &PageRequest,
) -> Result<Page<StatementLine>> {
    let mut progress: Progress = match (page.position()?, since) {
        (None, Some(since)) => counted_back(store, account, since).await?.unwrap_or_default(),
        (position, _) => position.unwrap_or_default(),
    };
    // Failing that, the opening balance is the sum of all that came before. A long history takes several empty pages to pass.
    if since.is_some() && !progress.skip(store, account, since).await? {
        return Ok(Page { data: Vec::new(), next_cursor: Some(Page::cursor(&progress)) });
    }
    let mut entries = progress.read(store, account, until, page.limit + 1).await?;
    let has_more = entries.len() > page.limit;
    entries.truncate(page.limit);
    let lines = entries.into_iter().map(|entry| {
        progress.pass(&entry);
        let available_change = at_scale(entry.movement.change(Book::Available), account.currency);
        StatementLine { entry, available_change, balance: progress.sums.shown(account.currency) }
    });
    Ok(Page { data: lines.collect(), next_cursor: has_more.then(|| Page::cursor(&progress)) })
}
