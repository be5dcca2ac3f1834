use rules::text;

use super::*;

const ROWS: &str = "po_1,INV-1,1250.50,USD,paid,2026-09-11\npo_2,Müller,80.00,EUR,failed,2026-09-13\n";

/// A file with these amounts and dates, set apart by semicolons.
fn with(values: &[(&str, &str)]) -> String {
    let rows = values.iter().map(|(amount, date)| format!("po;;{amount};USD;paid;{date}\n"));
    HEADER.replace(',', ";") + &rows.collect::<String>()
}

#[test]
fn a_line_has_the_documented_json() {
    let (lines, summary) = try_read(format!("{HEADER}{ROWS}"), "").unwrap();
    let json = text::json(&lines[0]);
    let expected = r#"{"line":2,"provider_payout_id":"po_1","reference":"INV-1","amount":"1250.50","currency":"USD","status":"paid","meaning":"paid","date":"2026-09-11"}"#;
    assert_eq!(json, expected);
    assert_eq!(serde_json::from_str::<Line>(&json).unwrap(), lines[0]);
    assert_eq!((summary.format, period(&summary).as_str()), (Format::Csv, "2026-09-11 2026-09-13"));
}

#[test]
fn files_as_people_save_them_read_like_the_clean_one() {
    let clean = format!("{HEADER}{ROWS}");
    let expected = ["po_1 INV-1 1250.50 USD paid 2026-09-11", "po_2 Müller 80.00 EUR failed 2026-09-13"];
    for file in [
        clean.replace(',', ";").replace("1250.50", "1.250,5").replace(".00", ""),
        clean.replace(',', "\t"),
        clean.replace(',', ", ").replace("INV-1", "\"INV-1\""),
        format!("\u{feff}{}", clean.replace('\n', "\r\n")),
        clean.replace('\n', "\r"),
        clean.replace('\n', ",\n"),
        clean.replace("1250.50", "\"$1,250.50\"").replace("paid", "PAID").replace("EUR", "eur"),
        format!(
            "sep=,\nPayouts; September\n\nProvider Payout ID, Reference ,AMOUNT,Currency,Status,Date\n,,$,,,\n{ROWS}"
        ),
        format!("{clean}\n,,,,,\nTotal,,1330.50,,,\n,,1330.5,,,\n{HEADER}"),
    ] {
        assert_eq!(shown(&file, ""), expected, "{file}");
        assert_eq!(try_read(&file, "").unwrap().1.warnings, [""; 0], "{file}");
    }
    let utf16: Vec<_> = format!("\u{feff}{clean}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    assert_eq!(shown(utf16, ""), expected);
}

#[test]
fn amounts_are_read_exactly_or_refused() {
    for (written, expected) in [
        ("7", "7.00"),
        ("1,234.5", "1234.50"),
        ("1.234.567", "1234567.00"),
        ("1\u{a0}234,5", "1234.50"),
        ("1'234.50", "1234.50"),
        ("1,00,000.00", "100000.00"),
        ("80,09999999999999", "80.10"),
        ("0,125", "0.125"),
        ("1234.567", "1234.567"),
        ("12.50 usd", "12.50"),
        ("(12.50)", "-12.50"),
        ("12,50-", "-12.50"),
        ("1.25050E+03", "1250.50"),
    ] {
        assert_eq!(try_read(with(&[(written, "")]), "").unwrap().0[0].amount.to_string(), expected, "{written}");
    }
    let too_long = "9".repeat(19);
    for written in ["n/a", "#REF!", "1,23,4", "12 50", "€5", "5k", "5 CR", "--5", "1.23457E+11", "1.2.3", &too_long] {
        assert_unreadable(with(&[(written, "")]), "", &format!("line 2: {written:?} is not an exact amount"));
    }
}

#[test]
fn dates_are_read_in_every_usual_spelling() {
    let spellings = "2026/9/21|21.09.2026|9/21/26|21-09-2026|21 Sep 2026|September 21, 2026|21-Sep-26|20260921|46286|\
        2026-09-21 23:59:00|9/21/2026 2:03 PM|2026-09-22T01:00:00+02:00|2026-09-20 23:00 -0500|1789992000";
    for written in spellings.split('|') {
        assert_eq!(shown(with(&[("1", written)]), ""), ["po - 1.00 USD paid 2026-09-21"], "{written}");
    }
    for written in ["2026-02-30", "soon", "26-09-21", "13/13/2026", "2026-09-21 25:00", "2026-09-21 10:00 PST", "12"] {
        assert_unreadable(with(&[("1", written)]), "", &format!("line 2: {written:?} is not a date"));
    }
}

#[test]
fn a_later_row_decides_an_earlier_one() {
    let file = with(&[("5", ""), ("1,234", "03/04/2026"), ("2,5", "05/04/2026"), ("1.000", "04/13/2026")]);
    let expected =
        ["5.00 USD paid -", "1.234 USD paid 2026-03-04", "2.50 USD paid 2026-05-04", "1000.00 USD paid 2026-04-13"];
    assert_eq!(shown(file, ""), expected.map(|rest| format!("po - {rest}")));
}

#[test]
fn what_nothing_decides_is_never_handed_on() {
    let file = with(&[("5", ""), ("1,234", "03/04/2026"), ("6", "")]);
    let mut handed_on = Vec::new();
    let note = |line: Line| {
        handed_on.push(line.line);
        Ok(())
    };
    let message = read(Cursor::new(&file), &Options::default(), note).unwrap_err().to_string();
    assert!(message.starts_with("line 3: \"1,234\"") && message.contains("decimal_separator"), "{message}");
    assert_eq!(handed_on, [2]);
    assert_unreadable(&file, "decimal_separator = '.'", "set date_order");
    assert_eq!(
        shown(&file, "decimal_separator = 'point'\ndate_order = 'day-first'")[1],
        "po - 1234.00 USD paid 2026-04-03"
    );
    assert_eq!(shown(format!("{HEADER}po,,1.250,KWD,paid,"), ""), ["po - 1.250 KWD paid -"]);
    assert_unreadable(format!("{HEADER}po,,1.250,USD,paid,"), "", "decimal_separator");
}

#[test]
fn a_file_follows_one_convention() {
    assert_unreadable(with(&[("1.5", ""), ("1,5", "")]), "", "line 3: \"1,5\" needs decimal_separator = \"comma\"");
    assert_unreadable(with(&[("1", "13/04/2026"), ("1", "04/13/2026")]), "", "but \"13/04/2026\" in the same file");
    assert_unreadable(with(&[("1.5", "")]), "decimal_separator = 'comma'", "but it is set to \"comma\"");
}

#[test]
fn a_broken_row_is_named_by_its_true_line() {
    for (rows, expected) in [
        ("\n\npo,\"a\nb\",1,USD,paid,\n\npo,,,USD,paid,", "line 7: the amount is empty"),
        ("po,,1,250.50,USD,paid,2026-09-11", "line 2: it has 7 cells for 6 headings"),
        ("po,INV-1,12", "line 2: it has 3 cells"),
        ("po_7", "line 2: it has 1 cells"),
        ("\npo,\"a,1,USD,paid,\npo,,2,USD,paid,\n", "line 3: a quote is opened and never closed"),
        ("po,,1,US,paid,", "line 2: \"US\" is not an ISO 4217"),
        ("po,,1,USD,paid,\n,,2,USD,,", "line 3: \"2\" is not the sum of the rows above"),
        ("reference,provider_payout_id,amount,currency,status,date", "line 2: "),
    ] {
        for line_end in ["\n", "\r\n", "\r"] {
            assert_unreadable(format!("{HEADER}{rows}").replace('\n', line_end), "", expected);
        }
    }
    assert_unreadable([HEADER.as_bytes(), b"po,M\xFCller,1,USD,paid,"].concat(), "", "save the file as UTF-8");
    assert_unreadable("reference,amount,Amount,currency\n", "", "line 1 has two columns named \"amount\"");
    assert_unreadable("Title\nreference;sum;currency\n", "", "line 2 has no amount column; name the file's own");
}

#[test]
fn what_is_doubtful_is_unclear_and_said() {
    let file = format!("{HEADER}a,,-5,USD,paid,\nb,,5,USD,sent,\nc,,-5,USD,returned,\nTotal,,9,,,\nEnd of report");
    assert_eq!(shown(&file, ""), ["a - -5.00 USD unclear -", "b - 5.00 USD unclear -", "c - 5.00 USD returned -"]);
    for expected in ["set payout_sign", "line 3: the status \"sent\"", "line 5: the total", "line 6: skipped the note"]
    {
        assert_warns(&file, expected);
    }
}

#[test]
fn a_source_maps_its_own_columns_words_and_zone() {
    let settings = r#"
        currency = "eur"
        minor_units = true
        payout_sign = "negative"
        columns = { reference = "Zweck", amount = "Betrag (Cent)", status = "Stand", date = "Tag" }
        statuses = { Gebucht = "paid" }"#;
    let timezone = jiff::tz::TimeZone::get("Europe/Berlin").ok();
    let options = Options { timezone, ..toml::from_str(settings).unwrap() };
    let mut lines = Vec::new();
    let keep = |line| {
        lines.push(text::json(&line));
        Ok(())
    };
    let file = Cursor::new("Tag;Zweck;Betrag (Cent);Stand\n03.04.2026 00:30;R-1;-125050;GEBUCHT\n");
    read(file, &options, keep).unwrap();
    let expected = r#"{"line":2,"provider_payout_id":null,"reference":"R-1","amount":"1250.50","currency":"EUR","status":"gebucht","meaning":"paid","date":"2026-04-02","at":"2026-04-02T22:30:00Z"}"#;
    assert_eq!(lines, [expected]);
    assert_unreadable(HEADER, "columns.date = 'Tag'", "no column \"Tag\"");
    assert_unreadable(with(&[("1.5", "")]), "minor_units = true", "minor_units is set");
}
