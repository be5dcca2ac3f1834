//! Totals by period, and the trial balance that they make quick at any age.
//!
//! Each entry is posted with a *staged* copy. The roll-up deletes copies and adds them to the totals of their year,
//! month, day, hour and minute in one transaction, so every entry is counted in exactly one of the two places.

use std::collections::{BTreeMap, BTreeSet};

use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use platform::host::Host;
use platform::store::{Condition, Contention, Item, Key, Range, Store, Write, shard, shards};
use rules::Result;
use rules::ids::EntryId;
use rules::ledger::{Book, Entry, Side};
use rules::money::{Currency, Decimal, at_scale};
use rules::text::{sha256, sortable};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::keys::all_entries;
use crate::stack::Stack;

/// A period is named by this many leading characters of a time.
const LEVELS: [usize; 5] = [4, 7, 10, HOUR, MINUTE];
pub(crate) const HOUR: usize = 13;
const MINUTE: usize = 16;
/// Format 1 could post a fee with so many decimals that sums of it round. No currency has half this many.
const EXACT_DECIMALS: u32 = 10;
const MAX_TRANSACTION: usize = 100;
const ROLL_UP_FOR: SignedDuration = SignedDuration::from_secs(20);

#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Sides {
    pub debits: Decimal,
    pub credits: Decimal,
}

impl Sides {
    fn add(&mut self, other: Self) {
        self.debits += other.debits;
        self.credits += other.credits;
    }
}

/// Stands for a set of entries, whatever their order: altering, adding or removing one changes it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Seal {
    pub entries: u64,
    sum_of_digests: u64,
}

impl Seal {
    pub(crate) fn add(&mut self, entry: &Item) {
        let digest = sha256(entry.text("doc").unwrap_or_default().as_bytes());
        self.sum_of_digests =
            self.sum_of_digests.wrapping_add(u64::from_str_radix(&digest[..16], 16).unwrap_or_default());
        self.entries = self.entries.saturating_add(1);
    }
}

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Totals {
    pub seal: Seal,
    books: BTreeMap<String, BTreeMap<Book, Sides>>,
}

impl Totals {
    fn book(&mut self, currency: &str, book: Book) -> &mut Sides {
        self.books.entry(currency.into()).or_default().entry(book).or_default()
    }

    fn add_entry(&mut self, item: &Item) -> Result<()> {
        let entry: Entry = item.doc()?;
        for leg in &entry.movement.legs {
            let sides = self.book(entry.account.currency.code(), leg.book);
            *(if leg.side == Side::Debit { &mut sides.debits } else { &mut sides.credits }) += leg.amount;
        }
        self.seal.add(item);
        Ok(())
    }

    fn add_period(&mut self, period: Self) {
        self.seal.entries += period.seal.entries;
        for (currency, books) in period.books {
            books.into_iter().for_each(|(book, sides)| self.book(&currency, book).add(sides));
        }
    }
}

pub(crate) fn staged_key(entry_id: &EntryId) -> Key {
    Key::new(shard("unrolled", entry_id), entry_id.as_str())
}

pub(crate) fn stage(entry: &Entry) -> Write {
    Write::Put(Item::new(&staged_key(&entry.id), entry), Condition::Always)
}

pub(crate) fn period_key(period: &str) -> Key {
    Key::new(format!("totals#{}", period.len()), period)
}

fn head_key() -> Key {
    Key::new("totals#head", "version")
}

async fn head_version(store: &Store) -> Result<u64> {
    Ok(store.get_doc(&head_key()).await?.unwrap_or(0))
}

async fn staged(store: &Store, limit: usize) -> Result<Vec<Item>> {
    let queries = shards("unrolled").into_iter().map(|shard| store.range(Range::prefixed(shard, "").limit(limit)));
    let mut items: Vec<_> = try_join_all(queries).await?.into_iter().flatten().collect();
    items.sort_by_cached_key(|item| item.key().sk);
    Ok(items)
}

/// Returns how many entries it took in.
pub async fn roll_up(store: &Store, host: &Host) -> Result<usize> {
    let (deadline, mut rolled) = (host.now() + ROLL_UP_FOR, 0);
    loop {
        let (taken, more) = roll_up_once(store).await?;
        rolled += taken;
        if !more || host.now() > deadline {
            return Ok(rolled);
        }
    }
}

