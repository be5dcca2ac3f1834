//! Turns a report file into lines, as a stream. docs/report-files.md is the reference.
//!
//! Nothing about money is guessed: a value with two readings waits until the file or a setting picks one.

mod camt;
mod input;
mod options;
mod razorpay;
mod summary;
mod table;
#[cfg(test)]
mod tests;
mod when;
mod xml;

use std::fmt::Display;
use std::io::{Read, Seek};

use input::Container;
pub use input::MAX_FILE_BYTES;
pub use options::{Columns, DateOrder, DecimalSeparator, Options, Sign, Statuses};
use rules::reports::Line;
use rules::reports::format::Format;
use rules::{Code, Error, Result};
use summary::Sink;
pub use summary::{Period, Summary};

/// Hands each line of `input` to `each`, once and in order. An error from `each` ends the reading and is returned.
///
/// Lines are provisional until this returns `Ok`: a later line can still make the whole file unreadable.
pub fn read<R: Read + Seek>(
    mut input: R,
    options: &Options,
    mut each: impl FnMut(Line) -> Result<()>,
) -> Result<Summary> {
    let found = Container::of(&mut input)?;
    let container = match options.format {
        None => found,
        Some(Format::Stripe) if found == Container::Workbook => found,
        Some(Format::Stripe | Format::Csv) => Container::Text,
        Some(Format::Xlsx) => Container::Workbook,
        Some(Format::Camt053) => Container::Xml,
        Some(Format::Razorpay) => Container::Json,
    };
    let mut sink = Sink::new(&mut each);
    let format = match container {
        Container::Text => table::read_text(input, options, &mut sink)?,
        Container::Workbook => table::read_workbook(input, options, &mut sink)?,
        Container::Xml => camt::read(input, options, &mut sink).map(|()| Format::Camt053)?,
        Container::Json => razorpay::read(input, options, &mut sink).map(|()| Format::Razorpay)?,
    };
    Ok(sink.finish(format))
}

/// What is wrong with a value. Whoever knows its line makes an error of it.
type Fault = String;

fn unreadable(why: impl Display) -> Error {
    Code::UnreadableReport.because(why.to_string())
}
