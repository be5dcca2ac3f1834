//! Values from the API's JSON, as people read them. One that is absent renders as nothing.

use jiff::Timestamp;
use maud::{Markup, html};
use serde::Deserialize;
use serde_json::Value;

use crate::search::Findable;

pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(plain).collect::<Vec<_>>().join(", "),
        Value::Object(members) => {
            members.iter().map(|(name, value)| format!("{name}: {}", plain(value))).collect::<Vec<_>>().join(", ")
        }
        other => other.to_string(),
    }
}

pub fn text(value: &Value) -> Markup {
    html! { (plain(value)) }
}

pub fn code(value: &Value) -> Markup {
    html! { @if !value.is_null() { code { (plain(value)) } } }
}

/// `NOT_FOUND` as `not found`.
pub fn words(name: &str) -> String {
    name.to_lowercase().replace('_', " ")
}

pub fn sentence(text: &str) -> String {
    let mut letters = text.chars();
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}

/// `"NOT_FOUND"` as `Not found`.
pub fn phrase(name: &Value) -> String {
    sentence(&words(&plain(name)))
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{} {noun}{}", grouped(&count.to_string()), if count == 1 { "" } else { "s" })
}

pub fn badge(state: &Value) -> Markup {
    let state = words(&plain(state));
    let tone = match state.as_str() {
        "succeeded" | "delivered" | "completed" | "new" | "enabled" | "settled" | "resolved" => "good",
        "review" | "open" | "held" | "late" | "paused" | "disabled" => "warn",
        "failed" | "reversed" | "conflict" => "bad",
        "created" | "submitted" | "pending" | "processing" => "busy",
        _ => "plain",
    };
    html! { @if !state.is_empty() { span.badge.(tone) { (state) } } }
}

pub fn timestamp(value: &Value) -> Option<Timestamp> {
    value.as_str()?.parse().ok()
}

pub fn time(value: &Value) -> Markup {
    html! { @if let Some(at) = timestamp(value) { time datetime=(at) { (at.strftime("%Y-%m-%d %H:%M:%S")) } } }
}

pub fn age(now: Timestamp, value: &Value) -> Markup {
    let Some(at) = timestamp(value) else { return html! {} };
    let age = match now.duration_since(at).as_mins() {
        ..1 => "under 1 min".into(),
        minutes @ ..120 => format!("{minutes} min"),
        minutes @ ..2880 => format!("{} hours", minutes / 60),
        minutes => format!("{} days", minutes / 1440),
    };
    html! { time datetime=(at) title=(at) { (age) } }
}

/// A decimal with commas between its thousands. No digit changes.
pub fn grouped(decimal: &str) -> String {
    let (whole, fraction) = decimal.split_at(decimal.find('.').unwrap_or(decimal.len()));
    let mut grouped = String::new();
    for (position, digit) in whole.char_indices() {
        if (whole.len() - position) % 3 == 0 && grouped.ends_with(|last: char| last.is_ascii_digit()) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped + fraction
}

pub fn amount(amount: &str, currency: &str) -> Markup {
    html! { @if !amount.is_empty() { span.amount { (grouped(amount)) " " span.currency { (currency) } } } }
}

/// The `amount` and `currency` of `thing`.
pub fn money(thing: &Value) -> Markup {
    amount(&plain(&thing["amount"]), &plain(&thing["currency"]))
}

pub fn href(kind: Findable, id: &Value) -> String {
    let section = match kind {
        Findable::Payout => "payouts",
        Findable::Event => "events",
        Findable::DeadLetter => "dead-letters",
        Findable::Break => "breaks",
        Findable::Job => "jobs",
        Findable::Delivery => "deliveries",
        Findable::Endpoint => "endpoints",
    };
    format!("/console/{section}/{}", form_urlencoded::byte_serialize(plain(id).as_bytes()).collect::<String>())
}

/// Where a `{kind, id}` of the search leads.
pub fn href_of(found: &Value) -> Option<String> {
    Findable::deserialize(&found["kind"]).ok().map(|kind| href(kind, &found["id"]))
}

pub fn link(kind: Findable, id: &Value, name: &Value) -> Markup {
    html! { @if !id.is_null() { a href=(href(kind, id)) { (plain(name)) } } }
}

pub fn id_link(kind: Findable, id: &Value) -> Markup {
    html! { @if !id.is_null() { a href=(href(kind, id)) { (code(id)) } } }
}

/// An id that only the search can place.
pub fn search_link(id: &Value) -> Markup {
    let query = crate::platform::http::form([("q", plain(id))]);
    html! { @if !id.is_null() { a href={ "/console/find?" (query) } { (code(id)) } } }
}

#[cfg(test)]
mod tests {
    use super::grouped;

    #[test]
    fn thousands_are_grouped_and_no_digit_changes() {
        for (decimal, expected) in
            [("999", "999"), ("1250.005", "1,250.005"), ("-123456.70", "-123,456.70"), ("1000000", "1,000,000")]
        {
            assert_eq!(grouped(decimal), expected);
        }
    }
}
