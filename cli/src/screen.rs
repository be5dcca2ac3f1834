//! Tables for people, JSON for scripts, CSV for spreadsheets.

use std::io::Write;

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;
use shared::sheet;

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

pub fn csv_header(spec: &str) -> Vec<u8> {
    sheet::csv([columns(spec).map(|(heading, _)| heading)])
}

pub fn csv_rows(rows: &[Value], spec: &str) -> Vec<u8> {
    sheet::csv(rows.iter().map(|row| columns(spec).map(|(_, pointer)| cell(row, &pointer))))
}
