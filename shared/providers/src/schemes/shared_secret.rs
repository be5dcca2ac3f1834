//! A header that holds the secret itself. It proves the sender, and nothing about the body.

use bytes::Bytes;
use jiff::Timestamp;
use rules::text::sha256;
use subtle::ConstantTimeEq;

use super::{Failure, Scheme, Signature, Signed, matched, missing_secrets, with_any_of};
use crate::{Headers, Registration};

#[derive(Debug)]
pub struct SharedSecret {
    pub header: &'static str,
}

impl Scheme for SharedSecret {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        missing_secrets(source)
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(with_any_of(&source.secrets, move |secret| {
            // Comparing digests hides the secret's length too.
            let offered = sha256(request.header(self.header)?.as_bytes());
            let expected = sha256(secret.text.as_bytes());
            matched(offered.as_bytes().ct_eq(expected.as_bytes()).into()).map(|()| Headers::new())
        }))
    }

    fn sign(
        &self,
        _: &Registration,
        secret: &str,
        _: &str,
        _: Timestamp,
        body: Bytes,
    ) -> Result<Option<(Headers, Bytes)>, Failure> {
        Ok(Some(([(self.header.into(), secret.into())].into(), body)))
    }
}
