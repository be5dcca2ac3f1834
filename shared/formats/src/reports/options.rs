//! The `[sources.<name>.report]` table: what a file cannot say about itself.

use std::collections::BTreeMap;

use jiff::tz::TimeZone;
use rules::money::{Currency, parse_currency};
use rules::reports::Meaning;
use rules::reports::format::Format;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

#[derive(Debug, Clone, Default, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Options {
    pub format: Option<Format>,
    pub columns: Columns,
    pub statuses: Statuses,
    /// For rows that name none.
    #[serde(deserialize_with = "currency")]
    pub currency: Option<Currency>,
    pub decimal_separator: Option<DecimalSeparator>,
    pub date_order: Option<DateOrder>,
    /// Amounts are whole numbers of the currency's ISO 4217 minor unit.
    pub minor_units: bool,
    pub payout_sign: Sign,
    pub sheet: Option<String>,
    /// The source's own `timezone`, for times without an offset.
    #[serde(skip)]
    pub timezone: Option<TimeZone>,
}

fn currency<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Currency>, D::Error> {
    Option::<String>::deserialize(deserializer)?.map(|code| parse_currency(&code).map_err(D::Error::custom)).transpose()
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DecimalSeparator {
    #[serde(alias = ".")]
    Point,
    #[serde(alias = ",")]
    Comma,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// How a table writes money paid out.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Sign {
    #[default]
    Positive,
    Negative,
}

/// The heading of each field, where it is not the field's own name.
#[derive(Debug, Clone, Default, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Columns {
    pub provider_payout_id: Option<String>,
    pub reference: Option<String>,
    pub amount: Option<String>,
    pub currency: Option<String>,
    pub status: Option<String>,
    pub date: Option<String>,
    pub fee: Option<String>,
}

/// A provider's own status words, which come before the common ones.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(from = "BTreeMap<String, Meaning>")]
pub struct Statuses(BTreeMap<String, Meaning>);

impl From<BTreeMap<String, Meaning>> for Statuses {
    fn from(words: BTreeMap<String, Meaning>) -> Self {
        Self(words.into_iter().map(|(word, meaning)| (word.trim().to_lowercase(), meaning)).collect())
    }
}

impl Statuses {
    #[inline]
    pub(super) fn meaning(&self, status: &str) -> Meaning {
        self.0.get(status).copied().unwrap_or_else(|| Meaning::of_word(status))
    }
}
