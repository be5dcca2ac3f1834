//! CSV in which no cell can run as a spreadsheet formula.

use crate::money::parse_decimal;

pub fn csv<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| inert(cell.as_ref()))).expect("writing to memory cannot fail");
    }
    writer.into_inner().unwrap_or_default()
}

fn inert(cell: &str) -> String {
    let is_formula = cell.trim_start().starts_with(['=', '+', '-', '@']) && parse_decimal(cell).is_err();
    format!("{}{cell}", if is_formula { "'" } else { "" })
}
