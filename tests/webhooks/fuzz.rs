//! Mutates every vector's headers and body, and feeds them to each parser. `FUZZ_ROUNDS` makes the run longer.

use http::{HeaderMap, HeaderName, HeaderValue};
use shared::engine::webhooks::envelope::{Envelope, Origin};
use shared::engine::webhooks::verify::Verifier;
use shared::providers::adapter_named;
use shared::providers::layout::bank_feed;
use shared::providers::schemes::Signed;

use super::vectors::{cases, providers};
use crate::world::{World, entry};

const TOKENS: [&str; 18] = [
    "",
    ",",
    ".",
    "=",
    " ",
    "\"",
    "{",
    "}",
    "[",
    "null",
    "-",
    "9223372036854775807",
    "-9223372036854775808",
    "1e999",
    "\\ud800",
    "é",
    "t=",
    "v1,",
];

fn mutate(rng: &mut fastrand::Rng, bytes: &[u8]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    for _ in 0..rng.usize(1..3) {
        let start = rng.usize(..=bytes.len());
        // Often a whole word or number, so that the JSON around it survives.
        let word = bytes[start..].iter().take_while(|byte| byte.is_ascii_alphanumeric()).count();
        let end = if rng.bool() { start + word } else { rng.usize(start..=bytes.len().min(start + 12)) };
        let patch = match rng.u8(..4) {
            0 => vec![rng.u8(..)],
            1 => bytes[start..end].repeat(rng.usize(..200)),
            _ => rng.choice(TOKENS).unwrap().into(),
        };
        bytes.splice(start..end, patch);
    }
    bytes
}

fn rounds() -> usize {
    std::env::var("FUZZ_ROUNDS").map_or(200, |rounds| rounds.parse().unwrap())
}

#[tokio::test(start_paused = true)]
async fn no_mutated_request_panics_and_none_with_a_changed_body_verifies() {
    let (world, mut rng) = (World::new().await, fastrand::Rng::with_seed(7));
    for provider in providers() {
        let case = cases(provider).remove(0);
        case.deploy(&world, provider);
        let stack = world.stack();
        let (source, verifier) =
            (stack.settings.source("s").unwrap(), Verifier::new(stack.host.clone(), stack.secrets.clone()));
        // Unoptimised P-521 is slow.
        for _ in 0..rounds() / if provider == "truelayer" { 20 } else { 1 } {
            let body = if rng.bool() { mutate(&mut rng, &case.body()) } else { case.body().into() };
            let mut headers = HeaderMap::new();
            for (name, value) in case.headers() {
                let value = if rng.u8(..3) == 0 { mutate(&mut rng, value.as_bytes()) } else { value.into() };
                headers.extend(
                    HeaderValue::try_from(value).ok().map(|value| (HeaderName::try_from(name).unwrap(), value)),
                );
            }
            let verified =
                verifier.verify(source, &Signed { path: "/", headers: &headers, body: &body, now: world.now() }).await;
            let signs_whole_body = !["adyen", "flutterwave-v3"].contains(&provider);
            assert!(verified.is_err() || body == case.body() || !signs_whole_body, "{provider} took a changed body");

            let (layout, envelope) = (&source.provider.layout, Envelope::new(&stack.host, source, Origin::Webhook));
            let events = layout.split(&body.into()).unwrap_or_default();
            for reading in
                events.iter().filter_map(|event| layout.read(&source.registration, envelope.arrival(), event).ok())
            {
                assert_eq!(reading.fingerprint.len(), 64);
                let adapter = adapter_named(provider);
                let _ =
                    adapter.and_then(|adapter| Some(adapter.read_payout(adapter.read_webhook(&reading.json)?.object?)));
            }
        }
    }
}

#[test]
fn a_mutated_bank_entry_is_read_or_refused() {
    let (mut rng, zone) = (fastrand::Rng::with_seed(7), jiff::tz::TimeZone::get("Europe/Berlin").unwrap());
    let mut entry = entry("e", "10.50");
    (entry["sequence_no"], entry["amount"]) = (7.into(), serde_json::from_str("1.05e1").unwrap());
    let results = (0..rounds() * 25)
        .map(|_| bank_feed::read(&mutate(&mut rng, entry.to_string().as_bytes()), Some(&zone)).is_ok());
    let read = results.filter(|is_read| *is_read).count();
    assert!(0 < read && read < rounds() * 25, "the mutations should reach both outcomes");
}
