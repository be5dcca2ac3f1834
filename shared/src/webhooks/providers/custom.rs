//! `[sources.<name>.hmac]`: a provider's row, written in the settings.

use serde::Deserialize;

use crate::webhooks::layout::{Field, Identity, Layout};
use crate::webhooks::schemes::Scheme;
use crate::webhooks::schemes::hmac::{Algorithm, Encoding, Hmac, TimeFormat, TimeIn};

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct CustomHmac {
    header: String,
    #[serde(default)]
    prefix: String,
    signed: Option<String>,
    #[serde(default)]
    encoding: Encoding,
    key_encoding: Option<Encoding>,
    timestamp_header: Option<String>,
    timestamp_prefix: Option<String>,
    #[serde(default)]
    timestamp_format: TimeFormat,
    id: Option<Field>,
    #[serde(rename = "type")]
    kind: Option<Field>,
    #[serde(default)]
    fingerprint: Vec<Field>,
    account: Option<Field>,
    sequence_no: Option<Field>,
}

impl CustomHmac {
    pub(super) fn row(&self, algorithm: Algorithm) -> Result<(Scheme, Layout), String> {
        let time_in = match (&self.timestamp_header, &self.timestamp_prefix) {
            (Some(_), Some(_)) => return Err("give timestamp_header or timestamp_prefix, not both".into()),
            (header, prefix) => header.clone().map(TimeIn::Header).or(prefix.clone().map(TimeIn::Item)),
        };
        let scheme = Hmac {
            header: self.header.clone(),
            prefix: self.prefix.clone(),
            signed: self.signed.clone().unwrap_or_else(|| "{body}".into()),
            algorithm,
            encoding: self.encoding,
            key_encoding: self.key_encoding,
            timestamp: time_in.map(|place| (place, self.timestamp_format)),
            id_header: self.id.as_ref().and_then(Field::header).map(Into::into),
        };
        self.check(&scheme)?;
        let layout = Layout {
            identity: self.id.clone().map_or(Identity::Content, Identity::Id),
            kind: vec![self.kind.clone().unwrap_or_else(|| "/type".into())],
            business: self.fingerprint.clone(),
            sequence: self.account.clone().zip(self.sequence_no.clone()),
            ..Layout::default()
        };
        Ok((Scheme::Hmac(scheme), layout))
    }

    /// Whatever is trusted must be signed: an unsigned id or time can be changed on a captured request.
    fn check(&self, scheme: &Hmac) -> Result<(), &'static str> {
        let literal = ["{body}", "{timestamp}", "{id}", "{url}"]
            .iter()
            .fold(scheme.signed.clone(), |text, known| text.replace(known, ""));
        if !scheme.signs("{body}") || literal.contains(['{', '}']) {
            return Err("hmac.signed must hold {body}, and besides it only {timestamp}, {id} and {url}");
        }
        if scheme.signs("{timestamp}") != scheme.timestamp.is_some() {
            return Err("{timestamp} in hmac.signed goes together with timestamp_header or timestamp_prefix");
        }
        if scheme.signs("{id}") != scheme.id_header.is_some() {
            return Err("{id} in hmac.signed goes together with id = \"header:<name>\": an id must be signed");
        }
        if self.fingerprint.iter().chain(&self.account).chain(&self.sequence_no).any(|field| field.header().is_some()) {
            return Err("hmac.fingerprint, account and sequence_no must point into the body, which is signed");
        }
        Ok(())
    }
}
