//! Adyen's standard notifications: each item carries a signature over eight of its own fields.

use ring::hmac;
use serde_json::Value;

use super::hmac::{Algorithm, Encoding};
use super::{Failure, Signed, matched};
use crate::webhooks::envelope::Headers;

const SIGNED_FIELDS: [&str; 8] = [
    "/pspReference",
    "/originalReference",
    "/merchantAccountCode",
    "/merchantReference",
    "/amount/value",
    "/amount/currency",
    "/eventCode",
    "/success",
];

pub fn signed_text(item: &Value) -> String {
    let field = |pointer| match item.pointer(pointer) {
        Some(Value::String(text)) => text.clone(),
        Some(Value::Null) | None => String::new(),
        Some(other) => other.to_string(),
    };
    SIGNED_FIELDS.map(field).join(":")
}

fn key(secret: &str) -> Result<hmac::Key, Failure> {
    Ok(Algorithm::Sha256.key(&Encoding::Hex.key_bytes(secret)?))
}

fn items(body: &mut Value) -> Result<impl Iterator<Item = Option<&mut Value>>, Failure> {
    let items = body.get_mut("notificationItems").and_then(Value::as_array_mut).filter(|items| !items.is_empty());
    let items = items.ok_or_else(|| Failure::malformed("the body is not JSON with notificationItems"))?;
    Ok(items.iter_mut().map(|item| item.get_mut("NotificationRequestItem")))
}

/// Every item must match, or one genuine item would vouch for forged ones beside it.
pub fn verify(request: &Signed, secret: &str) -> Result<Headers, Failure> {
    let key = key(secret)?;
    for item in items(&mut serde_json::from_slice(request.body).unwrap_or_default())? {
        let unsigned = || Failure::malformed("an item has no additionalData.hmacSignature");
        let item = item.ok_or_else(unsigned)?;
        let signature = item["additionalData"]["hmacSignature"].as_str().and_then(|text| Encoding::Base64.decode(text));
        matched(hmac::verify(&key, signed_text(item).as_bytes(), &signature.ok_or_else(unsigned)?).is_ok())?;
    }
    Ok(Headers::new())
}

/// `body` with every item signed.
pub fn sign(body: &[u8], secret: &str) -> Result<Vec<u8>, Failure> {
    let (key, mut body) = (key(secret)?, serde_json::from_slice(body).unwrap_or_default());
    for item in items(&mut body)?.flatten().filter(|item| item.is_object()) {
        let signature = Encoding::Base64.encode(hmac::sign(&key, signed_text(item).as_bytes()).as_ref());
        let mut additional = item["additionalData"].as_object().cloned().unwrap_or_default();
        additional.insert("hmacSignature".into(), signature.into());
        item["additionalData"] = additional.into();
    }
    Ok(body.to_string().into_bytes())
}
