//! Query parameters that a route does not read.

use serde_json::{Value, json};
use shared::platform::http::Transport;
use shared::web::api;

use crate::process::Project;
use crate::world::{ADMIN, Answer, World, column};

#[tokio::test(start_paused = true)]
async fn every_route_refuses_what_its_document_does_not_list() {
    let world = World::new().await;
    for (path, methods) in api::openapi()["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let mut listed = operation["parameters"].as_array().unwrap().clone();
            listed.retain(|parameter| parameter["in"] == "query");
            let listed = column(&listed, "/name");
            let call = async |name: &str| {
                let request = format!("{} {}?{name}=x", method.to_uppercase(), path.replace("{id}", "none"));
                let answer = world.call(ADMIN, &request, Value::Null, None).await;
                (answer.status, answer.json["message"].as_str().unwrap_or_default().to_owned())
            };
            let (status, message) = call("acount").await;
            assert!(status == 400 && message.contains("\"acount\""), "{method} {path}: {message}");
            assert!(listed.iter().all(|name| message.contains(name)), "{method} {path}: {message}");
            for name in listed.iter().map(String::as_str).chain(["client"]) {
                let is_refused = call(name).await.1.contains("unknown query parameter");
                assert_eq!(is_refused, !listed.contains(&name.into()), "{method} {path}?{name}");
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_call_about_the_whole_stack_refuses_a_client_and_does_nothing() {
    let world = World::new().await;
    for request in [
        "POST /v1/payouts/pause",
        "POST /v1/payouts/resume",
        "POST /v1/payouts/recover",
        "GET /v1/payouts/pauses",
        "GET /v1/ledger/trial-balance",
        "GET /v1/ledger/verify",
        "GET /v1/keys",
        "POST /v1/keys",
        "GET /v1/jobs/secrets",
    ] {
        let answer = world.call(ADMIN, &format!("{request}?client=acme"), json!({"reason": "r"}), None).await;
        assert_eq!(answer.refusal(), (400, "INVALID_REQUEST"), "{request}");
        assert!(answer.json["message"].as_str().unwrap().contains("whole stack"), "{request}: {answer:?}");
    }
    assert_eq!(world.get("/v1/payouts/pauses").await["data"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_parameter_is_given_once() {
    let world = World::new().await;
    for query in ["state=review&state=failed", "client=a&%63lient=b", "limit=1&limit=1"] {
        let request = http::Request::get(format!("https://api.test/v1/payouts?{query}"));
        let request = request.header("authorization", format!("Bearer {ADMIN}")).body("".into()).unwrap();
        let answer = Answer::of(world.network.send(request).await);
        assert!(answer.status == 400 && answer.json["message"].as_str().unwrap().contains("twice"), "{answer:?}");
    }
}

#[test]
fn the_command_line_does_not_widen_a_client_to_the_stack() {
    let mut project = Project::new(include_str!("../settlehook.toml"));
    project.start("");
    for line in ["payouts pause --reason r", "ledger trial-balance", "keys list", "output --take"] {
        let (code, output) = project.run(&format!("{line} --client acme"));
        assert!(code == 2 && output.contains("whole stack"), "{line}: {output}");
    }
    assert_eq!(project.run("--client acme payouts pause --reason r").0, 2);
    assert_eq!(project.json("payouts pauses")["data"], json!([]));
    assert_eq!(project.json("keys create --name n --role client --client acme")["client"], "acme");
}
