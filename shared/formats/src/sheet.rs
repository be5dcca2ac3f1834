//! Outside text made safe to show: it cannot command a terminal, reorder a line, or run as a spreadsheet formula.

use rules::money::parse_decimal;

/// Some spreadsheets take the full-width signs too.
const FORMULA_SIGNS: [char; 8] = ['=', '+', '-', '@', '＝', '＋', '－', '＠'];

pub fn csv<R: IntoIterator<Item: AsRef<str>>>(rows: impl IntoIterator<Item = R>) -> Vec<u8> {
    let mut writer = csv::WriterBuilder::new().flexible(true).from_writer(Vec::new());
    for row in rows {
        writer.write_record(row.into_iter().map(|cell| inert(cell.as_ref()))).expect("writing to memory cannot fail");
    }
    writer.into_inner().unwrap_or_default()
}

/// Stored CSV, whichever release wrote it, as [`csv`] writes it now.
pub fn rewritten(stored: &[u8]) -> Vec<u8> {
    let reader = csv::ReaderBuilder::new().flexible(true).has_headers(false).from_reader(stored);
    // Bytes in memory, in rows of any length, give the reader nothing to fail on.
    let rows = reader.into_byte_records().flatten();
    csv(rows.map(|row| row.iter().map(|cell| String::from_utf8_lossy(cell).into_owned()).collect::<Vec<_>>()))
}

fn inert(cell: &str) -> String {
    let cell = one_line(cell);
    let is_formula = cell.trim_start().starts_with(FORMULA_SIGNS) && parse_decimal(&cell).is_err();
    if is_formula { format!("'{cell}") } else { cell }
}

/// Control characters, Unicode's line breaks, and whatever changes the direction of text.
fn is_hidden(c: char) -> bool {
    let directs = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    c.is_control() || directs || matches!(c, '\u{2028}' | '\u{2029}')
}

/// Spells out hidden characters other than tabs and line feeds, as in `\u001b`. JSON keeps its value through this.
pub fn printable(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    for c in text.chars() {
        if is_hidden(c) && c != '\n' && c != '\t' {
            shown += &format!("\\u{:04x}", u32::from(c));
        } else {
            shown.push(c);
        }
    }
    shown
}

/// The same for a single value, which must not begin a line or a column of its own.
pub fn one_line(text: &str) -> String {
    printable(&text.replace(['\t', '\r', '\n'], " "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_cell_is_a_formula_or_holds_a_hidden_character() {
        for (cell, written) in [
            ("=1+1", "'=1+1"),
            ("\t=1+1", "' =1+1"),
            ("\r@SUM(A1)", "' @SUM(A1)"),
            ("\tplain", " plain"),
            ("＝1+1", "'＝1+1"),
            ("-12.50", "-12.50"),
            ("a\u{1b}[2J\u{9b}b", "a\\u001b[2J\\u009bb"),
            ("inv\u{202e}001", "inv\\u202e001"),
            ("請求書 שלום", "請求書 שלום"),
        ] {
            let sheet = csv([[cell, "end"]]);
            assert_eq!(String::from_utf8_lossy(&sheet), format!("{written},end\n"));
            assert_eq!(rewritten(&sheet), sheet);
        }
    }

    #[test]
    fn stored_csv_is_made_safe_cell_by_cell() {
        let stored = b"a,b\n\"x,\x1b]0;t\x07\",\"\r\ny\"\n'=1\n";
        assert_eq!(rewritten(stored), b"a,b\n\"x,\\u001b]0;t\\u0007\",  y\n'=1\n");
    }

    #[test]
    fn printable_json_has_the_same_value() {
        let value = serde_json::json!({"a\u{202e}": "\\\u{9b}\u{7f}\u{1b}\n"});
        let shown = printable(&format!("{value:#}"));
        assert!(shown.is_ascii() && !shown.contains('\u{7f}'));
        assert_eq!(serde_json::from_str::<serde_json::Value>(&shown).unwrap(), value);
    }
}
