//! What must be read from JSON's own text: how deep it nests, and the digits of numbers that a float would change.

use std::ops::Range;

use rules::{Code, Result};
use serde::de::IgnoredAny;
use serde_json::{Number, Value};

use super::fields::canonical;

/// With our own wrapping, an event stays under the 128 levels at which many parsers stop.
pub const MAX_DEPTH: usize = 100;
/// Any whole number of this many digits fits 64 bits.
const SAFE_DIGITS: usize = 18;
/// A number that would need more zeros than this keeps its exponent.
const MAX_ZEROS: usize = 64;

pub struct Scan<'a> {
    body: &'a [u8],
    depth: usize,
    /// Where the numbers are, except short whole ones.
    numbers: Vec<Range<usize>>,
}

impl<'a> Scan<'a> {
    pub fn of(body: &'a [u8]) -> Self {
        let mut scan = Self { body, depth: 0, numbers: Vec::new() };
        let mut open = 0_usize;
        let mut at = 0;
        while let Some(byte) = body.get(at) {
            let start = at;
            at += 1;
            match byte {
                b'"' => at = end_of_string(body, at),
                b'[' | b'{' => {
                    open += 1;
                    scan.depth = scan.depth.max(open);
                }
                b']' | b'}' => open = open.saturating_sub(1),
                b'-' | b'0'..=b'9' => {
                    at += body[at..].iter().take_while(|byte| b"0123456789+-.eE".contains(byte)).count();
                    if at - start > SAFE_DIGITS || !body[start + 1..at].iter().all(u8::is_ascii_digit) {
                        scan.numbers.push(start..at);
                    }
                }
                _ => {}
            }
        }
        scan
    }

    /// A body that is not JSON has no depth, however many brackets it holds.
    pub fn check_depth(&self) -> Result<()> {
        if self.depth > MAX_DEPTH && serde_json::from_slice::<IgnoredAny>(self.body).is_ok() {
            let message = format!("the JSON nests {} levels deep, and the limit is {MAX_DEPTH}", self.depth);
            return Err(Code::MalformedEvent.because(message));
        }
        Ok(())
    }

    /// The JSON with a string of its digits for each number that a float would change. `None` if there is none.
    pub fn exact(&self) -> Option<Value> {
        let mut rewritten = Vec::new();
        let mut copied = 0;
        for place in &self.numbers {
            let written = str::from_utf8(&self.body[place.clone()]).ok()?;
            let digits = plain(written).unwrap_or_else(|| written.into());
            let survives = |text: &str| text.parse().is_ok_and(|it: Number| canonical(&it.into(), &[]) == digits);
            if !survives(written) {
                let exact = if survives(&digits) { digits } else { format!("\"{digits}\"") };
                rewritten.extend(&self.body[copied..place.start]);
                rewritten.extend(exact.as_bytes());
                copied = place.end;
            }
        }
        if rewritten.is_empty() {
            return None;
        }
        rewritten.extend(&self.body[copied..]);
        serde_json::from_slice(&rewritten).ok()
    }
}

fn end_of_string(body: &[u8], mut at: usize) -> usize {
    while let Some(found) = body.get(at..).and_then(|rest| memchr::memchr2(b'"', b'\\', rest)) {
        if body[at + found] == b'"' {
            return at + found + 1;
        }
        at += found + 2;
    }
    body.len()
}

/// The one spelling of a number's value: no exponent, and no zero that can be left out.
fn plain(number: &str) -> Option<String> {
    let (sign, number) = number.strip_prefix('-').map_or(("", number), |rest| ("-", rest));
    let (mantissa, exponent) = number.split_once(['e', 'E']).unwrap_or((number, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    let all = format!("{whole}{fraction}");
    let digits = all.trim_matches('0');
    if digits.is_empty() {
        return Some("0".into());
    }
    let dropped = all.len() - all.trim_end_matches('0').len();
    let exponent = i64::from(exponent.parse::<i32>().ok()?) + dropped as i64 - fraction.len() as i64;
    let places = usize::try_from(exponent.unsigned_abs()).ok()?;
    Some(if places > MAX_ZEROS {
        format!("{sign}{digits}e{exponent}")
    } else if exponent >= 0 {
        format!("{sign}{digits}{}", "0".repeat(places))
    } else {
        let padded = format!("{digits:0>width$}", width = places + 1);
        let (whole, fraction) = padded.split_at(padded.len() - places);
        format!("{sign}{whole}.{fraction}")
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn spelling(json: &str) -> String {
        let exact = Scan::of(json.as_bytes()).exact();
        canonical(&exact.unwrap_or_else(|| serde_json::from_str(json).unwrap()), &[])
    }

    #[test]
    fn a_number_is_spelt_by_its_value_and_loses_no_digit() {
        for (written, expected) in [
            ("10.50", "10.5"),
            ("1.05e1", "10.5"),
            ("-0.0", "0"),
            ("1e16", "10000000000000000"),
            ("0.1000000000000000000000000", "0.1"),
            ("18446744073709551615", "18446744073709551615"),
            ("20270102133700000001", "\"20270102133700000001\""),
            ("2.02701021337e19", "\"20270102133700000000\""),
            ("-0.10000000000000000001", "\"-0.10000000000000000001\""),
            ("1e-999", "\"1e-999\""),
            (r#"["\"1.00000000000000000001\\",1.0]"#, r#"["\"1.00000000000000000001\\",1]"#),
        ] {
            assert_eq!(spelling(written), expected, "{written}");
        }
    }

    #[test]
    fn only_the_brackets_of_real_json_count_as_depth() {
        let nested = |depth| format!("{}{}", "[".repeat(depth), "]".repeat(depth));
        let passes = |body: String| Scan::of(body.as_bytes()).check_depth().is_ok();
        assert!(passes(nested(MAX_DEPTH)) && !passes(nested(MAX_DEPTH + 1)));
        assert!(passes(format!("\"{}\"", nested(500))) && passes(format!("payload={}", nested(500))));
    }
}
