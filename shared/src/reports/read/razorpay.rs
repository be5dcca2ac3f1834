//! RazorpayX's answer to `GET /v1/transactions`: a collection whose `items` are read one at a time.

use std::fmt;
use std::io::{BufReader, Read};

use jiff::Timestamp;
use serde::de::{DeserializeSeed, Error as _, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::input::Meter;
use super::when::When;
use super::{Line, Meaning, Options, Sink, unreadable};
use crate::error::{Error, Result};
use crate::money::{Money, parse_currency};
use crate::payouts::observation::Tags;

const PAISE_DECIMALS: u32 = 2;

#[derive(Deserialize)]
struct Transaction {
    currency: String,
    credit: i64,
    debit: i64,
    created_at: Option<i64>,
    source: Option<Origin>,
}

/// The payout, reversal or transfer that moved the money.
#[derive(Deserialize, Default)]
struct Origin {
    entity: String,
    id: Option<String>,
    payout_id: Option<String>,
    amount: Option<i64>,
    /// Includes the tax.
    fees: Option<i64>,
    status: Option<String>,
    reference_id: Option<String>,
    #[serde(default)]
    notes: serde_json::Value,
}

impl Transaction {
    fn into_line(self, number: u64, options: &Options) -> Result<Line> {
        let fault = |why: &dyn fmt::Display| unreadable(format!("item {number}: {why}"));
        let currency = parse_currency(&self.currency).map_err(|error| fault(&error))?;
        let major = |paise| Money::from_units(paise, PAISE_DECIMALS, currency).amount;
        let at = self.created_at.map(Timestamp::from_second).transpose().map_err(|error| fault(&error))?;
        let origin = self.source.unwrap_or_default();
        let status = origin.status.unwrap_or_else(|| origin.entity.clone()).to_lowercase();
        let own_amount = || origin.amount.map(major).ok_or_else(|| fault(&"source.amount is missing"));
        let (provider_payout_id, amount, meaning) = match origin.entity.as_str() {
            "payout" => match options.statuses.meaning(&status) {
                Meaning::Paid | Meaning::Started if self.credit > 0 => (origin.id, -own_amount()?, Meaning::Unclear),
                meaning => (origin.id, own_amount()?, meaning),
            },
            "reversal" if self.credit > 0 && origin.payout_id.is_some() => {
                (origin.payout_id, own_amount()?, Meaning::Returned)
            }
            "reversal" => (origin.payout_id, major(self.debit) - major(self.credit), Meaning::Unclear),
            _ => (None, major(self.debit) - major(self.credit), Meaning::NotAPayout),
        };
        Ok(Line {
            line: number,
            provider_payout_id,
            // On our own payouts `reference_id` is our id, and the client's reference is in the notes.
            reference: Tags::read(&origin.notes).reference.or(origin.reference_id),
            amount,
            currency,
            fee: origin.fees.map(major),
            status,
            meaning,
            date: at.map(|at| When::from(at).date),
            at,
        })
    }
}

pub fn read(input: impl Read, options: &Options, sink: &mut Sink) -> Result<()> {
    let meter = Meter::default();
    let mut json = serde_json::Deserializer::from_reader(BufReader::new(meter.text(input)));
    let mut collection = Collection { options, sink, meter: &meter, refusal: None };
    let parsed = json.deserialize_map(&mut collection).and_then(|()| json.end());
    parsed.map_err(|error| collection.refusal.unwrap_or_else(|| meter.explain("RazorpayX transactions", error)))
}

struct Collection<'a, 'b> {
    options: &'a Options,
    sink: &'a mut Sink<'b>,
    meter: &'a Meter,
    /// Kept aside, since serde's errors would lose its code.
    refusal: Option<Error>,
}

impl<'de> Visitor<'de> for &mut Collection<'_, '_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("a collection with a list of items")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        let mut has_items = false;
        while let Some(name) = members.next_key::<String>()? {
            match name.as_str() {
                "items" if has_items => return Err(A::Error::duplicate_field("items")),
                "items" => has_items = members.next_value_seed(&mut *self).map(|()| true)?,
                _ => members.next_value().map(|IgnoredAny| ())?,
            }
        }
        has_items.then_some(()).ok_or_else(|| A::Error::missing_field("items"))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        let mut number = 0;
        while let Some(item) = items.next_element::<Transaction>()? {
            self.meter.piece_ended();
            number += 1;
            if let Err(refusal) = item.into_line(number, self.options).and_then(|line| self.sink.push("item", line)) {
                self.refusal = Some(refusal);
                return Err(A::Error::custom("refused"));
            }
        }
        Ok(())
    }
}

impl<'de> DeserializeSeed<'de> for &mut Collection<'_, '_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_seq(self)
    }
}
