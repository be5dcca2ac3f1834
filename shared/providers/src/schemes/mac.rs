//! HMAC, under either hash that providers use.

use hmac::{Hmac, KeyInit, Mac};
use serde::Deserialize;
use sha2::{Sha256, Sha512};
use subtle::ConstantTimeEq;

#[derive(Debug, Clone, Copy, Default, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Algorithm {
    #[default]
    Sha256,
    Sha512,
}

impl Algorithm {
    pub fn key(self, bytes: &[u8]) -> MacKey {
        let key = match self {
            Self::Sha256 => Hmac::new_from_slice(bytes).map(MacKey::Sha256),
            Self::Sha512 => Hmac::new_from_slice(bytes).map(MacKey::Sha512),
        };
        key.expect("HMAC takes a key of any length")
    }
}

pub enum MacKey {
    Sha256(Hmac<Sha256>),
    Sha512(Hmac<Sha512>),
}

impl MacKey {
    /// Signs the parts as if they were joined.
    pub fn sign<'a>(&self, parts: impl IntoIterator<Item = &'a [u8]>) -> Tag {
        let parts = parts.into_iter();
        match self {
            Self::Sha256(mac) => Tag::Sha256(parts.fold(mac.clone(), Mac::chain_update).finalize().into_bytes().into()),
            Self::Sha512(mac) => Tag::Sha512(parts.fold(mac.clone(), Mac::chain_update).finalize().into_bytes().into()),
        }
    }
}

pub enum Tag {
    Sha256([u8; 32]),
    Sha512([u8; 64]),
}

impl Tag {
    /// Takes the same time wherever the two differ.
    pub fn matches(&self, offered: &[u8]) -> bool {
        self.as_ref().ct_eq(offered).into()
    }
}

impl AsRef<[u8]> for Tag {
    fn as_ref(&self) -> &[u8] {
        match self {
            Self::Sha256(bytes) => bytes,
            Self::Sha512(bytes) => bytes,
        }
    }
}
