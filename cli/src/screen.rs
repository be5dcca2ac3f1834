//! Tables for people, JSON for scripts, CSV for spreadsheets.

use std::io::Write;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;

/// Writes to standard output. A reader such as `head` that has had enough is no error.
pub fn write(bytes: &[u8]) {
    if std::io::stdout().write_all(bytes).is_err() {
        std::process::exit(0);
    }
}

pub fn say(line: impl std::fmt::Display) {
    write(format!("{line}\n").as_bytes());
}

/// A value as plain text. Control characters from a payload could otherwise command the terminal.
pub fn text(value: &Value) -> String {
    let text = match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        Value::Object(members) => {
            members.iter().map(|(name, value)| format!("{name}={}", text(value))).collect::<Vec<_>>().join(" ")
        }
        other => other.to_string(),
    };
    text.replace(char::is_control, " ")
}

/// Columns are written `path` or `heading=path`, with spaces between them and `/` within a path.
fn columns(spec: &str) -> impl Iterator<Item = (&str, String)> {
    spec.split_whitespace().map(|column| {
        let (heading, path) = column.split_once('=').unwrap_or((column, column));
        (heading, format!("/{path}"))
    })
}

fn cell(row: &Value, pointer: &str) -> String {
    row.pointer(pointer).map(text).unwrap_or_default()
}

fn is_number(text: &str) -> bool {
    shared::money::parse_decimal(text).is_ok()
}

pub fn table(rows: &[Value], spec: &str) {
    let cells: Vec<Vec<_>> =
        rows.iter().map(|row| columns(spec).map(|(_, pointer)| cell(row, &pointer)).collect()).collect();
    let mut table = Table::new();
    table
        .load_preset(presets::NOTHING)
        .set_header(columns(spec).map(|(heading, _)| heading.to_uppercase()))
        .add_rows(cells.clone());
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if cells.iter().all(|row| row[position].is_empty() || is_number(&row[position])) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    say(table.trim_fmt());
}

/// One thing, a field to a line. Empty fields are left out.
pub fn fields(thing: &Value, spec: &str) {
    let width = columns(spec).map(|(heading, _)| heading.len()).max().unwrap_or(0);
    for (heading, value) in columns(spec).map(|(heading, pointer)| (heading, cell(thing, &pointer))) {
        if !value.is_empty() {
            say(format!("{heading:width$}  {value}"));
        }
    }
}

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn csv_header(spec: &str) -> anyhow::Result<()> {
    csv_records([columns(spec).map(|(heading, _)| heading.to_owned()).collect()])
}

pub fn csv_rows(rows: &[Value], spec: &str) -> anyhow::Result<()> {
    csv_records(rows.iter().map(|row| columns(spec).map(|(_, pointer)| inert(cell(row, &pointer))).collect()))
}

fn csv_records(records: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<()> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    records.into_iter().try_for_each(|record| writer.write_record(record))?;
    write(&writer.into_inner()?);
    Ok(())
}

/// Keeps a spreadsheet from running a cell as a formula.
fn inert(cell: String) -> String {
    if cell.trim_start().starts_with(['=', '+', '-', '@']) && !is_number(&cell) { format!("'{cell}") } else { cell }
}
