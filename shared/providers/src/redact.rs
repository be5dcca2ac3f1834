//! A provider's error can quote part of our API key. Every reply passes through here before anything else reads it.

use bytes::Bytes;
use rules::wire::Response;
use serde_json::json;

use crate::adapter::error_of;

pub fn is_access_refusal(reply: &Response) -> bool {
    matches!(reply.status().as_u16(), 401 | 403)
}

/// A 401 or a 403 keeps only its error's code. Any other error loses the words that begin as `api_key` does.
pub fn without_key(reply: Response, api_key: &str) -> Response {
    if reply.status().is_success() {
        return reply;
    }
    let body = if is_access_refusal(&reply) {
        let error = error_of(&reply);
        let code = error["code"].as_str().filter(|code| code.chars().all(|c| c.is_ascii_alphabetic() || c == '_'));
        json!({"error": {"code": code}}).to_string()
    } else {
        String::from_utf8_lossy(reply.body()).into_owned()
    };
    reply.map(|_| Bytes::from(hide_quotations(&body, api_key)))
}

/// A key is quoted from its start, such as `sk_live_`, with stars for its middle.
fn hide_quotations(text: &str, api_key: &str) -> String {
    let start: String = api_key.split_inclusive('_').take(2).collect();
    if start.is_empty() {
        return text.into();
    }
    let mut pieces = text.split(&start);
    let mut hidden = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        hidden.push_str("[key]");
        hidden.push_str(piece.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || "_*.:".contains(c)));
    }
    hidden
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_error_keeps_any_part_of_the_key() {
        let quoting = r#"{"error":{"code":"account_invalid","message":"The key 'sk_live_51****Zq9x' may not"}}"#;
        for (status, body, expected) in [
            (403, quoting, r#"{"error":{"code":"account_invalid"}}"#),
            (401, "<p>Bad key ending in Zq9x</p>", r#"{"error":{"code":null}}"#),
            (403, r#"{"error":{"code":"key ending in Zq9x"}}"#, r#"{"error":{"code":null}}"#),
            (400, quoting, r#"{"error":{"code":"account_invalid","message":"The key '[key]' may not"}}"#),
        ] {
            let reply = http::Response::builder().status(status).body(Bytes::from(body)).unwrap();
            assert_eq!(without_key(reply, "sk_live_51abcdZq9x").body(), expected);
        }
    }
}
