//! The providers that a source can name. Only the rows that the settings name are ever built.

mod custom;
mod rows;

use bytes::Bytes;
pub use custom::CustomHmac;
use http::StatusCode;
use jiff::Timestamp;
pub use rows::NAMES;

use super::envelope::Headers;
use super::layout::Layout;
use super::schemes::{Scheme, adyen};
use crate::error::{Code, Result};
use crate::settings::{Source, SourceSettings};
use crate::text::excerpt;

#[derive(Debug)]
pub struct Provider {
    pub name: String,
    pub scheme: Scheme,
    pub layout: Layout,
    pub ack: Ack,
}

/// The answer that tells a provider to stop retrying.
#[derive(Debug, Clone, Copy)]
pub struct Ack {
    pub status: StatusCode,
    pub content_type: &'static str,
    pub body: &'static str,
}

impl Ack {
    /// Several providers take anything but 200 for a failure.
    const OK: Self =
        Self { status: StatusCode::OK, content_type: "application/json", body: r#"{"status":"accepted"}"# };

    fn of(provider: &str) -> Self {
        match provider {
            "bank-feed" => Self { status: StatusCode::ACCEPTED, ..Self::OK },
            "adyen" | "adyen-platform" => Self { content_type: "text/plain", body: "[accepted]", ..Self::OK },
            _ => Self::OK,
        }
    }
}

pub fn named(name: &str, settings: &SourceSettings) -> Result<Provider, String> {
    if settings.hmac_alg.is_some() && !["hmac", "bank-feed"].contains(&name) {
        return Err("hmac_alg is for bank-feed and hmac; other providers fix their own algorithm".into());
    }
    let algorithm = settings.hmac_alg.unwrap_or_default();
    let (scheme, layout) = match (name, &settings.hmac) {
        ("hmac", Some(custom)) => custom.row(algorithm)?,
        ("hmac", None) => return Err("hmac needs a [sources.<name>.hmac] table with at least header and id".into()),
        (_, Some(_)) => return Err("an hmac table goes with provider = \"hmac\"".into()),
        (_, None) => rows::row(name, algorithm)
            .ok_or_else(|| format!("unknown provider {:?}; expected hmac, {}", excerpt(name), NAMES.join(", ")))?,
    };
    Ok(Provider { name: name.into(), scheme, layout, ack: Ack::of(name) })
}

/// The headers and body that the source's provider would send.
pub fn sign(source: &Source, secret: &str, id: &str, now: Timestamp, body: Bytes) -> Result<(Headers, Bytes)> {
    match &source.provider.scheme {
        Scheme::Hmac(scheme) | Scheme::Standard(scheme) => Ok((scheme.sign(source, secret, id, now, &body)?, body)),
        Scheme::AdyenItems => Ok((Headers::new(), adyen::sign(&body, secret)?.into())),
        Scheme::SharedSecret(header) => Ok(([(header.to_string(), secret.into())].into(), body)),
        _ => {
            let name = &source.provider.name;
            Err(Code::InvalidRequest.because(format!("{name} signs with a private key that only it holds")))
        }
    }
}
