use std::io::Write;

use zip::write::{SimpleFileOptions, ZipWriter};

use super::*;

const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

/// A cell that starts with `#` is a number, and one that starts with `@` is a number shown as a date.
fn sheet(rows: &str) -> String {
    let cell = |text: &str| match text.split_at_checked(1) {
        Some(("#", number)) => format!("<c><v>{number}</v></c>"),
        Some(("@", serial)) => format!("<c s='1'><v>{serial}</v></c>"),
        _ => format!("<c t='inlineStr'><is><t>{text}</t></is></c>"),
    };
    let rows = rows.lines().map(|row| format!("<row>{}</row>", row.split(',').map(cell).collect::<String>()));
    format!("<worksheet><sheetData>{}</sheetData></worksheet>", rows.collect::<String>())
}

/// Its sheets are named S0, S1 and so on.
pub fn workbook(sheets: &[&str]) -> Vec<u8> {
    let link =
        |id: &str, kind: &str, to: &str| format!("<Relationship Id='{id}' Type='{RELATION}/{kind}' Target='{to}'/>");
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut add = |name: &str, text: &str| {
        zip.start_file(name, SimpleFileOptions::default()).unwrap();
        zip.write_all(text.as_bytes()).unwrap();
    };
    let (mut names, mut links) = (String::new(), String::new());
    for (n, rows) in sheets.iter().enumerate() {
        add(&format!("xl/worksheets/sheet{n}.xml"), &sheet(rows));
        names += &format!("<sheet name='S{n}' r:id='r{n}'/>");
        links += &link(&format!("r{n}"), "worksheet", &format!("worksheets/sheet{n}.xml"));
    }
    add("_rels/.rels", &format!("<Relationships>{}</Relationships>", link("r", "officeDocument", "xl/workbook.xml")));
    add("xl/_rels/workbook.xml.rels", &format!("<Relationships>{links}</Relationships>"));
    add("xl/workbook.xml", &format!("<workbook xmlns:r='{RELATION}'><sheets>{names}</sheets></workbook>"));
    add("xl/styles.xml", "<styleSheet><cellXfs><xf numFmtId='0'/><xf numFmtId='14'/></cellXfs></styleSheet>");
    zip.finish().unwrap().into_inner()
}

#[test]
fn numbers_come_out_as_they_were_typed() {
    let rows = format!(
        "Payouts\n\n{HEADER}a,#1001,#1250.0999999999999,USD,paid,@46276\nb,,#0.10000000000002274,USD,paid,@46276.75\n\
         c,,#1.234,KWD,paid,11 Sep 2026\nd,,12.5,USD,paid,#46276"
    );
    let expected = ["a 1001 1250.10 USD", "b - 0.10 USD", "c - 1.234 KWD", "d - 12.50 USD"];
    assert_eq!(shown(workbook(&[&rows]), ""), expected.map(|start| format!("{start} paid 2026-09-11")));
}

#[test]
fn what_a_spreadsheet_has_spoilt_is_refused() {
    for (row, expected) in [
        ("#12345678901234567,,#1,USD,paid,", "row 2: 12345678901234600 is held as a number and has lost digits"),
        ("a,,@46276,USD,paid,", "row 2: \"2026-09-11\" is not an exact amount"),
        ("a,,#1e300,USD,paid,", "is not an exact amount"),
        ("a,,#1,USD,paid,@1e300", "is not a date"),
    ] {
        assert_unreadable(workbook(&[&format!("{HEADER}{row}")]), "", expected);
    }
}

#[test]
fn the_sheet_with_the_report_is_found_or_asked_for() {
    let (first, second) = (format!("{HEADER}a,,#1,USD,paid,"), format!("{HEADER}b,,#2,USD,paid,"));
    assert_eq!(shown(workbook(&["Read me", &first]), ""), ["a - 1.00 USD paid -"]);
    let both = workbook(&[&first, &second]);
    assert_unreadable(&both, "", "sheets \"S0\" and \"S1\" both hold a report; set sheet");
    assert_eq!(shown(&both, "sheet = 's1'"), ["b - 2.00 USD paid -"]);
    assert_unreadable(&both, "sheet = 'S2'", "one of: S0, S1");
    assert_eq!(shown(workbook(&[providers::STRIPE]), ""), shown(providers::STRIPE, ""));
}
