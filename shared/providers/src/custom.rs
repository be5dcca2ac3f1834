//! `[sources.<name>.hmac]`: a provider's row, written in the settings.

use serde::Deserialize;

use crate::layout::{Field, Identity, Layout, Lookalikes, Stated};
use crate::provider::Webhooks;
use crate::schemes::hmac::{Encoding, Hmac, TimeFormat, TimeIn};
use crate::schemes::mac::Algorithm;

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
    id: Option<Id>,
    #[serde(rename = "type")]
    kind: Option<Field>,
    #[serde(default)]
    fingerprint: Vec<Field>,
    account: Option<Field>,
    sequence_no: Option<Field>,
}

/// Where the sender puts its id for an event. It holds `None` for `id = "none"`.
#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct Id(Option<Field>);

impl TryFrom<String> for Id {
    type Error = String;

    fn try_from(spec: String) -> Result<Self, String> {
        if spec == "none" {
            return Ok(Self(None));
        }
        Field::try_from(spec).map(|field| Self(Some(field))).map_err(|why| format!("{why}, nor \"none\""))
    }
}

const NO_ID: &str = "hmac needs id, since a body alone cannot tell a retry from a second, like payment. Name the \
    sender's id for the event, as in id = \"/id\". If it has none, say id = \"none\": every delivery is then handed on, \
    retries included";

impl CustomHmac {
    pub(super) fn webhooks(&self, algorithm: Algorithm) -> Result<Webhooks, String> {
        let id = self.id.as_ref().and_then(|id| id.0.as_ref());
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
            id_header: id.and_then(Field::header).map(Into::into),
        };
        self.check(&scheme)?;
        if self.id.is_none() {
            return Err(NO_ID.into());
        }
        let layout = Layout {
            identity: id.cloned().map_or(Identity::Content, Identity::Id),
            lookalikes: id.is_none().then(Lookalikes::default),
            has_chosen_id: true,
            stated: if self.fingerprint.is_empty() { Stated::Everything } else { Stated::BusinessFields },
            kind: vec![self.kind.clone().unwrap_or_else(|| "/type".into())],
            business: self.fingerprint.clone(),
            sequence: self.account.clone().zip(self.sequence_no.clone()),
            ..Layout::default()
        };
        Ok(Webhooks::new(scheme, layout))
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
