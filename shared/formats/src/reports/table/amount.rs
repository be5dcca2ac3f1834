//! Amounts as people write them: `1,250.50`, `1.250,50`, `1 250,5 €`, `(80.00)`, `1,00,000`.

use rules::money::{Currency, Decimal, scale};

use super::convention::Reading;
use crate::reports::options::DecimalSeparator;
use crate::reports::options::DecimalSeparator::{Comma, Point};

/// What an `i64` holds.
const MAX_DIGITS: u32 = 18;
/// No currency comes near this. Digits past it are left by a program's binary arithmetic, and nobody typed them.
const MAX_DECIMALS: u32 = 8;

/// 80.09999999999999 is how a float prints 80.10.
pub fn without_float_noise(amount: Decimal) -> Decimal {
    if amount.scale() > MAX_DECIMALS { amount.round_dp(MAX_DECIMALS).normalize() } else { amount }
}

/// `None` is no amount in this currency.
#[inline(always)]
pub fn read(text: &str, currency: Currency) -> Option<Reading<Decimal, DecimalSeparator>> {
    match usual(text) {
        None => unusual(text, currency),
        reading => reading,
    }
}

#[cold]
fn unusual(text: &str, currency: Currency) -> Option<Reading<Decimal, DecimalSeparator>> {
    let (digits, is_negative) = strip_decoration(text, currency)?;
    let under = |separator| {
        let amount = number(digits, separator, currency)?;
        Some(if is_negative && !amount.is_zero() { -amount } else { amount })
    };
    match (under(Point), under(Comma)) {
        (Some(point), Some(comma)) if point == comma => Some(Reading::Plain(point)),
        (Some(point), Some(comma)) => Some(Reading::Either([(Point, point), (Comma, comma)])),
        (Some(point), None) => Some(Reading::Only(Point, point)),
        (None, comma) => comma.map(|comma| Reading::Only(Comma, comma)),
    }
}

/// The quick way for most amounts: `1250`, `-1250.50` or `1.250,5`, but not `1.250`, which has two readings.
#[inline(always)]
fn usual(text: &str) -> Option<Reading<Decimal, DecimalSeparator>> {
    let digits = text.strip_prefix('-').unwrap_or(text).as_bytes();
    if digits.is_empty() || digits.len() > MAX_DIGITS as usize {
        return None;
    }
    let (whole, mark, fraction) = match *digits {
        [.., mark @ (b'.' | b','), _, _] => (&digits[..digits.len() - 3], mark, &digits[digits.len() - 2..]),
        [.., mark @ (b'.' | b','), _] => (&digits[..digits.len() - 2], mark, &digits[digits.len() - 1..]),
        _ => (digits, 0, &[][..]),
    };
    let (thousands, ones) = match (whole, mark) {
        ([b'1'..=b'9', .., b',', _, _, _], b'.') | ([b'1'..=b'9', .., b'.', _, _, _], b',') if whole.len() <= 7 => {
            (&whole[..whole.len() - 4], &whole[whole.len() - 3..])
        }
        _ => (&[][..], whole),
    };
    let add = |units: i64, byte: &u8| byte.is_ascii_digit().then(|| units * 10 + i64::from(byte - b'0'));
    let units = [thousands, ones, fraction].into_iter().try_fold(0, |units, part| part.iter().try_fold(units, add))?;
    let amount =
        Decimal::from_parts(units as u32, (units >> 32) as u32, 0, digits.len() < text.len(), fraction.len() as u32);
    Some(match mark {
        b'.' => Reading::Only(Point, amount),
        b',' => Reading::Only(Comma, amount),
        _ => Reading::Plain(amount),
    })
}

/// Takes off one sign, and the row's own currency. Anything else around the digits could change their meaning.
fn strip_decoration(text: &str, currency: Currency) -> Option<(&str, bool)> {
    let start = text.find(|c: char| c.is_ascii_digit() || c == '.' || c == ',')?;
    let end = text.rfind(|c: char| c.is_ascii_digit()).filter(|last| *last >= start)? + 1;
    let around = || text[..start].chars().chain(text[end..].chars()).filter(|c| !c.is_whitespace());
    let (signs, unit): (String, String) = around().partition(|c| "+-−()".contains(*c));
    let is_own = unit.is_empty() || unit.eq_ignore_ascii_case(currency.code()) || unit == currency.symbol().symbol;
    let is_negative = match signs.as_str() {
        "" | "+" => false,
        "-" | "−" | "()" => true,
        _ => return None,
    };
    is_own.then_some((&text[start..end], is_negative))
}

fn number(text: &str, separator: DecimalSeparator, currency: Currency) -> Option<Decimal> {
    let (mark, other_mark) = if separator == Point { ('.', ',') } else { (',', '.') };
    let (text, exponent) = match text.split_once(['e', 'E']) {
        Some((text, exponent)) => (text, Some(exponent.parse::<i8>().ok()?)),
        None => (text, None),
    };
    let (whole, fraction) = text.split_once(mark).unwrap_or((text, ""));
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Some(gap) = whole.chars().find(|c| !c.is_ascii_digit()) {
        let is_gap = gap == other_mark || " \u{a0}\u{202f}\u{2009}'’".contains(gap);
        (is_gap && exponent.is_none() && is_grouped(whole, gap)).then_some(())?;
    }
    let mut digits = text.chars().filter_map(|c| c.to_digit(10));
    let units = digits.try_fold(0_i64, |units, digit| units.checked_mul(10)?.checked_add(digit.into()))?;
    let decimals = u32::try_from(fraction.len() as i64 - i64::from(exponent.unwrap_or(0))).ok()?;
    // A spreadsheet that shows 1.23457E+11 has dropped the last digits.
    let is_whole = exponent.is_none() || decimals >= scale(currency);
    Decimal::try_new(units, decimals)
        .ok()
        .filter(|_| is_whole && units < 10_i64.pow(MAX_DIGITS))
        .map(without_float_noise)
}

/// In threes, or as in India in twos before the last three.
fn is_grouped(whole: &str, gap: char) -> bool {
    let Some((first, rest)) = whole.split_once(gap) else { return false };
    let in_groups_of = |size: usize| {
        let mut groups = rest.rsplit(gap).map(str::len);
        (1..=size).contains(&first.len()) && groups.next() == Some(3) && groups.all(|length| length == size)
    };
    !first.starts_with('0')
        && whole.chars().all(|c| c.is_ascii_digit() || c == gap)
        && (in_groups_of(3) || in_groups_of(2))
}
