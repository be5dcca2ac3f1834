//! Calls to URLs that clients choose. The address filter lives in the resolver, so it judges the very addresses that
//! are dialled, at every connection.

pub mod room;

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr};
use std::sync::{Arc, LazyLock, Mutex, OnceLock};
use std::task::{Context, Poll};
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use http::Uri;
use http_body_util::{BodyExt, Full, Limited};
use hyper_util::client::legacy::connect::dns::Name;
use ipnet::IpNet;
use room::Room;
use rules::error::Cause;
use rules::wire::{Request, Response};
use rules::{Code, Error, Result};
use tokio::time::Instant;

use crate::http::{Frugal, IDLE_TIMEOUT, Pool, Transport, pool};
use crate::lock;

const MAX_URL_BYTES: usize = 2000;
/// Only the status counts. Reading a little of the body lets the connection be used again.
const MAX_RESPONSE_BYTES: usize = 16 << 10;
const BODY_TIMEOUT: Duration = Duration::from_millis(200);
const LOOKUP_TIMEOUT: Duration = Duration::from_secs(3);
/// An idle connection holds a file descriptor, and a pool bounds them only by host. So only this many hosts have any.
const MAX_REUSED_HOSTS: usize = 16;
const MAX_IDLE_PER_HOST: usize = 10;

/// IANA's special-purpose ranges. In IPv6, everything outside 2000::/3 is refused as well.
static NOT_PUBLIC: LazyLock<Vec<IpNet>> = LazyLock::new(|| {
    let ranges = "0.0.0.0/8 10.0.0.0/8 100.64.0.0/10 127.0.0.0/8 169.254.0.0/16 172.16.0.0/12 192.0.0.0/24 192.0.2.0/24 \
        192.88.99.0/24 192.168.0.0/16 198.18.0.0/15 198.51.100.0/24 203.0.113.0/24 224.0.0.0/3 \
        ::/3 4000::/2 8000::/1 2001::/23 2001:db8::/32 2002::/16 3fff::/20";
    ranges.split_whitespace().map(|range| range.parse().expect("the ranges above are valid")).collect()
});

#[async_trait]
pub trait Resolver: Send + Sync {
    async fn resolve(&self, host: &str) -> std::io::Result<Vec<IpAddr>>;
}

pub struct SystemResolver;

#[async_trait]
impl Resolver for SystemResolver {
    async fn resolve(&self, host: &str) -> std::io::Result<Vec<IpAddr>> {
        Ok(tokio::net::lookup_host((host, 0)).await?.map(|address| address.ip()).collect())
    }
}

/// Decides which addresses one scheme may reach.
#[derive(Clone)]
struct Filter {
    allowed: Arc<[IpNet]>,
    resolver: Arc<dyn Resolver>,
    is_https: bool,
}

impl Filter {
    /// One bad address refuses the lot.
    fn check(&self, addresses: &[IpAddr]) -> Result<()> {
        for address in addresses.iter().map(IpAddr::to_canonical) {
            let is_in = |ranges: &[IpNet]| ranges.iter().any(|range| range.contains(&address));
            if !is_in(&self.allowed) && (!self.is_https || is_in(&NOT_PUBLIC)) {
                return Err(self.refusal());
            }
        }
        Ok(())
    }

    fn refusal(&self) -> Error {
        let why = if self.is_https { "leads to a private or reserved address" } else { "is not https" };
        Code::ForbiddenUrl.because(format!("the URL {why}, and allow_networks does not cover it"))
    }
}

impl tower::Service<Name> for Filter {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Cause;
    type Future = BoxFuture<'static, Result<Self::Response, Cause>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Cause>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        let filter = self.clone();
        async move {
            let addresses = filter.resolver.resolve(name.as_str()).await?;
            filter.check(&addresses)?;
            Ok(addresses.into_iter().map(|address| SocketAddr::new(address, 0)).collect::<Vec<_>>().into_iter())
        }
        .boxed()
    }
}

fn literal(uri: &Uri) -> Option<IpAddr> {
    uri.host()?.trim_matches(['[', ']']).parse().ok()
}

#[async_trait]
pub trait Egress: Transport {
    /// Refuses a URL that could never be delivered to.
    async fn check(&self, url: &str) -> Result<()>;

    /// What everyone who sends through this shares.
    fn room(&self) -> &Room;
}

