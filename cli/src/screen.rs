//! Tables for people, JSON for scripts, CSV for spreadsheets.

use std::io::{IsTerminal, Write};

use comfy_table::{CellAlignment, Table, presets};
use serde_json::Value;
use shared::sheet;

/// Writes to standard output: byte for byte to a file or a pipe, and to a terminal with hidden characters spelt out.
pub fn write(bytes: &[u8]) {
    let mut output = std::io::stdout();
    let written = if output.is_terminal() {
        output.write_all(sheet::printable(&String::from_utf8_lossy(bytes).replace("\r\n", "\n")).as_bytes())
    } else {
        output.write_all(bytes)
    };
    // A reader such as `head` that has had enough is no error.
    if written.is_err() {
        std::process::exit(0);
    }
}

/// Prints text or JSON. Hidden characters are spelt out even in a pipe, which often ends at a terminal.
pub fn say(line: impl std::fmt::Display) {
    write(sheet::printable(&format!("{line}\n")).as_bytes());
}

/// The same, to standard error.
pub fn note(line: impl std::fmt::Display) {
    eprintln!("{}", sheet::printable(&line.to_string()));
}

/// A value as plain text, on one line.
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
    sheet::one_line(&text)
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
