//! Reads by key and by range of keys. There is no scan.

use std::collections::BTreeMap;

use aws_sdk_dynamodb::types::{AttributeValue as Value, KeysAndAttributes};
use futures_util::future::try_join_all;
use rules::Result;
use rules::error::OrTransient;
use rules::scope::Scope;
use serde::de::DeserializeOwned;

use super::Store;
use super::item::{Item, Key};
use super::write::Contention;

/// Sorts after every key that we make.
pub(super) const LAST: &str = "~";
const MAX_BATCH_KEYS: usize = 100;

/// The items of one partition whose sort keys lie between two bounds, both included.
#[derive(Debug, Clone)]
pub struct Range {
    pub(super) index: Option<(&'static str, &'static str, &'static str)>,
    pub(super) partition: String,
    pub(super) low: String,
    pub(super) high: String,
    pub(super) newest_first: bool,
    pub(super) limit: usize,
}

impl Range {
    pub fn between(partition: impl Into<String>, low: impl Into<String>, high: impl Into<String>) -> Self {
        let (partition, low, high) = (partition.into(), low.into(), high.into());
        Self { index: None, partition, low, high, newest_first: false, limit: usize::MAX }
    }

    pub fn prefixed(partition: impl Into<String>, prefix: &str) -> Self {
        // DynamoDB refuses an empty bound.
        Self::between(partition, if prefix.is_empty() { " " } else { prefix }, format!("{prefix}{LAST}"))
    }

    /// Starts just past the sort key `sk`.
    pub fn after(mut self, sk: &str) -> Self {
        self.low = self.low.max(format!("{sk} "));
        self
    }

    pub fn limit(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    pub fn newest_first(self) -> Self {
        Self { newest_first: true, ..self }
    }
}

impl Store {
    pub async fn get(&self, key: &Key) -> Result<Option<Item>> {
        let request = self.client.get_item().table_name(&self.table).set_key(Some(key.attributes()));
        Ok(request.consistent_read(true).send().await.or_transient("reading from the table")?.item.map(Item))
    }

    pub async fn get_doc<T: DeserializeOwned>(&self, key: &Key) -> Result<Option<T>> {
        self.get(key).await?.map(|item| item.doc()).transpose()
    }

    /// A document with its item, if its `owner` is in `scope`.
    pub async fn get_owned<T: DeserializeOwned>(
        &self,
        key: &Key,
        scope: Scope<'_>,
        owner: fn(&T) -> Option<&String>,
    ) -> Result<Option<(T, Item)>> {
        let Some(item) = self.get(key).await? else { return Ok(None) };
        let doc = item.doc()?;
        Ok(scope.covers_if_owned(owner(&doc).map(String::as_str)).then_some((doc, item)))
    }

    /// The items that exist, in the order of `keys`.
    pub async fn get_many(&self, keys: &[Key]) -> Result<Vec<Item>> {
        let batches = try_join_all(keys.chunks(MAX_BATCH_KEYS).map(|keys| self.get_batch(keys))).await?;
        let mut found: BTreeMap<_, _> = batches.into_iter().flatten().map(|item| (item.key(), item)).collect();
        Ok(keys.iter().filter_map(|key| found.remove(key)).collect())
    }

    pub async fn get_docs<T: DeserializeOwned>(&self, keys: &[Key]) -> Result<BTreeMap<Key, T>> {
        self.get_many(keys).await?.iter().map(|item| Ok((item.key(), item.doc()?))).collect()
    }

    async fn get_batch(&self, keys: &[Key]) -> Result<Vec<Item>> {
        // DynamoDB refuses a batch that names a key twice.
        let keys = keys.iter().collect::<std::collections::BTreeSet<_>>().into_iter().map(Key::attributes).collect();
        let wanted = KeysAndAttributes::builder().set_keys(Some(keys)).consistent_read(true).build();
        let mut wanted = wanted.or_transient("building a read")?;
        let (mut items, mut contention) = (Vec::new(), Contention::new(&self.host));
        loop {
            let request = self.client.batch_get_item().request_items(&self.table, wanted);
            let output = request.send().await.or_transient("reading from the table")?;
            items.extend(output.responses.unwrap_or_default().into_values().flatten().map(Item));
            match output.unprocessed_keys.and_then(|mut left| left.remove(&self.table)) {
                Some(left) if !left.keys.is_empty() => wanted = left.clone(),
                _ => return Ok(items),
            }
            contention.wait().await?;
        }
    }

    pub async fn range(&self, range: Range) -> Result<Vec<Item>> {
        let (index, hash, sort) = range.index.map_or((None, "pk", "sk"), |(name, hash, sort)| (Some(name), hash, sort));
        let (mut items, mut start) = (Vec::new(), None);
        while range.low <= range.high && items.len() < range.limit {
            let request = self
                .client
                .query()
                .table_name(&self.table)
                .set_index_name(index.map(Into::into))
                .consistent_read(index.is_none())
                .key_condition_expression(format!("{hash} = :partition AND {sort} BETWEEN :low AND :high"))
                .expression_attribute_values(":partition", Value::S(range.partition.clone()))
                .expression_attribute_values(":low", Value::S(range.low.clone()))
                .expression_attribute_values(":high", Value::S(range.high.clone()))
                .scan_index_forward(!range.newest_first)
                .set_limit((range.limit - items.len()).try_into().ok())
                .set_exclusive_start_key(start);
            let output = request.send().await.or_transient("querying the table")?;
            items.extend(output.items.unwrap_or_default().into_iter().map(Item));
            start = output.last_evaluated_key;
            if start.is_none() {
                break;
            }
        }
        Ok(items)
    }

    pub async fn range_docs<T: DeserializeOwned>(&self, range: Range) -> Result<Vec<T>> {
        self.range(range).await?.iter().map(Item::doc).collect()
    }
}
