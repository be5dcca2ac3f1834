//! Dates as people write them: `2026-09-11 14:03`, `11.09.2026`, `9/11/26 2:03 PM`, `11 Sep 2026`, `46276`.

use jiff::civil::{self, Date, Time};
use jiff::tz::{Offset, TimeZone};
use jiff::{Timestamp, ToSpan};

use super::convention::Reading;
use crate::reports::options::DateOrder;
use crate::reports::options::DateOrder::{DayFirst, MonthFirst};
use crate::reports::when::When;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const SPREADSHEET_EPOCH: Date = civil::date(1899, 12, 30);
/// 1982 to 2119. Any other number is more likely to be in the wrong column.
const SPREADSHEET_DAYS: std::ops::Range<i32> = 30_000..80_000;

/// How to read what a cell leaves unsaid.
pub struct Clock<'a> {
    pub offset: Option<Offset>,
    pub zone: Option<&'a TimeZone>,
    /// Dates with dots put the day first wherever they are the custom, so only a setting says otherwise.
    pub are_dots_day_first: bool,
}

impl Clock<'_> {
    #[inline(always)]
    pub fn read(&self, text: &str) -> Option<Reading<When, DateOrder>> {
        if let [a1, a2, mark @ (b'.' | b'/'), b1, b2, b'.' | b'/', y1, y2, y3, y4] = *text.as_bytes() {
            let day = self.ordered(pair(a1, a2)?, pair(b1, b2)?, digits(&[y1, y2, y3, y4])? as i16, mark == b'.')?;
            return day.try_map(|date| Some(When { date, at: None }));
        }
        match iso(text.as_bytes()) {
            Some((date, None)) => Some(Reading::Plain(When { date, at: None })),
            Some((date, time)) => When::new(date, time, self.offset, self.zone).map(Reading::Plain),
            None => self.spelled(text),
        }
    }

    fn spelled(&self, text: &str) -> Option<Reading<When, DateOrder>> {
        if let (10, Some(seconds)) = (text.len(), digits(text.as_bytes())) {
            return Timestamp::from_second(seconds).ok().map(|at| Reading::Plain(at.into()));
        }
        let (day, time, offset) = match text.split_once(':') {
            Some((before, _)) => {
                let (day, time) = text.split_at(before.trim_end_matches(|c: char| c.is_ascii_digit()).len());
                let (time, offset) = time_of_day(time)?;
                (day.trim_end_matches([' ', ',', 'T']), Some(time), offset)
            }
            None => (text, None, None),
        };
        self.day(day)?.try_map(|date| When::new(date, time, offset.or(self.offset), self.zone))
    }

    fn day(&self, text: &str) -> Option<Reading<Date, DateOrder>> {
        let mut parts = text.split(['-', '/', '.', ' ', ',']).filter(|part| !part.is_empty());
        let date = match [parts.next()?, parts.next().unwrap_or(""), parts.next().unwrap_or("")] {
            _ if parts.next().is_some() => None,
            [packed, "", ""] if packed.len() == 8 && packed.is_ascii() => {
                ymd(&packed[..4], &packed[4..6], &packed[6..])
            }
            [serial, time, ""] if digits(time.as_bytes()).is_some() || time.is_empty() => {
                let days = serial.parse().ok().filter(|days| SPREADSHEET_DAYS.contains(days))?;
                SPREADSHEET_EPOCH.checked_add(days.days()).ok()
            }
            [month, day, year] if month_named(month).is_some() => ymd(year, month, day),
            [year, month, day] if year.len() == 4 => ymd(year, month, day),
            [day, month, year] if month_named(month).is_some() => ymd(year, month, day),
            // 26-09-11 may as well start with its year.
            [_, _, year] if year.len() == 2 && text.contains('-') => None,
            [first, second, year] => {
                return self.ordered(first.parse().ok()?, second.parse().ok()?, full_year(year)?, text.contains('.'));
            }
        };
        date.map(Reading::Plain)
    }

    #[inline(always)]
    fn ordered(&self, first: i8, second: i8, year: i16, has_dots: bool) -> Option<Reading<Date, DateOrder>> {
        let date = |month, day| (month <= 12).then(|| Date::new(year, month, day).ok()).flatten();
        match (date(second, first), date(first, second)) {
            (Some(one), Some(other)) if one == other => Some(Reading::Plain(one)),
            (Some(date), Some(_)) if has_dots && self.are_dots_day_first => Some(Reading::Only(DayFirst, date)),
            (Some(one), Some(other)) => Some(Reading::Either([(DayFirst, one), (MonthFirst, other)])),
            (Some(date), None) => Some(Reading::Only(DayFirst, date)),
            (None, date) => date.map(|date| Reading::Only(MonthFirst, date)),
        }
    }
}