async fn roll_up_once(store: &Store) -> Result<(usize, bool)> {
    let version = head_version(store).await?;
    let waiting = staged(store, MAX_TRANSACTION / 3).await?;
    let (mut periods, mut taken) = (BTreeSet::new(), Vec::new());
    for item in &waiting {
        if 1 + taken.len() + periods.len() + 1 + LEVELS.len() > MAX_TRANSACTION {
            break;
        }
        let at = sortable(item.doc::<Entry>()?.at);
        let keys = LEVELS.map(|level| period_key(&at[..level]));
        periods.extend(keys.clone());
        taken.push((item, keys));
    }
    if taken.is_empty() {
        return Ok((0, false));
    }
    let mut totals: BTreeMap<Key, Totals> = store.get_docs(&Vec::from_iter(periods)).await?;
    let head = Item::new(&head_key(), &(version + 1)).versioned(version + 1);
    let mut writes = vec![Write::Put(head, Condition::Version(version))];
    for (item, keys) in &taken {
        keys.iter().try_for_each(|key| totals.entry(key.clone()).or_default().add_entry(item))?;
        writes.push(Write::Delete(item.key(), Condition::Always));
    }
    writes.extend(totals.iter().map(|(key, totals)| Write::Put(Item::new(key, totals), Condition::Always)));
    // If another roll-up got in first, it carries on.
    let written = store.write(&writes).await?.is_written();
    Ok(if written {
        (taken.len(), waiting.len() >= MAX_TRANSACTION / 3 || taken.len() < waiting.len())
    } else {
        (0, false)
    })
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct TrialBalance {
    pub balanced: bool,
    pub as_of: Option<Timestamp>,
    pub entries: u64,
    pub books: Vec<BookLine>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct BookLine {
    pub currency: String,
    pub book: Book,
    #[serde(flatten)]
    pub sides: Sides,
    /// Credits less debits.
    pub balance: Decimal,
}

/// Covers every entry made up to and including `as_of`, or all of them.
pub async fn trial_balance(stack: &Stack, as_of: Option<Timestamp>) -> Result<TrialBalance> {
    let (store, mut contention) = (&stack.store, Contention::new(&stack.host));
    let as_of = as_of.map(|at| at.max(Timestamp::UNIX_EPOCH));
    let totals = loop {
        let version = head_version(store).await?;
        let totals =
            read_totals(store, as_of.filter(|at| *at < stack.host.now() + SignedDuration::from_hours(24))).await?;
        // A roll-up in between could have moved an entry from where we had not looked yet to where we had.
        if head_version(store).await? == version {
            break totals;
        }
        contention.wait().await?;
    };
    let net = |books: &BTreeMap<Book, Sides>| books.values().map(|it| it.credits - it.debits).sum::<Decimal>();
    let balanced = totals.books.values().all(|books| net(books).round_dp(EXACT_DECIMALS).is_zero());
    let books = totals.books.into_iter().flat_map(|(currency, books)| {
        let known = Currency::from_code(&currency);
        let shown = move |amount| known.map_or(amount, |currency| at_scale(amount, currency));
        books.into_iter().map(move |(book, Sides { debits, credits })| BookLine {
            currency: currency.clone(),
            book,
            sides: Sides { debits: shown(debits), credits: shown(credits) },
            balance: shown(credits - debits),
        })
    });
    Ok(TrialBalance { balanced, as_of, entries: totals.seal.entries, books: books.collect() })
}

async fn read_totals(store: &Store, as_of: Option<Timestamp>) -> Result<Totals> {
    let (ranges, last_minute) = match as_of {
        None => (vec![Range::prefixed(period_key("year").pk, "")], Vec::new()),
        Some(as_of) => (periods_before(&sortable(as_of)), entries_of_minute(store, as_of).await?),
    };
    let periods = try_join_all(ranges.into_iter().map(|range| store.range_docs(range)));
    let (periods, staged) = tokio::try_join!(periods, staged(store, usize::MAX))?;
    let mut totals = Totals::default();
    periods.into_iter().flatten().for_each(|period| totals.add_period(period));
    let mut counted = BTreeSet::new();
    for item in staged.iter().chain(&last_minute) {
        let entry: Entry = item.doc()?;
        if as_of.is_none_or(|as_of| entry.at <= as_of) && counted.insert(entry.id) {
            totals.add_entry(item)?;
        }
    }
    Ok(totals)
}

/// The whole years before `at`, the whole months of its year before it, and so on down to minutes.
fn periods_before(at: &str) -> Vec<Range> {
    let parents = [0].into_iter().chain(LEVELS);
    let range = |(parent, level): (usize, usize)| {
        // A period's last character is a digit, and `/` comes just before `0`.
        let just_before = format!("{}{}", &at[..level - 1], char::from(at.as_bytes()[level - 1] - 1));
        Range::between(period_key(&at[..level]).pk, format!("{} ", &at[..parent]), just_before)
    };
    parents.zip(LEVELS).map(range).collect()
}

async fn entries_of_minute(store: &Store, as_of: Timestamp) -> Result<Vec<Item>> {
    let start = Timestamp::from_second(as_of.as_second() / 60 * 60).ok();
    let listing = all_entries().during(start, as_of.checked_add(SignedDuration::from_millis(1)).ok());
    let listed = store.list_keys(&listing, None, usize::MAX - 1).await?;
    store.get_many(&listed.into_iter().map(|listed| listed.key).collect::<Vec<_>>()).await
}
