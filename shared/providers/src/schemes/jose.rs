//! The little of JWS and JWK that Plaid and TrueLayer need.

use base64::prelude::{BASE64_URL_SAFE_NO_PAD as BASE64_URL, Engine};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::Failure;

pub fn encode(bytes: &[u8]) -> String {
    BASE64_URL.encode(bytes)
}

pub fn decode(text: &str) -> Result<Vec<u8>, Failure> {
    BASE64_URL.decode(text.trim_end_matches('=')).map_err(|_| Failure::malformed("the signature is not base64url"))
}

pub fn decode_json<T: DeserializeOwned>(text: &str) -> Result<T, Failure> {
    serde_json::from_slice(&decode(text)?).map_err(|_| Failure::malformed("the signature lacks a field that it needs"))
}

/// A compact JWS: header, payload and signature.
pub fn split(token: &str) -> Result<[&str; 3], Failure> {
    let parts: Vec<_> = token.splitn(4, '.').collect();
    parts.try_into().map_err(|_| Failure::malformed("the signature does not have the three parts of a JWS"))
}

/// The elliptic-curve key with this id in a JWK set.
pub fn find_key(key_set: &str, kid: &str) -> Result<Value, Failure> {
    let set: Value = serde_json::from_str(key_set).unwrap_or_default();
    let keys = set["keys"].as_array().ok_or(Failure::UnusableKey("a JWK set"))?;
    keys.iter().find(|key| key["kid"] == kid && key["kty"] == "EC").cloned().ok_or(Failure::NoMatch)
}

/// A key as an uncompressed point. Some key sets drop a coordinate's leading zeros.
pub fn point(key: &Value, coordinate_bytes: usize) -> Result<Vec<u8>, Failure> {
    let mut point = vec![4];
    for name in ["x", "y"] {
        let coordinate = key[name].as_str().and_then(|text| decode(text).ok());
        let coordinate = coordinate.filter(|bytes| bytes.len() <= coordinate_bytes).ok_or(Failure::NoMatch)?;
        point.extend(std::iter::repeat_n(0, coordinate_bytes - coordinate.len()).chain(coordinate));
    }
    Ok(point)
}
