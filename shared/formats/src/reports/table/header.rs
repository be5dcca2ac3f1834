//! Finds the row of headings, and the column of each field.

use std::ops::ControlFlow;

use rules::reports::format::Format;
use rules::text::excerpt;
use rules::{Error, Result};

use super::{Row, Table};
use crate::reports::options::{Columns, Options};
use crate::reports::unreadable;

/// How far down the headings may be, below titles and export details.
const MAX_HEADER_ROW: u64 = 50;

#[derive(Default)]
pub struct Header {
    pub number: u64,
    pub is_stripe: bool,
    pub id: Option<usize>,
    pub reference: Option<usize>,
    pub amount: Option<usize>,
    pub currency: Option<usize>,
    pub status: Option<usize>,
    pub date: Option<usize>,
    pub fee: Option<usize>,
    pub category: Option<usize>,
    pub is_utc: bool,
    /// Folded, one for each cell of the row.
    pub headings: Vec<String>,
    /// How many cells reach to the last field.
    pub needed_cells: usize,
}

/// Text without its case, spacing and punctuation.
pub fn fold(text: &str) -> String {
    text.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

/// Why a row is not the header.
#[derive(Default)]
struct Miss {
    fields_found: usize,
    why: String,
}

struct Lookup<'a> {
    headings: &'a [String],
    found: Vec<usize>,
    faults: Vec<String>,
}

impl Lookup<'_> {
    /// The column that the settings name, or else that of the first usual name that the row has.
    fn column(&mut self, named: &Option<String>, usual: &[&str]) -> Option<usize> {
        let wanted = named.as_deref().map_or(usual.to_vec(), |name| vec![name]);
        let hit = wanted.into_iter().find_map(|name| {
            let folded = fold(name);
            let mut columns = (0..self.headings.len()).filter(|column| self.headings[*column] == folded);
            Some((name, columns.next()?, columns.next()))
        });
        match (hit, named) {
            (Some((name, _, Some(_))), _) => self.faults.push(format!("two columns named {name:?}")),
            (None, Some(name)) => self.faults.push(format!("no column {name:?}")),
            _ => {}
        }
        self.found.extend(hit.map(|(_, column, _)| column));
        hit.map(|(_, column, _)| column)
    }
}

impl Header {
    fn of(row: &Row, options: &Options) -> Result<Self, Miss> {
        let (headings, named) = (row.cells.iter().map(fold).collect::<Vec<_>>(), &options.columns);
        let has = |name: &str| headings.iter().any(|heading| heading == name);
        let is_stripe = match options.format {
            Some(Format::Stripe) => true,
            Some(Format::Csv) => false,
            _ if *named != Columns::default() || has("amount") => false,
            _ => has("payoutid") && has("gross") && ["payoutstatus", "reportingcategory", "net"].into_iter().any(has),
        };
        let usual = |stripe: &'static [&'static str], plain| if is_stripe { stripe } else { plain };
        let mut lookup = Lookup { headings: &headings, found: Vec::new(), faults: Vec::new() };
        let references = &["payout_metadata[settlehook_reference]", "metadata[settlehook_reference]"];
        let header = Self {
            id: lookup.column(&named.provider_payout_id, &["provider_payout_id", "payout_id"]),
            reference: lookup.column(&named.reference, usual(references, &["reference"])),
            amount: lookup.column(&named.amount, usual(&["gross"], &["amount"])),
            currency: lookup.column(&named.currency, &["currency"]),
            status: lookup.column(&named.status, &["payout_status", "status"]),
            date: lookup.column(&named.date, usual(&["effective_at_utc", "effective_at"], &["date", "date_utc"])),
            fee: lookup.column(&named.fee, &["fee"]),
            category: lookup.column(&None, usual(&["reporting_category"], &[])),
            ..Self::default()
        };
        let Lookup { found, mut faults, .. } = lookup;
        if header.amount.is_none() && named.amount.is_none() {
            faults.push(format!("no {} column", if is_stripe { "gross" } else { "amount" }));
        }
        if header.id.or(header.reference).is_none() {
            faults.push("no provider_payout_id or reference column".into());
        }
        if header.currency.is_none() && options.currency.is_none() {
            faults.push("no currency column (or set currency)".into());
        }
        if !faults.is_empty() {
            return Err(Miss { fields_found: found.len(), why: faults.join(", ") });
        }
        Ok(Self {
            number: row.number,
            is_stripe,
            is_utc: header.date.is_some_and(|column| headings[column].ends_with("utc")),
            needed_cells: found.into_iter().max().map_or(0, |last| last + 1),
            headings,
            ..header
        })
    }
}

/// Looks through one table after another, and remembers the row that came closest.
pub struct Search<'a> {
    options: &'a Options,
    closest: Miss,
    /// A file that falls apart under one separator may be whole under the next.
    broken: Option<Error>,
}

impl<'a> Search<'a> {
    pub fn new(options: &'a Options) -> Self {
        Self { options, closest: Miss::default(), broken: None }
    }

    pub fn in_table<T: Table>(&mut self, table: &mut T) -> Option<Header> {
        let mut header = None;
        let scanned = table.scan(|row| {
            match Header::of(row, self.options) {
                Ok(found) => header = Some(found),
                Err(miss) if miss.fields_found > self.closest.fields_found => {
                    self.closest = Miss { why: format!("{} {} has {}", T::UNIT, row.number, miss.why), ..miss };
                }
                Err(_) => {}
            }
            let is_over = header.is_some() || row.number >= MAX_HEADER_ROW;
            Ok(if is_over { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        });
        self.broken = self.broken.take().or(scanned.err());
        header
    }

    pub fn failure(self) -> Error {
        let why = match self.broken {
            _ if self.closest.fields_found > 0 => excerpt(&self.closest.why),
            Some(error) => return error,
            None => format!(
                "none of the first {MAX_HEADER_ROW} rows has the headings provider_payout_id, reference, amount, \
                 currency, status, date"
            ),
        };
        unreadable(format!("{why}; name the file's own headings in [sources.<name>.report.columns]"))
    }
}
