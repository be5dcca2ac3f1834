use super::workbooks::workbook;
use super::*;

#[test]
fn a_file_past_the_size_limit_is_refused_unread() {
    let file = tempfile::tempfile().unwrap();
    file.set_len(MAX_FILE_BYTES + 1).unwrap();
    let error = read(file, &Options::default(), |_| Ok(())).unwrap_err();
    assert!(error.code() == Code::TooLarge && error.to_string().contains("1024 MiB"), "{error}");
}

#[test]
fn no_single_piece_can_fill_the_memory() {
    let endless = "x".repeat(300_000);
    for start in [&format!("{HEADER}po,\""), "", "<a>", "<a b='", "{\"items\": [{\"currency\": \""] {
        assert_refused(format!("{start}{endless}"), "", Code::TooLarge, "over 256 KiB");
    }
    let long_file = format!("{HEADER}{}", format!("{},,1,USD,paid,\n", &endless[..400]).repeat(1000));
    assert_eq!(shown(long_file, "").len(), 1000);
    assert_unreadable(format!("{HEADER}{},,1,USD,paid,", &endless[..801]), "", "longer than 800 bytes");
}

#[test]
fn deep_nesting_and_entities_are_refused() {
    assert_refused("<a>".repeat(33), "", Code::TooLarge, "nests over 32 deep");
    assert_unreadable("<!DOCTYPE a [<!ENTITY b 'c'><!ENTITY d '&b;&b;'>]><a>&d;</a>", "", "DOCTYPE");
    assert_unreadable(format!("{{\"items\": [{{\"source\": {{\"notes\": {}", "[".repeat(200)), "", "recursion limit");
    assert_refused(workbook(&[&"<a>".repeat(33)]), "", Code::TooLarge, "nests over 32 deep");
}

#[test]
fn a_zip_bomb_is_refused_even_if_it_understates_its_size() {
    let mut bomb = workbook(&[&" ".repeat(1 << 20)]);
    assert_refused(&bomb, "", Code::TooLarge, "over 200 times its size");
    let directory = bomb.windows(4).position(|bytes| bytes == b"PK\x01\x02").unwrap();
    bomb[directory + 24..directory + 28].copy_from_slice(&100_u32.to_le_bytes());
    assert_unreadable(&bomb, "", "larger than its declared");
}

#[test]
fn files_of_other_kinds_are_named() {
    assert_unreadable("", "", "the file is empty");
    assert_unreadable("%PDF-1.7", "", "this is a PDF");
    assert_unreadable(HEADER, "format = 'xlsx'", "not a readable XLSX");
}

#[test]
fn the_callers_error_ends_the_reading_as_it_is() {
    for file in [providers::STRIPE, providers::RAZORPAY, camt::STATEMENT] {
        let error = read(Cursor::new(file), &Options::default(), |_| Err(Code::Conflict.because("stop"))).unwrap_err();
        assert_eq!(error.code(), Code::Conflict);
    }
}

#[test]
fn damage_to_any_byte_is_read_or_refused_without_a_panic() {
    let typed = format!("{HEADER}a,b,\"(1,250.5 $)\",USD,paid,9/21/26 2:03 PM +02:00\nb,,1.0000E+02,USD,,20260921\n");
    for file in [&typed, providers::STRIPE, providers::RAZORPAY, camt::STATEMENT] {
        for (index, damage) in (0..file.len()).zip(["é", "", "9999999999", "\"", ":", "-", "\n"].iter().cycle()) {
            let damaged = format!("{}{damage}{}", &file[..index], &file[index + 1..]);
            let code = try_read(&damaged, "").err().map(|error| error.code());
            assert!(matches!(code, None | Some(Code::UnreadableReport)), "{damaged}");
        }
    }
}
