//! The one HTTP client, shared by the AWS SDK and by calls to providers. It follows no redirect.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http_body_util::{BodyExt, Full, Limited};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::client::legacy::connect::dns::GaiResolver;
use hyper_util::rt::{TokioExecutor, TokioTimer};
use rules::error::Cause;
use rules::time::DAY;
use rules::wire::{Request, Response, header};
use rules::{Code, Result};
use rustls::crypto::ring::kx_group;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, TrustAnchor};
use rustls::{ClientConfig, RootCertStore};

pub const USER_AGENT: &str = concat!("settlehook/", env!("CARGO_PKG_VERSION"));
const MAX_RESPONSE_BYTES: usize = 32 << 20;
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);
/// Shorter than the minute after which load balancers drop an idle connection.
pub const IDLE_TIMEOUT: Duration = Duration::from_secs(50);

#[async_trait]
pub trait Transport: Send + Sync {
    /// After an error, the server may or may not have acted on the request.
    async fn send(&self, request: Request) -> Result<Response, Cause>;

    async fn send_within(&self, timeout: Duration, request: Request) -> Result<Response, Cause> {
        let answer = tokio::time::timeout(timeout, self.send(request)).await;
        answer.map_err(|_| format!("no answer within {timeout:?}"))?
    }

    /// The certificate authorities that this client trusts.
    fn roots(&self) -> &[TrustAnchor<'static>] {
        webpki_roots::TLS_SERVER_ROOTS
    }
}

pub struct Https {
    client: Pool<GaiResolver>,
    roots: Arc<RootCertStore>,
}

impl Https {
    /// Trusts the compiled-in roots and `AWS_CA_BUNDLE`. Reading the system's bundle would dominate a cold start.
    pub fn from_env() -> Result<Self> {
        let bundle = std::env::var_os("AWS_CA_BUNDLE").filter(|path| !path.is_empty());
        let extra = bundle.map(|path| CertificateDer::pem_file_iter(path)?.collect()).transpose();
        Self::trusting(
            extra.map_err(|e| Code::InvalidSettings.because(format!("AWS_CA_BUNDLE: {e}")))?.unwrap_or_default(),
        )
    }

    pub fn trusting(extra_roots: Vec<CertificateDer<'static>>) -> Result<Self> {
        let mut roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
        roots.add_parsable_certificates(extra_roots);
        let roots = Arc::new(roots);
        Ok(Self { client: pool(GaiResolver::new(), roots.clone(), None), roots })
    }
}

pub type Pool<R> = Client<HttpsConnector<HttpConnector<R>>, Full<Bytes>>;

/// For a pool that calls so many hosts that its file descriptors must be counted.
#[derive(Clone, Copy)]
pub struct Frugal {
    pub max_idle_per_host: usize,
}

/// Connections to the addresses that `resolver` gives.
pub fn pool<R>(resolver: R, roots: Arc<RootCertStore>, frugal: Option<Frugal>) -> Pool<R>
where
    HttpsConnector<HttpConnector<R>>: hyper_util::client::legacy::connect::Connect + Clone,
{
    #[expect(deprecated, reason = "the other provider, aws-lc, adds tens of milliseconds to every cold start")]
    let mut crypto = rustls::crypto::ring::default_provider();
    // By default P-384 comes first, and its key exchange alone is most of a cold start's instructions.
    crypto.kx_groups = vec![kx_group::X25519, kx_group::SECP256R1, kx_group::SECP384R1];
    let tls = ClientConfig::builder_with_provider(Arc::new(crypto)).with_safe_default_protocol_versions();
    let tls = tls.expect("ring supports the default versions").with_root_certificates(roots).with_no_client_auth();
    let mut tcp = HttpConnector::new_with_resolver(resolver);
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
    if frugal.is_some() {
        // Racing IPv6 and IPv4 takes two descriptors. Addresses are tried in turn, each for its part of the timeout.
        tcp.set_happy_eyeballs_timeout(None);
    }
    let connector =
        HttpsConnectorBuilder::new().with_tls_config(tls).https_or_http().enable_http1().wrap_connector(tcp);
    Client::builder(TokioExecutor::new())
        .pool_timer(TokioTimer::new())
        .pool_idle_timeout(IDLE_TIMEOUT)
        .pool_max_idle_per_host(frugal.map_or(usize::MAX, |frugal| frugal.max_idle_per_host))
        .build(connector)
}

#[async_trait]
impl Transport for Https {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        let (head, body) = self.client.request(request.map(Full::new)).await?.into_parts();
        let body = Limited::new(body, MAX_RESPONSE_BYTES).collect().await?.to_bytes();
        Ok(Response::from_parts(head, body))
    }

    fn roots(&self) -> &[TrustAnchor<'static>] {
        &self.roots.roots
    }
}

pub fn is_loopback(uri: &http::Uri) -> bool {
    let host = uri.host().unwrap_or_default();
    host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: std::net::IpAddr| ip.is_loopback())
}

/// `Retry-After`, in seconds or as a date, and at most a day.
pub fn retry_after(reply: &Response, now: jiff::Timestamp) -> Option<Duration> {
    let value = header(reply.headers(), "retry-after").filter(|_| !reply.status().is_success())?;
    let until_date = || jiff::fmt::rfc2822::parse(value).ok()?.timestamp().duration_since(now).try_into().ok();
    value.parse().ok().map(Duration::from_secs).or_else(until_date).map(|wait| wait.min(DAY))
}
