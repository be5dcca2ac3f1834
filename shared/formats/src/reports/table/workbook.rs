//! XLSX. Sheets are streamed, but the texts and styles that they share are held, so those have tighter limits.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{Read, Seek};
use std::ops::ControlFlow;

use calamine::{DataRef, Reader, SheetType, SheetVisible, Xlsx};
use csv::StringRecord;
use rules::money::Decimal;
use rules::text::excerpt;
use rules::{Code, Error, Result};
use zip::ZipArchive;

use super::amount::without_float_noise;
use super::{Row, Table};
use crate::reports::input::{self, MAX_FILE_BYTES, check_size};
use crate::reports::{unreadable, xml};

const MAX_WORKBOOK_BYTES: u64 = 64 << 20;
const MAX_SHARED_TEXT_BYTES: u64 = 32 << 20;
const MAX_STYLE_BYTES: u64 = 4 << 20;
const MAX_PARTS: usize = 1000;
/// Real sheets pack about ten to one.
const MAX_PACKING_RATIO: u64 = 200;
const MAX_COLUMNS: usize = 256;
/// 9999-12-31.
const MAX_DATE_SERIAL: f64 = 2_958_465.0;

fn broken(error: impl Display) -> Error {
    unreadable(format!("this is not a readable XLSX workbook: {}", excerpt(&error.to_string())))
}

/// Refuses a zip bomb by the sizes that it declares. The zip crate stops a part that outgrows its own.
fn inspect(input: &mut (impl Read + Seek)) -> Result<()> {
    let packed = input::size(input)?;
    check_size("the workbook", packed, MAX_WORKBOOK_BYTES)?;
    let mut archive = ZipArchive::new(input).map_err(broken)?;
    if archive.len() > MAX_PARTS {
        return Err(Code::TooLarge.because(format!("the workbook has over {MAX_PARTS} parts")));
    }
    let mut unpacked = 0_u64;
    for index in 0..archive.len() {
        unpacked = unpacked.saturating_add(archive.by_index_raw(index).map_err(broken)?.size());
    }
    check_size("the unpacked workbook", unpacked, MAX_FILE_BYTES)?;
    if unpacked > packed * MAX_PACKING_RATIO {
        return Err(Code::TooLarge.because(format!("the workbook unpacks to over {MAX_PACKING_RATIO} times its size")));
    }
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(broken)?;
        let (name, size) = (String::from_utf8_lossy(part.name_raw()).to_lowercase(), part.size());
        if name.ends_with("sharedstrings.xml") {
            check_size("the workbook's text", size, MAX_SHARED_TEXT_BYTES)?;
        } else if ["styles.xml", "workbook.xml", "theme1.xml", ".rels"].iter().any(|end| name.ends_with(end)) {
            check_size(&format!("the workbook's {}", excerpt(&name)), size, MAX_STYLE_BYTES)?;
        }
        if name.ends_with(".xml") || name.ends_with(".rels") {
            xml::walk(&mut part, |_| Ok(()))?;
        } else {
            check_size(&format!("the workbook's {}", excerpt(&name)), size, MAX_SHARED_TEXT_BYTES)?;
        }
    }
    Ok(())
}

pub struct Workbook<R>(Xlsx<R>);

impl<R: Read + Seek> Workbook<R> {
    pub fn open(mut input: R) -> Result<Self> {
        inspect(&mut input)?;
        input.rewind().map_err(input::cannot_read)?;
        Xlsx::new(input).map(Self).map_err(broken)
    }

    /// The sheet that was asked for, or else those that a person sees.
    pub fn sheet_names(&self, wanted: Option<&str>) -> Result<Vec<String>> {
        let sheets = self.0.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
        let chosen = sheets.filter(|sheet| match wanted {
            Some(wanted) => sheet.name.trim().to_lowercase() == wanted.trim().to_lowercase(),
            None => sheet.visible == SheetVisible::Visible,
        });
        let names: Vec<_> = chosen.take(MAX_PARTS).map(|sheet| sheet.name.clone()).collect();
        if names.is_empty() {
            let (wanted, all) = (wanted.unwrap_or("to be seen"), excerpt(&self.0.sheet_names().join(", ")));
            return Err(unreadable(format!("there is no sheet {wanted}; set sheet (--sheet) to one of: {all}")));
        }
        Ok(names)
    }

    pub fn sheet<'a>(&'a mut self, name: &'a str) -> Sheet<'a, R> {
        Sheet { book: &mut self.0, name }
    }
}

pub struct Sheet<'a, R> {
    book: &'a mut Xlsx<R>,
    name: &'a str,
}

impl<R: Read + Seek> Table for Sheet<'_, R> {
    const UNIT: &'static str = "row";

    fn scan(&mut self, mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>) -> Result<()> {
        let mut reader = self.book.worksheet_cells_reader(self.name).map_err(broken)?;
        let (mut number, mut cells, mut numeric) = (0, StringRecord::new(), Vec::new());
        while let Some(cell) = reader.next_cell().map_err(broken)? {
            let (row, column) = (u64::from(cell.get_position().0) + 1, cell.get_position().1 as usize);
            if row > number {
                if visit(&Row { number, cells: &cells, numeric: &numeric })?.is_break() {
                    return Ok(());
                }
                number = row;
                cells.clear();
                numeric.clear();
            }
            if row < number || column < cells.len() {
                return Err(broken(format!("the cells of row {row} are out of order")));
            }
            if column < MAX_COLUMNS {
                (cells.len()..column).for_each(|_| cells.push_field(""));
                cells.push_field(&as_typed(cell.get_value()));
                numeric.resize(column, false);
                numeric.push(matches!(cell.get_value(), DataRef::Float(_) | DataRef::Int(_)));
            }
        }
        visit(&Row { number, cells: &cells, numeric: &numeric }).map(drop)
    }
}

fn as_typed<'a>(value: &'a DataRef) -> Cow<'a, str> {
    match value {
        DataRef::Empty => "".into(),
        DataRef::SharedString(text) => (*text).into(),
        DataRef::String(text) | DataRef::DateTimeIso(text) | DataRef::DurationIso(text) => text.into(),
        DataRef::Int(number) => number.to_string().into(),
        DataRef::Float(number) => {
            // A spreadsheet keeps 15 digits of what is typed.
            let digits = format!("{number:.14e}");
            let typed = Decimal::from_scientific(&digits).map(|exact| without_float_noise(exact).normalize());
            typed.map_or(digits, |typed| typed.to_string()).into()
        }
        DataRef::DateTime(date) if (1.0..MAX_DATE_SERIAL).contains(&date.as_f64()) => match date.to_ymd_hms_milli() {
            (year, month, day, 0, 0, 0, _) => format!("{year}-{month:02}-{day:02}"),
            (year, month, day, h, m, s, _) => format!("{year}-{month:02}-{day:02} {h:02}:{m:02}:{s:02}"),
        }
        .into(),
        DataRef::DateTime(date) => format!("{} formatted as a date", date.as_f64()).into(),
        DataRef::Bool(flag) => flag.to_string().into(),
        DataRef::Error(error) => error.to_string().into(),
    }
}
