//! One SigV4-signed call, retried on faults that pass.

use std::time::{Duration, SystemTime};

use aws_sigv4::http_request::{
    PayloadChecksumKind, SignableBody, SignableRequest, SignatureLocation, SigningSettings, sign,
};
use aws_sigv4::sign::v4::SigningParams;
use rules::error::Cause;
use rules::text::excerpt;
use rules::wire::{Request, Response};

use super::Aws;

const ATTEMPTS: u32 = 3;
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(5);

impl Aws {
    /// The address of `service`, which may carry a bucket's name in front.
    pub(super) fn service_url(&self, service: &str) -> String {
        let suffix = if self.region.starts_with("cn-") { "amazonaws.com.cn" } else { "amazonaws.com" };
        match &self.endpoint {
            Some(endpoint) => endpoint.trim_end_matches('/').to_owned(),
            None => format!("https://{service}.{}.{suffix}", self.region),
        }
    }

    pub(super) async fn call(&self, service: &str, mut request: Request) -> Result<Response, Cause> {
        self.sign(service, &mut request, None)?;
        let mut attempt = 1;
        loop {
            let answer = self.host.http.send_within(ATTEMPT_TIMEOUT, request.clone()).await;
            if attempt == ATTEMPTS || answer.as_ref().is_ok_and(|response| !response.status().is_server_error()) {
                return answer;
            }
            self.host.back_off(attempt).await;
            attempt += 1;
        }
    }

    /// With `in_url_for`, the signature goes into the URL and covers no body.
    pub(super) fn sign(&self, service: &str, request: &mut Request, in_url_for: Option<Duration>) -> Result<(), Cause> {
        let identity = self.credentials.clone().into();
        let mut settings = SigningSettings::default();
        let body = if in_url_for.is_some() {
            settings.signature_location = SignatureLocation::QueryParams;
            settings.expires_in = in_url_for;
            SignableBody::UnsignedPayload
        } else {
            // S3 demands this header, and checks the body against it.
            settings.payload_checksum_kind = PayloadChecksumKind::XAmzSha256;
            SignableBody::Bytes(request.body())
        };
        let params = SigningParams::builder()
            .identity(&identity)
            .region(&self.region)
            .name(service)
            .time(SystemTime::from(self.host.now()))
            .settings(settings)
            .build()?;
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let uri = request.uri().to_string();
        let signable = SignableRequest::new(request.method().as_str(), uri, headers, body)?;
        let (instructions, _) = sign(signable, &params.into())?.into_parts();
        instructions.apply_to_request_http1x(request);
        Ok(())
    }
}

pub(super) fn unexpected(response: &Response) -> Cause {
    format!("{}: {}", response.status(), excerpt(&String::from_utf8_lossy(response.body()))).into()
}
