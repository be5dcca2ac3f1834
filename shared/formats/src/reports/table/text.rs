//! CSV and its kin.

use std::io::{self, Read, Seek};
use std::ops::ControlFlow;

use csv::{ReaderBuilder, StringRecord, Terminator};
use rules::Result;

use super::{Row, Table};
use crate::reports::input::{Meter, cannot_read};
use crate::reports::unreadable;

/// Added to every file. A quote left open swallows this blank row, as it silently would any others.
const LAST_ROW: &[u8] = b"\n \n";

pub struct Delimited<R> {
    pub input: R,
    pub separator: u8,
}

impl<R: Read + Seek> Table for Delimited<R> {
    const UNIT: &'static str = "line";

    fn scan(&mut self, mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>) -> Result<()> {
        self.input.rewind().map_err(cannot_read)?;
        let meter = Meter::default();
        let text = LineFeeds { input: meter.text(&mut self.input), follows_return: false };
        let mut reader = ReaderBuilder::new()
            .delimiter(self.separator)
            .terminator(Terminator::Any(b'\n'))
            .has_headers(false)
            .flexible(true)
            .from_reader(text.chain(LAST_ROW));
        let mut cells = StringRecord::new();
        loop {
            let mut number = reader.position().line();
            if !reader.read_record(&mut cells).map_err(|error| meter.explain(format!("line {number}"), error))? {
                return Ok(());
            }
            meter.piece_ended();
            let next = reader.position().line();
            if next > number + 1 {
                // Blank lines were skipped before the row, or it has line breaks inside quotes.
                let is_open = cells.as_slice().as_bytes().ends_with(LAST_ROW);
                number = next - cells.as_slice().matches('\n').count() as u64 - u64::from(!is_open);
                if is_open {
                    return Err(unreadable(format!("line {number}: a quote is opened and never closed")));
                }
            }
            if visit(&Row { number, cells: &cells, numeric: &[] })?.is_break() {
                return Ok(());
            }
        }
    }
}

/// Ends every line with a line feed alone. The csv crate counts only those, and messages need true line numbers.
struct LineFeeds<R> {
    input: R,
    follows_return: bool,
}

impl<R: Read> Read for LineFeeds<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            let count = self.input.read(buffer)?;
            let Some(&last) = buffer[..count].last() else { return Ok(0) };
            let (mut kept, mut next) = (0, usize::from(self.follows_return && buffer[0] == b'\n'));
            self.follows_return = last == b'\r';
            while next < count {
                let end = memchr::memchr(b'\r', &buffer[next..count]).map_or(count, |found| next + found + 1);
                let is_return = buffer[end - 1] == b'\r';
                if kept < next {
                    buffer.copy_within(next..end, kept);
                }
                kept += end - next;
                if is_return {
                    buffer[kept - 1] = b'\n';
                }
                next = end + usize::from(end < count && buffer[end] == b'\n');
            }
            if kept > 0 {
                return Ok(kept);
            }
        }
    }
}
