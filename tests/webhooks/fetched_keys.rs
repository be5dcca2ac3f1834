//! Keys that are fetched from the provider, here from a key server on loopback.

use std::sync::{Arc, Mutex};

use async_trait::async_trait;
use bytes::Bytes;
use http::StatusCode;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, TrustAnchor};
use serde_json::json;
use settlehook::local::server::{bind, serve};
use shared::engine::webhooks::ingest::Ingest;
use shared::platform::http::{Https, Transport};
use shared::providers::Headers;
use shared::rules::error::Cause;
use shared::rules::wire::{Request, Response};

use super::vectors::{Case, cases};
use crate::world::World;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(format!("{}/../tests/fixtures/paypal-{name}.pem", env!("CARGO_MANIFEST_DIR"))).unwrap()
}

/// Sends every request to the key server, and notes where it was meant to go.
struct ToKeyServer {
    https: Https,
    url: String,
    asked: Mutex<Vec<String>>,
}

#[async_trait]
impl Transport for ToKeyServer {
    async fn send(&self, mut request: Request) -> Result<Response, Cause> {
        self.asked.lock().unwrap().push(request.uri().to_string());
        *request.uri_mut() = self.url.parse()?;
        self.https.send(request).await
    }

    fn roots(&self) -> &[TrustAnchor<'static>] {
        self.https.roots()
    }
}

struct Receiver {
    ingest: Ingest,
    transport: Arc<ToKeyServer>,
    served: Arc<Mutex<(StatusCode, String)>>,
    _world: World,
}

impl Receiver {
    async fn new(settings: &str) -> Self {
        let served = Arc::new(Mutex::new((StatusCode::OK, String::new())));
        let (listener, url) = bind(([127, 0, 0, 1], 0).into()).await.unwrap();
        let answer = served.clone();
        tokio::spawn(serve(listener, axum::Router::new().fallback(async move || answer.lock().unwrap().clone())));
        let https = Https::trusting(vec![CertificateDer::from_pem_slice(fixture("root").as_bytes()).unwrap()]).unwrap();
        let transport = Arc::new(ToKeyServer { https, url, asked: Mutex::default() });
        let world = World::seeded(&format!("[sources.s]\n{settings}"), 1).await;
        let mut platform = world.stack().platform.clone();
        platform.host.http = transport.clone();
        Self { ingest: Ingest::new(platform), transport, served, _world: world }
    }

    fn serve(&self, status: u16, body: impl ToString) {
        *self.served.lock().unwrap() = (status.try_into().unwrap(), body.to_string());
    }

    async fn status(&self, headers: &Headers, body: Bytes) -> u16 {
        let request = settlehook::client::post("https://hooks.test/webhooks/s", headers, body).unwrap();
        self.ingest.handle(request.map(|body| body.to_vec().into())).await.status().as_u16()
    }

    async fn post(&self, case: &Case) -> u16 {
        self.status(&case.headers(), case.body()).await
    }

    fn asked(&self) -> Vec<String> {
        self.transport.asked.lock().unwrap().clone()
    }
}

const PAYPAL: &str = "provider = 'paypal'\nwebhook_id = 'EXAMPLEWEBHOOK001'";

#[tokio::test]
async fn paypals_certificate_must_lead_to_a_trusted_root_and_is_then_cached() {
    let (receiver, case) = (Receiver::new(PAYPAL).await, cases("paypal").remove(0));
    let self_signed = case.0["certificate"].as_str().unwrap().to_owned();
    for (status, pem) in
        [(500, String::new()), (200, self_signed), (200, fixture("expired")), (200, fixture("other-name"))]
    {
        receiver.serve(status, pem);
        assert_eq!(receiver.post(&case).await, 503);
    }
    receiver.serve(200, fixture("chain"));
    assert_eq!([receiver.post(&case).await, receiver.post(&case).await], [200, 200]);
    assert_eq!(receiver.asked(), vec![case.headers()["PAYPAL-CERT-URL"].clone(); 5]);
}

#[tokio::test]
async fn a_certificate_is_asked_only_of_paypal_and_misses_are_rate_limited() {
    let (receiver, case) = (Receiver::new(PAYPAL).await, cases("paypal").remove(0));
    let naming = async |url: String| {
        receiver
            .status(&case.headers().into_iter().chain([("PAYPAL-CERT-URL".into(), url)]).collect(), case.body())
            .await
    };
    for origin in [
        "http://api.paypal.com",
        "https://api.paypal.com.example",
        "https://api.paypal.com@keys.example",
        "https://x.paypal.com",
    ] {
        assert_eq!(naming(format!("{origin}/v1/notifications/certs/CERT-1")).await, 401);
    }
    assert_eq!(naming("https://api.paypal.com/v1/notifications/certs/../../x".into()).await, 401);
    assert!(receiver.asked().is_empty());
    receiver.serve(404, "");
    let mut statuses = Vec::new();
    for number in 0..7 {
        statuses.push(naming(format!("https://api.paypal.com/v1/notifications/certs/CERT-{number}")).await);
    }
    assert_eq!((statuses, receiver.asked().len()), (vec![401, 401, 401, 401, 401, 503, 503], 5));
}

#[tokio::test]
async fn plaids_key_is_fetched_by_id_and_a_failed_fetch_is_our_fault() {
    let receiver = Receiver::new("provider = 'plaid'\nclient_id = 'c'\napi_key = 'ssm:secret'").await;
    let case = cases("plaid").remove(0);
    for (status, body, expected) in [
        (400, json!({"error_code": "INVALID_API_KEYS"}), 503),
        (400, json!({"error_code": "INVALID_WEBHOOK_VERIFICATION_KEY_ID"}), 401),
        (200, json!({"key": case.0["jwks"]["keys"][0]}), 200),
        (500, json!(null), 200),
    ] {
        receiver.serve(status, body);
        assert_eq!(receiver.post(&case).await, expected);
    }
    assert_eq!(receiver.asked(), ["https://production.plaid.com/webhook_verification_key/get"; 3]);
}

#[tokio::test]
async fn truelayers_sandbox_keys_are_fetched_only_for_a_sandbox_source() {
    let case = cases("truelayer").remove(0);
    for (sandbox, status, fetches) in [(false, 401, 0), (true, 200, 1)] {
        let receiver =
            Receiver::new(&format!("provider = 'truelayer'\nsandbox = {sandbox}\nurl = {}", case.0["url"])).await;
        receiver.serve(200, &case.0["jwks"]);
        assert_eq!((receiver.post(&case).await, receiver.asked().len()), (status, fetches));
    }
}
