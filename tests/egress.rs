//! The guard on clients' URLs, with an injected resolver. Only this test's own loopback server is ever dialled.

use std::net::IpAddr;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use axum::routing::post;
use axum::serve::ListenerExt;
use serde_json::json;
use settlehook::local::server::{bind, serve};
use shared::platform::egress::{Egress, Guarded, Resolver};
use shared::platform::http::Transport;
use shared::rules::Error;

use crate::process::Project;
use crate::world::wires::Network;

/// Gives every name the same addresses.
struct Fixed(Mutex<Vec<IpAddr>>);

#[async_trait]
impl Resolver for Fixed {
    async fn resolve(&self, _: &str) -> std::io::Result<Vec<IpAddr>> {
        Ok(self.0.lock().unwrap().clone())
    }
}

fn guard(allowed: &[&str], addresses: &[&str]) -> (Guarded, Arc<Fixed>) {
    let resolver = Arc::new(Fixed(Mutex::new(addresses.iter().map(|address| address.parse().unwrap()).collect())));
    let allowed: Vec<_> = allowed.iter().map(|range| range.parse().unwrap()).collect();
    (Guarded::new(&allowed, resolver.clone(), Arc::new(Network::default())), resolver)
}

const PUBLIC: &str = "93.184.215.14";

/// `check` resolves and judges; it connects to nothing.
#[tokio::test]
async fn private_and_reserved_addresses_are_refused_by_name_and_as_literals() {
    let refused = "0.0.0.0 10.1.2.3 100.100.100.200 127.0.0.1 169.254.169.254 172.31.0.1 192.168.1.1 224.0.0.1 255.255.255.255 \
        :: ::1 fe80::1 fd00:ec2::254 ff02::1 ::ffff:127.0.0.1 ::ffff:169.254.169.254 ::10.0.0.1 64:ff9b::a00:1 2002:a00:1::";
    for address in refused.split_whitespace() {
        let (guard, _) = guard(&[], &[PUBLIC, address]);
        let literal =
            if address.contains(':') { format!("https://[{address}]/") } else { format!("https://{address}/") };
        assert!(
            guard.check("https://hooks.example").await.is_err() && guard.check(&literal).await.is_err(),
            "{address}"
        );
    }
    let (public, _) = guard(&["10.0.0.0/8"], &[PUBLIC, "2606:2800:21f::1"]);
    for (url, is_taken) in [
        ("https://hooks.example:8443/in?a=1", true),
        ("http://10.1.2.3/in", true),
        ("http://hooks.example", false),
        ("https://user:password@hooks.example", false),
        ("https://[fe80::1%25eth0]/", false),
        ("ftp://hooks.example", false),
        ("hooks.example", false),
    ] {
        assert_eq!(public.check(url).await.is_ok(), is_taken, "{url}");
    }
}

#[tokio::test]
async fn the_address_is_judged_again_at_each_connection_and_no_redirect_is_followed() {
    let ((listener, url), hits) = (bind(([127, 0, 0, 1], 0).into()).await.unwrap(), Arc::new(AtomicUsize::new(0)));
    let counted = hits.clone();
    let redirect = post(async move || {
        counted.fetch_add(1, Relaxed);
        (http::StatusCode::TEMPORARY_REDIRECT, [("location", "/")], "x".repeat(1 << 20))
    });
    tokio::spawn(serve(listener, axum::Router::new().route("/", redirect)));
    let request = |url: &str| http::Request::post(url).body(Default::default()).unwrap();
    let named = url.replace("127.0.0.1", "hooks.example");

    let (strict, resolver) = guard(&[], &[PUBLIC]);
    strict.check(&named.replace("http", "https")).await.unwrap();
    *resolver.0.lock().unwrap() = vec![[127, 0, 0, 1].into()];
    for url in [named.replace("http", "https"), named.clone(), url.clone()] {
        let error = Error::transient("posting", strict.send(request(&url)).await.unwrap_err());
        assert!(error.to_string().contains("allow_networks"), "{url}: {error}");
    }
    assert_eq!(hits.load(Relaxed), 0);

    let response = guard(&["127.0.0.0/8"], &["127.0.0.1"]).0.send(request(&named)).await.unwrap();
    assert_eq!((response.status().as_u16(), response.body().len(), hits.load(Relaxed)), (307, 0, 1));
}

#[tokio::test]
async fn only_a_few_hosts_keep_an_idle_connection() {
    let (listener, url) = bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let connections = Arc::new(AtomicUsize::new(0));
    let counted = connections.clone();
    let listener = listener.tap_io(move |_| _ = counted.fetch_add(1, Relaxed));
    tokio::spawn(axum::serve(listener, axum::Router::new().route("/", post(async || ""))).into_future());
    let (guard, _) = guard(&["127.0.0.0/8"], &["127.0.0.1"]);
    for host in (0..40).chain(0..40) {
        let request = http::Request::post(url.replace("127.0.0.1", &format!("host-{host}.example")));
        guard.send(request.body(Default::default()).unwrap()).await.unwrap();
    }
    assert_eq!(connections.load(Relaxed), 40 + 24, "16 hosts are called twice on one connection");
}

#[test]
fn the_stack_applies_the_guard_at_registration_and_at_update() {
    let mut project = Project::new("[deliveries]\nallow_networks = ['127.0.0.1/32']");
    project.start("");
    assert!(project.run("endpoints create http://127.0.0.2/in").1.contains("FORBIDDEN_URL"));
    let endpoint = project.json(&format!("endpoints create {}/nowhere --events job.*", project.url));
    let id = endpoint["id"].as_str().unwrap();
    assert!(project.run(&format!("endpoints update {id} --target https://127.0.0.2/in")).1.contains("FORBIDDEN_URL"));
    assert_eq!(project.json("endpoints list")["data"][0]["events"], json!(["job.*"]));
    let (code, shown) = project.run(&format!("endpoints test {id}"));
    assert!(code == 1 && shown.contains("404"), "{shown}");
}
