//! Tells lines from what people put among them: totals, notes, units, repeated headings.

use rules::money::parse_currency;

use super::Row;
use super::header::{Header, fold};
use crate::reports::Fault;

const TOTALS: [&str; 9] = ["total", "totals", "subtotal", "grandtotal", "sum", "summe", "gesamt", "totaal", "totale"];

#[derive(PartialEq)]
pub enum RowRole<'a> {
    Line,
    Nothing,
    Note(&'a str),
    Total { is_labelled: bool },
}

/// Whatever might be a payout is a line, so that it is either read or refused.
#[inline(always)]
pub fn kind<'a>(row: &Row<'a>, header: &Header) -> RowRole<'a> {
    let has_figure = row.cell(header.amount).bytes().any(|byte| byte.is_ascii_digit());
    if has_figure && !row.cell(header.status).is_empty() {
        RowRole::Line
    } else {
        doubtful_kind(row, header, has_figure)
    }
}

#[cold]
fn doubtful_kind<'a>(row: &Row<'a>, header: &Header, has_figure: bool) -> RowRole<'a> {
    if !has_figure && row.cells.iter().map(fold).eq(header.headings.iter().map(String::as_str)) {
        return RowRole::Nothing;
    }
    let names = [header.id, header.reference, header.status, header.date].map(|column| row.cell(column));
    let is_named = names.iter().any(|name| !name.is_empty() && !is_total(name));
    if !is_named {
        let is_labelled = row.filled().any(|(_, text)| is_total(text));
        return if has_figure { RowRole::Total { is_labelled } } else { RowRole::Nothing };
    }
    let mut filled = row.filled();
    match (filled.next(), filled.next()) {
        (Some((_, text)), None) if !has_figure && (text.contains(' ') || !text.starts_with(char::is_alphanumeric)) => {
            RowRole::Note(text)
        }
        _ => RowRole::Line,
    }
}

/// `Total`, `Grand total:` or `Total EUR`.
fn is_total(text: &str) -> bool {
    let folded = fold(text);
    let mut rests = TOTALS.iter().filter_map(|word| folded.strip_prefix(word));
    rests.any(|rest| rest.is_empty() || text.contains(' ') && parse_currency(rest).is_ok())
}

/// A separator inside an unquoted value moves every later cell into the wrong column.
pub fn check_width(row: &Row, header: &Header) -> Result<(), Fault> {
    let (cells, headings) = (row.cells.len(), header.headings.len());
    let is_headless = |(column, _)| header.headings.get(column).is_none_or(String::is_empty);
    if cells > headings && row.filled().any(is_headless) {
        return Err(format!("it has {cells} cells for {headings} headings; put quotes around values like 1,250.50"));
    }
    if cells < header.needed_cells {
        return Err(format!("it has {cells} cells for {headings} headings; is the file cut off?"));
    }
    Ok(())
}
