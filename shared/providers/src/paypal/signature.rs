//! PayPal signs a transmission id, a time, our webhook id and a CRC-32 of the body.
//!
//! A CRC is easy to collide, so one captured request could vouch for another body. The consumer therefore binds each
//! transmission id to the first body seen with it.

use std::time::Duration;

use rules::error::Cause;
use rules::wire::{Request, Response};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, TrustAnchor, UnixTime};
use webpki::{ALL_VERIFICATION_ALGS, EndEntityCert, KeyUsage};

use crate::schemes::{Failure, Key, KeyFetch, Keys, Scheme, Signature, Signed, rsa};
use crate::{Headers, Registration};

pub const TRANSMISSION_ID: &str = "paypal-transmission-id";
const HOSTS: [&str; 4] = ["api.paypal.com", "api-m.paypal.com", "api.sandbox.paypal.com", "api-m.sandbox.paypal.com"];

#[derive(Debug)]
pub struct PayPal;

impl Scheme for PayPal {
    fn missing_setting(&self, source: &Registration) -> Option<&'static str> {
        (source.webhook_ids.len() != 1).then_some("webhook_id, and only one")
    }

    fn read<'a>(
        &'a self,
        source: &'a Registration,
        request: &'a Signed<'a>,
    ) -> Result<Box<dyn Signature + 'a>, Failure> {
        Ok(Box::new(Transmission::read(source, request)?))
    }
}

struct Transmission<'a> {
    source: &'a Registration,
    transmission_id: &'a str,
    signed: String,
    signature: &'a str,
    certificate_url: &'a str,
    now_s: u64,
}

fn is_paypal_certificate(url: &str) -> bool {
    let name = HOSTS.iter().find_map(|host| url.strip_prefix(&format!("https://{host}/v1/notifications/certs/")));
    name.is_some_and(|name| name.len() < 100 && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-'))
}

impl<'a> Transmission<'a> {
    fn read(source: &'a Registration, request: &Signed<'a>) -> Result<Self, Failure> {
        let signature = request.header("paypal-transmission-sig")?;
        let (id, time) = (request.header(TRANSMISSION_ID)?, request.header("paypal-transmission-time")?);
        let certificate_url = request.header("paypal-cert-url")?;
        if !is_paypal_certificate(certificate_url) {
            return Err(Failure::Untrusted("the certificate URL is not one of PayPal's"));
        }
        let webhook_id = source.webhook_ids.first().map_or("", String::as_str);
        let signed = format!("{id}|{time}|{webhook_id}|{}", crc32fast::hash(request.body));
        Ok(Self {
            source,
            transmission_id: id,
            signed,
            signature,
            certificate_url,
            now_s: request.now.as_second().unsigned_abs(),
        })
    }

    /// The certificate must be current, lead to a trusted root and name a host under paypal.com.
    fn check_chain(&self, pem: &[u8], roots: &[TrustAnchor]) -> Result<(), Cause> {
        let chain = CertificateDer::pem_slice_iter(pem).collect::<Result<Vec<_>, _>>()?;
        let (leaf, intermediates) = chain.split_first().ok_or("the answer holds no certificate")?;
        let leaf = EndEntityCert::try_from(leaf)?;
        let now = UnixTime::since_unix_epoch(Duration::from_secs(self.now_s));
        leaf.verify_for_usage(ALL_VERIFICATION_ALGS, roots, intermediates, now, KeyUsage::server_auth(), None, None)?;
        let named = leaf.valid_dns_names().any(|name| name.ends_with(".paypal.com"));
        named.then_some(()).ok_or_else(|| "the certificate is not issued to paypal.com".into())
    }
}

impl Signature for Transmission<'_> {
    fn keys(&self) -> Keys<'_> {
        Keys::given_or(self.source.certificate.as_ref().or(self.source.public_key.as_ref()), self)
    }

    fn verify(&self, pem: Key) -> Result<Headers, Failure> {
        rsa::verify(pem.text, self.signed.as_bytes(), self.signature)?;
        Ok([(TRANSMISSION_ID.into(), self.transmission_id.into())].into())
    }
}

impl KeyFetch for Transmission<'_> {
    fn id(&self) -> &str {
        self.certificate_url
    }

    fn request(&self, _: Option<&str>) -> http::Result<Request> {
        http::Request::get(self.certificate_url).body(Default::default())
    }

    fn read_answer(&self, answer: &Response, roots: &[TrustAnchor]) -> Result<Option<String>, Cause> {
        match answer.status().as_u16() {
            200 => {
                self.check_chain(answer.body(), roots)?;
                Ok(Some(String::from_utf8_lossy(answer.body()).into_owned()))
            }
            404 => Ok(None),
            status => Err(format!("PayPal answered {status}").into()),
        }
    }
}
