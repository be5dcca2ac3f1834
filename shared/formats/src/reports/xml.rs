//! XML as a stream of closed elements, within limits.

use std::io::{BufReader, Read};

use quick_xml::escape::unescape;
use quick_xml::events::Event;
use rules::{Code, Result, text};

use super::input::Meter;
use super::unreadable;

/// Twice as deep as camt.053 or a workbook goes.
const MAX_DEPTH: usize = 32;

pub struct Element<'a> {
    /// Local names from the root, as in `/Document/BkToCstmrStmt`.
    pub path: &'a str,
    pub text: &'a str,
    /// Its `Ccy` attribute.
    pub currency: &'a str,
}

/// Calls `closed` at the end of each element, so children come before their parent.
pub fn walk(input: impl Read, mut closed: impl FnMut(Element) -> Result<()>) -> Result<()> {
    let meter = Meter::default();
    let mut reader = quick_xml::Reader::from_reader(BufReader::new(meter.text(input)));
    reader.config_mut().expand_empty_elements = true;
    let (mut buffer, mut parents) = (Vec::new(), Vec::new());
    let (mut path, mut text, mut currency) = (String::new(), String::new(), String::new());
    loop {
        buffer.clear();
        let offset = reader.buffer_position();
        let broken = |error: &dyn std::error::Error| meter.explain(format!("broken XML at byte {offset}"), error);
        match reader.read_event_into(&mut buffer).map_err(|error| broken(&error))? {
            Event::Start(_) if parents.len() == MAX_DEPTH => {
                return Err(Code::TooLarge.because(format!("the XML nests over {MAX_DEPTH} deep at byte {offset}")));
            }
            Event::Start(tag) => {
                parents.push(path.len());
                path.extend(["/", tag.local_name().into_inner()]);
                text.clear();
                currency.clear();
                if path.ends_with("Amt") {
                    currency.extend(tag.try_get_attribute("Ccy").map_err(|error| broken(&error))?.map(|ccy| ccy.value));
                }
                meter.piece_ended();
            }
            Event::End(_) => {
                closed(Element { path: &path, text: text.trim(), currency: currency.trim() })?;
                path.truncate(parents.pop().unwrap_or(0));
                text.clear();
                meter.piece_ended();
            }
            Event::Text(part) => text.push_str(&part),
            Event::CData(part) => text.push_str(&part),
            Event::GeneralRef(name) => {
                text.push_str(&unescape(&format!("&{};", &*name)).map_err(|error| broken(&error))?);
            }
            Event::DocType(_) => {
                return Err(unreadable("the XML has a DOCTYPE, which no report needs: its entities are not expanded"));
            }
            Event::Eof if parents.is_empty() => return Ok(()),
            Event::Eof => return Err(unreadable(format!("the XML is cut off inside {}", text::excerpt(&path)))),
            _ => {}
        }
    }
}
