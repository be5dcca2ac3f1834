//! A header that holds the secret itself. It proves the sender, and nothing about the body.

use subtle::ConstantTimeEq;

use super::{Failure, Signed, matched};
use crate::text::sha256;
use crate::webhooks::envelope::Headers;

pub fn verify(header: &str, request: &Signed, secret: &str) -> Result<Headers, Failure> {
    // Comparing digests hides the secret's length too.
    let (offered, expected) = (sha256(request.header(header)?.as_bytes()), sha256(secret.as_bytes()));
    matched(offered.as_bytes().ct_eq(expected.as_bytes()).into()).map(|()| Headers::new())
}
