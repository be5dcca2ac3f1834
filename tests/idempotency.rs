//! `Idempotency-Key`, on every POST.

use std::collections::BTreeSet;
use std::time::Duration;

use bytes::Bytes;
use futures_util::future::join_all;
use http::Method;
use serde_json::{Value, json};
use shared::platform::http::Transport;
use shared::platform::queue::Queue;
use shared::platform::store::MAX_INLINE_BODY_BYTES;
use shared::providers::schemes::standard;
use shared::rules::wire::Response;
use shared::web::api;

use crate::process::Project;
use crate::world::gate::{Fault, Plan};
use crate::world::{ADMIN, Answer, DAY, Receiver, World, column, entry, terms};

async fn send(world: &World, key: &str, path: &str, content_type: &str, body: impl Into<Bytes>) -> Option<Response> {
    let request = http::Request::post(format!("https://api.test{path}"))
        .header("authorization", format!("Bearer {key}"))
        .header("content-type", content_type)
        .header("idempotency-key", "k");
    world.network.send(request.body(body.into()).unwrap()).await.ok()
}

/// Posts as the admin with the key `k`. `None` if the API crashed.
async fn try_post(world: &World, path: &str, body: &Value) -> Option<Response> {
    send(world, ADMIN, path, "application/json", body.to_string()).await
}

async fn post(world: &World, path: &str, body: &Value) -> Response {
    try_post(world, path, body).await.unwrap()
}

fn read(response: &Response) -> Value {
    serde_json::from_slice(response.body()).unwrap()
}

fn is_replay(response: &Response) -> bool {
    response.headers().get("idempotent-replayed").is_some_and(|value| value == "true")
}

/// A call that makes something: its path, its body, another body, and the prefix of the items that it makes.
struct Maker(&'static str, Value, Value, &'static str);

fn makers() -> [Maker; 4] {
    let key = |name| json!({"client": "acme", "role": "client", "name": name});
    [
        Maker("/v1/jobs", json!({"kind": "export"}), json!({"kind": "export", "key": "b"}), "job#"),
        Maker("/v1/endpoints", json!({"url": "https://a.test"}), json!({"url": "https://b.test"}), "endpoint#"),
        Maker("/v1/uploads", json!({"name": "a", "size": 1}), json!({"name": "a", "size": 2}), "upload#"),
        Maker("/v1/keys", key("a"), key("b"), "key#"),
    ]
}

#[tokio::test(start_paused = true)]
async fn concurrent_repeats_make_one_thing_and_all_get_its_answer() {
    let world = World::new().await;
    for Maker(path, body, other, prefix) in makers() {
        let before = world.items(prefix).len();
        let answers = join_all((0..8).map(|_| post(&world, path, &body))).await;
        assert!(answers[0].status().is_success(), "{answers:?}");
        for answer in &answers {
            assert_eq!((answer.status(), answer.body()), (answers[0].status(), answers[0].body()), "{path}");
            assert_eq!(answer.headers()["content-type"], "application/json");
        }
        assert_eq!(answers.iter().filter(|answer| is_replay(answer)).count(), 7, "{path}");
        assert_eq!(read(&post(&world, path, &other).await)["error"], "IDEMPOTENCY_CONFLICT", "{path}");
        assert_eq!(world.items(prefix).len(), before + 1, "{path}");
    }
}

/// Spoils the call's `nth` outside call, and repeats it until it succeeds. `None` if it makes fewer calls than that.
async fn through_fault(world: &World, nth: usize, fault: Fault, path: &str, body: &Value) -> Option<Value> {
    let mut calls = 0;
    world.gate.count("");
    world.gate.set(move |_| {
        calls += 1;
        if calls == nth { fault } else { Fault::None }.into()
    });
    let first = try_post(world, path, body).await;
    world.gate.heal();
    if world.gate.count("") < nth {
        return None;
    }
    let again = post(world, path, body).await;
    assert!(again.status().is_success(), "{path}, {fault:?} at call {nth}: {again:?}");
    if let Some(first) = first.filter(|first| first.status().is_success()) {
        assert_eq!(read(&first)["id"], read(&again)["id"]);
    }
    Some(read(&again))
}