/// The quick way for what machines write: `2026-09-11` or `2026-09-11 14:03:00`.
#[inline(always)]
fn iso(text: &[u8]) -> Option<(Date, Option<Time>)> {
    let (&[y1, y2, y3, y4, b'-', m1, m2, b'-', d1, d2], rest) = text.split_first_chunk()? else { return None };
    let date = Date::new(digits(&[y1, y2, y3, y4])? as i16, pair(m1, m2)?, pair(d1, d2)?).ok()?;
    match *rest {
        [] => Some((date, None)),
        [b' ' | b'T', h1, h2, b':', m1, m2, b':', s1, s2] => {
            Some((date, Some(Time::new(pair(h1, h2)?, pair(m1, m2)?, pair(s1, s2)?, 0).ok()?)))
        }
        _ => None,
    }
}

fn pair(tens: u8, ones: u8) -> Option<i8> {
    digits(&[tens, ones]).map(|number| number as i8)
}

#[inline]
fn digits(text: &[u8]) -> Option<i64> {
    let add = |number: i64, byte: &u8| byte.is_ascii_digit().then(|| number * 10 + i64::from(byte - b'0'));
    (1..=18).contains(&text.len()).then(|| text.iter().try_fold(0, add))?
}

fn month_named(name: &str) -> Option<i8> {
    let is_named = |month: &&str| month.get(..name.len()).is_some_and(|start| start.eq_ignore_ascii_case(name));
    MONTHS.iter().position(is_named).filter(|_| name.len() >= 3).map(|index| index as i8 + 1)
}

fn full_year(year: &str) -> Option<i16> {
    match (year.len(), digits(year.as_bytes())? as i16) {
        (2, year) => Some(2000 + year),
        (4, year) => Some(year),
        _ => None,
    }
}

fn ymd(year: &str, month: &str, day: &str) -> Option<Date> {
    Date::new(full_year(year)?, month.parse().ok().or_else(|| month_named(month))?, day.parse().ok()?).ok()
}

fn time_of_day(text: &str) -> Option<(Time, Option<Offset>)> {
    let (clock, rest) =
        text.split_at(text.find(|c: char| !c.is_ascii_digit() && !":.".contains(c)).unwrap_or(text.len()));
    let time: Time = if clock.find(':')? == 1 { format!("0{clock}").parse() } else { clock.parse() }.ok()?;
    let rest = rest.trim_start();
    let (hour, rest) = match rest.split_at_checked(2) {
        Some(("AM" | "am", rest)) if time.hour() <= 12 => (time.hour() % 12, rest),
        Some(("PM" | "pm", rest)) => (time.hour() % 12 + 12, rest),
        _ => (time.hour(), rest),
    };
    let offset = match rest.trim_start() {
        "" => None,
        "Z" | "UTC" | "GMT" => Some(Offset::UTC),
        offset => Some(
            ["%:z", "%z", "%:::z"].iter().find_map(|form| jiff::fmt::strtime::parse(form, offset).ok())?.offset()?,
        ),
    };
    Some((time.with().hour(hour).build().ok()?, offset))
}
