//! What `settlehook init` leaves for a person to fill in.

use toml::Value;

pub const PLACEHOLDER: &str = "REPLACE";

/// The dotted keys whose values still hold the placeholder. Comments do not count.
pub fn placeholders(text: &str) -> Vec<String> {
    let file: toml::Table = toml::from_str(text).unwrap_or_default();
    file.iter().flat_map(|(key, value)| unfilled(key, value)).collect()
}

fn unfilled(key: &str, value: &Value) -> Vec<String> {
    match value {
        Value::String(text) if text.contains(PLACEHOLDER) => vec![key.into()],
        Value::Array(items) => items.iter().flat_map(|item| unfilled(key, item)).collect(),
        Value::Table(table) => {
            table.iter().flat_map(|(name, value)| unfilled(&format!("{key}.{name}"), value)).collect()
        }
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_placeholder_is_found_in_any_value_and_in_no_comment() {
        let text = "[a]\nfilled = 'x' # REPLACE\nlist = ['x', 'REPLACE']\nmore = { url = 'https://REPLACE/in' }";
        assert_eq!(placeholders(text), ["a.list", "a.more.url"]);
    }
}
