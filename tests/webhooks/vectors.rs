//! Every signature vector, through the real ingest handler and the consumer.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD, Engine};
use bytes::Bytes;
use serde_json::Value;
use shared::platform::queue::Queue;
use shared::providers::{Headers, names};

use crate::world::World;

pub struct Case(pub Value);

pub fn cases(provider: &str) -> Vec<Case> {
    let path = format!("{}/../tests/vectors/{}.json", env!("CARGO_MANIFEST_DIR"), provider.replace('-', "_"));
    serde_json::from_slice::<Vec<Value>>(&std::fs::read(path).unwrap()).unwrap().into_iter().map(Case).collect()
}

/// The two others are another name for a scheme, and our own.
pub fn providers() -> impl Iterator<Item = &'static str> {
    names().into_iter().filter(|name| !["svix", "bank-feed"].contains(name))
}

impl Case {
    pub fn headers(&self) -> Headers {
        serde_json::from_value(self.0["headers"].clone()).unwrap()
    }

    pub fn body(&self) -> Bytes {
        BASE64_STANDARD.decode(self.0["body_base64"].as_str().unwrap()).unwrap().into()
    }

    /// Sets the world up as this case's receiver, under the source name `s`.
    pub fn deploy(&self, world: &World, provider: &str) {
        let mut settings = format!("[sources.s]\nprovider = \"{provider}\"\n");
        for (name, value) in self.0.as_object().unwrap() {
            world.secrets.set(name, &value.as_str().map_or_else(|| value.to_string(), Into::into));
            settings += &match name.as_str() {
                "secret" => "secrets = [\"ssm:secret\"]\n".into(),
                "public_key" | "certificate" | "jwks" => format!("{name} = \"ssm:{name}\"\n"),
                "url" | "webhook_id" | "endpoint_id" => format!("{name} = {value}\n"),
                _ => String::new(),
            };
        }
        world.deploy_at(&settings, jiff::Timestamp::from_second(self.0["now"].as_i64().unwrap()).unwrap());
    }
}

#[tokio::test(start_paused = true)]
async fn every_vector_gets_its_verdict_and_its_events_are_told_apart_as_it_says() {
    for provider in providers() {
        let (world, mut keys) = (World::new().await, BTreeSet::new());
        for case in cases(provider) {
            let name = format!("{provider}: {}", case.0["name"]);
            case.deploy(&world, provider);
            let before = world.decisions().len();
            let answer = world.post_raw("s", &case.headers(), case.body()).await;
            world.drain().await;
            let decisions = &world.decisions()[before..];
            if case.0["valid"] == false {
                assert_eq!(
                    (answer.refusal(), decisions),
                    ((401, "BAD_SIGNATURE"), &["REJECTED".to_owned()][..]),
                    "{name}"
                );
                continue;
            }
            assert_eq!(answer.status, 200, "{name}: {}", world.log.text());
            let dedup_keys = case.0["dedup_keys"].as_array().unwrap();
            let new = if dedup_keys.is_empty() {
                1
            } else {
                dedup_keys.iter().filter(|key| keys.insert(key.to_string())).count()
            };
            assert_eq!(decisions.len(), dedup_keys.len().max(1), "{name}");
            assert_eq!(decisions.iter().filter(|decision| *decision == "NEW").count(), new, "{name}: {decisions:?}");
            assert!(!decisions.contains(&"DEAD_LETTERED".into()), "{name}");
        }
        let output = world.messages(Queue::Output).await;
        assert!(output.iter().all(|event| event["data"]["type"] != "unknown"), "{provider}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_repeated_request_is_a_duplicate_except_from_plaid_whose_different_events_look_alike() {
    for provider in providers() {
        let (world, case) = (World::new().await, cases(provider).remove(0));
        case.deploy(&world, provider);
        for _ in 0..2 {
            world.post_raw("s", &case.headers(), case.body()).await.ok();
            world.drain().await;
        }
        assert_eq!(
            world.decisions().last().unwrap(),
            if provider == "plaid" { "NEW" } else { "DUPLICATE" },
            "{provider}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn the_envelope_holds_no_signature_or_secret() {
    for provider in providers() {
        let (world, case) = (World::new().await, cases(provider).remove(0));
        case.deploy(&world, provider);
        let mut headers = case.headers();
        headers.insert("authorization".into(), "Basic hunter2".into());
        world.post_raw("s", &headers, case.body()).await.ok();
        let kept = world.messages(Queue::Events).await[0]["headers"].to_string();
        let is_credential =
            |name: &str| ["sig", "verif", "authorization"].iter().any(|part| name.to_lowercase().contains(part));
        assert!(
            headers.iter().all(|(name, value)| !is_credential(name) || !kept.contains(value)),
            "{provider}: {kept}"
        );
    }
}
