//! Finding values in an event.

use std::fmt;

use serde::Deserialize;
use serde_json::Value;

use crate::Headers;

/// `header:<name>`, or a JSON pointer. Pointers may be joined by `|`, of which the first that is present counts, and
/// one `*` in a pointer stands for every member of an object.
#[derive(Debug, Clone, Deserialize)]
#[serde(try_from = "String")]
pub struct Field(String);

impl From<&str> for Field {
    fn from(spec: &str) -> Self {
        Self(spec.into())
    }
}

impl TryFrom<String> for Field {
    type Error = String;

    fn try_from(spec: String) -> Result<Self, String> {
        match spec.strip_prefix("header:") {
            Some(name) if http::HeaderName::try_from(name).is_ok() => Ok(Self(spec.to_ascii_lowercase())),
            None if spec.split('|').all(|pointer| pointer.starts_with('/')) => Ok(Self(spec)),
            _ => Err(format!("{spec:?} is neither a JSON pointer such as /data/id nor header:<name>")),
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl Field {
    pub fn header(&self) -> Option<&str> {
        self.0.strip_prefix("header:")
    }
}

pub struct Content<'a> {
    pub json: &'a Value,
    pub headers: &'a Headers,
}

impl Content<'_> {
    pub fn text(&self, field: &Field) -> Option<String> {
        match field.header() {
            Some(name) => self.headers.get(name).cloned(),
            None => field.0.split('|').find_map(|pointer| text_at(self.json, pointer)),
        }
    }
}

fn text_at(json: &Value, pointer: &str) -> Option<String> {
    if let Some((parent, rest)) = pointer.split_once("/*") {
        let mut found: Vec<_> =
            json.pointer(parent)?.as_object()?.values().filter_map(|each| text_at(each, rest)).collect();
        found.sort();
        return (!found.is_empty()).then(|| found.join(","));
    }
    match json.pointer(pointer)? {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        other => Some(canonical(other, &[])),
    }
}

/// One spelling of a value, whatever its spacing, escapes, key order or trailing zeros, less some top-level keys.
pub fn canonical(json: &Value, without: &[&str]) -> String {
    match json {
        Value::Object(members) => {
            let members = members.iter().filter(|(name, _)| !without.contains(&name.as_str()));
            let mut members: Vec<_> = members
                .map(|(name, value)| format!("{}:{}", Value::from(name.as_str()), canonical(value, &[])))
                .collect();
            members.sort();
            format!("{{{}}}", members.join(","))
        }
        Value::Array(items) => {
            format!("[{}]", items.iter().map(|item| canonical(item, &[])).collect::<Vec<_>>().join(","))
        }
        Value::Number(number) => number.to_string().trim_end_matches(".0").into(),
        scalar => scalar.to_string(),
    }
}