/// A pool is built when it is first used, since most functions never post.
struct Scheme {
    filter: Filter,
    reusing: OnceLock<Pool<Filter>>,
    closing: OnceLock<Pool<Filter>>,
}

/// The hosts that may have idle connections, each with the time of its last call.
#[derive(Default)]
struct ReusedHosts(HashMap<String, Instant>);

impl ReusedHosts {
    fn admit(&mut self, uri: &Uri, now: Instant) -> bool {
        // A pool looks for idle connections once in each timeout, and the call itself takes less than another.
        self.0.retain(|_, called_at| now < *called_at + IDLE_TIMEOUT * 3);
        let host = format!("{:?} {:?}", uri.scheme(), uri.authority());
        let is_admitted = self.0.len() < MAX_REUSED_HOSTS || self.0.contains_key(&host);
        if is_admitted {
            self.0.insert(host, now);
        }
        is_admitted
    }
}

pub struct Guarded {
    http: Scheme,
    https: Scheme,
    reused_hosts: Mutex<ReusedHosts>,
    room: Room,
    trust: Arc<dyn Transport>,
}

impl Guarded {
    /// Trusts the certificate authorities that `trust` does.
    pub fn new(allowed: &[IpNet], resolver: Arc<dyn Resolver>, trust: Arc<dyn Transport>) -> Self {
        let scheme = |is_https| Scheme {
            filter: Filter { allowed: allowed.into(), resolver: resolver.clone(), is_https },
            reusing: OnceLock::new(),
            closing: OnceLock::new(),
        };
        Self { http: scheme(false), https: scheme(true), reused_hosts: Mutex::default(), room: Room::default(), trust }
    }

    fn scheme(&self, uri: &Uri) -> &Scheme {
        if uri.scheme_str() == Some("https") { &self.https } else { &self.http }
    }

    fn pool_for(&self, uri: &Uri) -> &Pool<Filter> {
        let scheme = self.scheme(uri);
        let is_reused = lock(&self.reused_hosts).admit(uri, Instant::now());
        let (slot, max_idle_per_host) =
            if is_reused { (&scheme.reusing, MAX_IDLE_PER_HOST) } else { (&scheme.closing, 0) };
        slot.get_or_init(|| {
            let roots = rustls::RootCertStore { roots: self.trust.roots().to_vec() };
            pool(scheme.filter.clone(), roots.into(), Some(Frugal { max_idle_per_host }))
        })
    }
}

#[async_trait]
impl Egress for Guarded {
    async fn check(&self, url: &str) -> Result<()> {
        let is_plain = |uri: &Uri| {
            matches!(uri.scheme_str(), Some("http" | "https"))
                && uri.host().is_some_and(|host| !host.is_empty() && (!host.starts_with('[') || literal(uri).is_some()))
                && uri.authority().is_some_and(|authority| !authority.as_str().contains('@'))
        };
        let uri = url.parse().ok().filter(|uri| url.len() <= MAX_URL_BYTES && is_plain(uri));
        let uri =
            uri.ok_or_else(|| Code::ForbiddenUrl.because("url must be an https URL with no user name or password"))?;
        let filter = &self.scheme(&uri).filter;
        if let Some(address) = literal(&uri) {
            return filter.check(&[address]);
        }
        match tokio::time::timeout(LOOKUP_TIMEOUT, filter.resolver.resolve(uri.host().unwrap_or_default())).await {
            Ok(Ok(addresses)) => filter.check(&addresses),
            // A name that does not resolve yet is judged when it is dialled.
            _ if filter.is_https => Ok(()),
            _ => Err(filter.refusal()),
        }
    }

    fn room(&self) -> &Room {
        &self.room
    }
}

#[async_trait]
impl Transport for Guarded {
    async fn send(&self, request: Request) -> Result<Response, Cause> {
        // An address in the URL never reaches the resolver.
        self.scheme(request.uri()).filter.check(literal(request.uri()).as_slice())?;
        let client = self.pool_for(request.uri());
        let (head, body) = client.request(request.map(Full::new)).await?.into_parts();
        let _ = tokio::time::timeout(BODY_TIMEOUT, Limited::new(body, MAX_RESPONSE_BYTES).collect()).await;
        Ok(Response::from_parts(head, Bytes::new()))
    }
}