#[tokio::test(start_paused = true)]
async fn a_crash_or_a_lost_reply_at_any_point_makes_nothing_twice() {
    let world = World::new().await;
    for Maker(path, body, _, prefix) in makers() {
        for fault in [Fault::CrashAfter, Fault::LoseReply] {
            for nth in 1.. {
                // The key is free again after a week.
                tokio::time::sleep(DAY * 7).await;
                let before = world.items(prefix).len();
                let made = through_fault(&world, nth, fault, path, &body).await;
                assert_eq!(world.items(prefix).len(), before + 1, "{path}, {fault:?} at call {nth}");
                let Some(made) = made else { break };
                assert_eq!(world.items(&format!("{prefix}{}", made["id"].as_str().unwrap())).len(), 1);
                if let Some(key) = made["key"].as_str() {
                    world.call(key, "GET /v1/jobs", Value::Null, None).await.ok();
                }
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_rotation_that_is_repeated_after_a_crash_keeps_the_old_secret_signing() {
    let world = World::new().await;
    let receiver = Receiver::new(&world, "receiver");
    let endpoint = world.register(&receiver.url, &["job.failed"]).await;
    let path = format!("/v1/endpoints/{}", endpoint["id"].as_str().unwrap());
    let mut old = endpoint["secret"].clone();
    let pings = std::sync::Arc::new(std::sync::Mutex::new(Vec::new()));
    let seen = pings.clone();
    receiver.answer(move |request| {
        seen.lock().unwrap().push((request.headers().clone(), request.body().clone()));
        Receiver::reply(200, Value::Null)
    });
    for nth in 1.. {
        tokio::time::sleep(DAY * 7).await;
        let rotate = format!("{path}/rotate");
        let Some(new) = through_fault(&world, nth, Fault::CrashAfter, &rotate, &json!({})).await else { break };
        world.post(&format!("{path}/test"), json!({})).await.ok();
        world.drain().await;
        let (headers, body) = pings.lock().unwrap().pop().unwrap();
        let sign = |secret: &Value| {
            let [id, at] = ["webhook-id", "webhook-timestamp"].map(|name| headers[name].to_str().unwrap());
            standard::sign(secret.as_str().unwrap(), id, at, &body).unwrap()
        };
        assert_eq!(headers["webhook-signature"], format!("{} {}", sign(&new["secret"]), sign(&old)), "call {nth}");
        old = new["secret"].clone();
    }
}

#[tokio::test(start_paused = true)]
async fn a_retry_does_not_revive_a_key_that_was_revoked_meanwhile() {
    let world = World::new().await;
    let new = json!({"client": "acme", "role": "client", "name": "orphan"});
    world.gate.set(|call| if call.mentions("orphan") { Fault::CrashAfter } else { Fault::None }.into());
    assert!(try_post(&world, "/v1/keys", &new).await.is_none());
    world.gate.heal();
    let orphan = world.docs("key#").into_iter().find(|key| key["name"] == "orphan").unwrap();
    world.call(ADMIN, &format!("DELETE /v1/keys/{}", orphan["id"].as_str().unwrap()), Value::Null, None).await.ok();
    let made = read(&post(&world, "/v1/keys", &new).await);
    assert_eq!(made["id"], orphan["id"]);
    assert_eq!(world.call(made["key"].as_str().unwrap(), "GET /v1/jobs", Value::Null, None).await.status, 401);
}

#[tokio::test(start_paused = true)]
async fn a_repeat_waits_for_a_slow_call_and_does_not_run_beside_it() {
    let world = World::new().await;
    world.deliver("feed", &entry("evt_1", "1")).await;
    let hash = world.get("/v1/events").await["data"][0]["source_hash"].take();
    let path = format!("/v1/events/{}/duplicate", hash.as_str().unwrap());
    world.gate.spoil("queue send events", 1, Plan { before: Duration::from_secs(15), ..Plan::default() });
    let later = async |after_s| {
        tokio::time::sleep(Duration::from_secs(after_s)).await;
        post(&world, &path, &json!({})).await
    };
    let answers = join_all([later(0), later(1), later(8)]).await;
    assert_eq!(answers.iter().map(|answer| answer.status().as_u16()).collect::<Vec<_>>(), [202, 503, 202]);
    assert_eq!(answers[0].body(), answers[2].body());
    assert_eq!(world.messages(Queue::Events).await.len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_refused_call_does_not_use_its_key_up() {
    let world = World::new().await;
    assert!(post(&world, "/v1/jobs", &json!({"kind": "unheard-of"})).await.status().is_client_error());
    let accepted = post(&world, "/v1/jobs", &json!({"kind": "export"})).await;
    assert_eq!((accepted.status().as_u16(), is_replay(&accepted)), (202, false));
}

#[tokio::test(start_paused = true)]
async fn a_request_is_the_same_whatever_its_boundary_order_or_spacing() {
    let world = World::with("[jobs.check]\nhandler = 'https://handler.test/in'\n").await;
    let form = async |boundary: &str, content: &str| {
        let part = |naming, text| format!("--{boundary}\r\nContent-Disposition: form-data; {naming}\r\n\r\n{text}\r\n");
        let parts = part("name=\"kind\"", "check") + &part("name=\"files\"; filename=\"a\"", content);
        let content_type = format!("multipart/form-data; boundary={boundary}");
        send(&world, ADMIN, "/v1/jobs", &content_type, format!("{parts}--{boundary}--\r\n")).await.unwrap()
    };
    let large = "x".repeat(3 << 20);
    let (first, again) = (form("one", &large).await, form("another", &large).await);
    assert_eq!((first.status().as_u16(), first.body(), is_replay(&again)), (202, again.body(), true));
    assert_eq!(form("one", &(large + "y")).await.status(), 409);

    tokio::time::sleep(DAY * 7).await;
    for (text, status) in [
        (r#"{"kind":"check","params":{"n":20270102133700000001}}"#, 202),
        (r#"{ "params": { "n": 20270102133700000001 }, "kind": "\u0063heck" }"#, 202),
        (r#"{"kind":"check","params":{"n":20270102133700000002}}"#, 409),
    ] {
        assert_eq!(send(&world, ADMIN, "/v1/jobs", "application/json", text).await.unwrap().status(), status, "{text}");
    }
    assert_eq!(world.items("job#").len(), 2);
    let deep = "[".repeat(60_000);
    assert_eq!(send(&world, ADMIN, "/v1/uploads", "application/json", deep).await.unwrap().status(), 400);
}

#[tokio::test(start_paused = true)]
async fn a_secret_is_not_stored_in_the_clear_or_replayed_to_another_caller() {
    let world = World::new().await;
    let endpoint = json!({"url": "https://a.test"});
    let new_key = json!({"client": "acme", "role": "admin", "name": "n"});
    let secrets = [
        read(&post(&world, "/v1/endpoints", &endpoint).await)["secret"].take(),
        read(&post(&world, "/v1/keys", &new_key).await)["key"].take(),
        read(&post(&world, "/v1/uploads", &json!({"name": "a", "size": 1})).await)["url"].take(),
    ];
    let mut stored = format!("{} {}", json!(world.items("")), world.log.text());
    for item in world.items("idempotency#") {
        use base64::prelude::{BASE64_STANDARD, Engine};
        stored += &String::from_utf8_lossy(&BASE64_STANDARD.decode(item["body"]["B"].as_str().unwrap()).unwrap());
    }
    assert!(secrets.iter().all(|secret| !stored.contains(secret.as_str().unwrap())));

    let repeat = async |client, role, path: &str, body: &Value| {
        let key = world.key_from(ADMIN, client, role).await;
        world.call(&key, &format!("POST {path}"), body.clone(), Some("k")).await
    };
    assert_eq!(repeat("default", "client", "/v1/endpoints", &endpoint).await.status, 409);
    assert_eq!(repeat("default", "auditor", "/v1/endpoints", &endpoint).await.status, 403);
    assert_eq!(repeat("default", "admin", "/v1/keys", &new_key).await.status, 409);
    let acmes = repeat("acme", "client", "/v1/endpoints", &endpoint).await.ok();
    assert_ne!(acmes["secret"], secrets[0]);
    assert_eq!(repeat("acme", "client", "/v1/endpoints", &endpoint).await.ok(), acmes, "a client may change its key");
}

#[tokio::test(start_paused = true)]
async fn an_answer_larger_than_an_item_is_replayed() {
    let world = World::new().await;
    for id in 0..100 {
        let naive =
            json!({"event_id": id.to_string(), "account_id": "A", "amount": "1", "posted_at": "2026-07-15T16:03:00"});
        world.deliver("feed", &naive).await;
    }
    let first = post(&world, "/v1/dead-letters/redrive", &json!({})).await;
    world.after(Duration::from_secs(5)).await;
    let again = post(&world, "/v1/dead-letters/redrive", &json!({})).await;
    assert!(first.body().len() > MAX_INLINE_BODY_BYTES);
    assert_eq!((first.body(), is_replay(&again)), (again.body(), true));
    assert!(world.messages(Queue::Events).await.is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_replay_of_a_call_that_moves_money_is_marked_in_its_answer_and_in_the_trail() {
    let world = World::new().await;
    let mut answer = Value::Null;
    for (path, body) in [
        ("/v1/accounts/seller/deposits", json!({"amount": "100", "currency": "USD"})),
        ("/v1/payouts", terms("stripe", "a", "40")),
        ("/v1/payouts/ID/cancel", json!({"reason": "r"})),
    ] {
        let path = path.replace("ID", answer["id"].as_str().unwrap_or_default());
        let (first, again) = (post(&world, &path, &body).await, post(&world, &path, &body).await);
        assert!(first.status().is_success(), "{first:?}");
        assert_eq!((first.body(), is_replay(&first), is_replay(&again)), (again.body(), false, true), "{path}");
        answer = read(&first);
    }
    assert_eq!(world.items("idempotency#").len(), 3, "each has its own record and no other");
    let mut records = world.all("/v1/audit", json!({})).await;
    records.retain(|record| record["replayed"] == true);
    assert_eq!(column(&records, "/made"), ["null"; 3]);
}

#[test]
fn the_document_says_that_every_post_takes_a_key_and_marks_a_replay() {
    let document = api::openapi();
    for (path, post) in
        document["paths"].as_object().unwrap().iter().filter_map(|(path, it)| Some((path, it.get("post")?)))
    {
        assert!(column(&post["parameters"], "/name").contains(&"Idempotency-Key".into()), "{path}");
        for (status, answer) in post["responses"].as_object().unwrap() {
            assert_eq!(answer["headers"]["Idempotent-Replayed"].is_object(), status.starts_with('2'), "{path}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn concurrent_registrations_stop_at_the_limit_with_or_without_a_counter() {
    let world = World::new().await;
    let register = async |count: usize| -> Vec<Answer> {
        tokio::time::sleep(Duration::from_secs(120)).await;
        join_all((0..count).map(|_| world.post("/v1/endpoints", json!({"url": "https://a.test"})))).await
    };
    let made = |answers: &[Answer]| answers.iter().filter(|answer| answer.status == 201).count();
    for count in [50, 50, 50, 45] {
        assert_eq!(made(&register(count).await), count);
    }
    // As in a table of format 1.
    world.items("registrations#").iter().for_each(|counter| world.delete_item(counter));
    let answers = register(20).await;
    assert_eq!(answers.iter().map(|answer| answer.status).collect::<BTreeSet<_>>(), [201, 409].into());
    assert_eq!((made(&answers), world.items("endpoint#").len()), (5, 200));

    let path = format!("/v1/endpoints/{}", world.docs("endpoint#")[0]["id"].as_str().unwrap());
    world.client(ADMIN).call(Method::DELETE, &path, &Value::Null, None, None).await.unwrap();
    assert_eq!(made(&register(5).await), 1);
}

#[test]
fn the_command_line_says_when_nothing_new_was_posted() {
    let mut project = Project::new(include_str!("../settlehook.toml"));
    project.start("");
    let deposit = "ledger deposit seller 100 USD --key wire-1";
    let id = project.json(deposit)["id"].take();
    assert!(project.ok(deposit).contains("Nothing new was posted"));
    let correct = format!("ledger correct seller {} --reason typo", id.as_str().unwrap());
    assert!(!project.ok(&correct).contains("Nothing new"));
    assert!(project.ok(&correct).contains("Nothing new was posted"));
}
