use std::sync::Arc;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use shared::platform::http::{Https, Transport};
use shared::platform::queue::Queue;
use shared::providers::schemes::standard;
use shared::rules::wire::{Request, Response};

use crate::process::Project;
use crate::world::gate::{Fault, Plan};
use crate::world::{ADMIN, DAY, HOUR, MINUTE, Receiver, World, column};

const KINDS: &str = "[jobs.check]\nhandler = 'https://handler.test/in'\n[jobs.function]\nhandler = 'lambda:arn:aws:lambda:eu-west-1:1:function:f'";
const CHECK: (&str, &str) = ("kind", "check");
const FILES: [(&str, &[u8]); 3] = [("a.txt", b"one"), ("b.txt", b"two"), ("c.txt", b"three")];

/// Answers with the file's content, unless that says otherwise.
fn echo(request: &Request) -> Response {
    let call: Value = serde_json::from_slice(request.body()).unwrap();
    match String::from_utf8(
        BASE64_STANDARD.decode(call["file"]["content_base64"].as_str().unwrap_or_default()).unwrap(),
    )
    .unwrap()
    .as_str()
    {
        "bad" => Receiver::reply(422, json!({"error": {"code": "BLURRED", "message": "too blurred to read"}})),
        "faint" => Receiver::reply(200, json!({"events": [{"type": "low_confidence", "data": {"score": 40}}]})),
        text => Receiver::reply(200, json!({"text": text})),
    }
}

async fn start() -> (World, Arc<Receiver>) {
    let world = World::with(KINDS).await;
    let handler = Receiver::new(&world, "handler");
    handler.answer(echo);
    (world, handler)
}

#[tokio::test(start_paused = true)]
async fn each_file_goes_to_the_handler_signed_and_the_answers_form_the_result() {
    let (world, handler) = start().await;
    let notified = Receiver::new(&world, "ours");
    let endpoint = world.register(&notified.url, &[]).await;
    let fields = [CHECK, ("params", r#"{"country": "DE"}"#), ("endpoint", endpoint["id"].as_str().unwrap())];
    let submitted = world.submit(ADMIN, &fields, &[FILES[0], ("b.txt", b"bad"), ("c.txt", b"faint")]).await;
    assert_eq!((submitted.status, &submitted.json["status"]), (202, &json!("pending")));
    world.drain().await;
    let job = world.job(&submitted.json).await;
    assert_eq!(
        (&job["status"], &job["progress"]),
        (&json!("completed"), &json!({"total_files": 3, "processed_files": 2, "failed_files": 1, "percentage": 100}))
    );
    assert_eq!(
        (&job["result"]["files"][0]["result"]["text"], &job["result"]["files"][1]["error"]["code"]),
        (&json!("one"), &json!("BLURRED"))
    );
    assert_eq!(handler.bodies()[0]["params"]["country"], "DE");
    assert_eq!(
        column(&world.messages(Queue::Output).await, "/type").join(" "),
        "job.created job.started job.file_processed job.file_processed job.check.low_confidence job.file_processed job.completed"
    );
    assert_eq!(
        (notified.headers("x-job-id"), &notified.bodies()[0]["data"]["result"]),
        (column(&[&job], "/id"), &job["result"])
    );
    assert!(
        world.blobs.0.lock().unwrap().is_empty() && world.items("job#").len() == 1,
        "files and partial results are deleted"
    );

    let secret = world.get("/v1/jobs/secrets").await["data"][0]["secret"].take();
    let first = handler.requests.lock().unwrap()[0].clone();
    let (id, timestamp) = (&handler.headers("webhook-id")[0], &handler.headers("webhook-timestamp")[0]);
    assert_eq!(
        handler.headers("webhook-signature")[0],
        standard::sign(secret.as_str().unwrap(), id, timestamp, first.body()).unwrap()
    );
}

#[tokio::test(start_paused = true)]
async fn a_lambda_handler_is_invoked_with_a_signed_call_and_its_errors_are_retried() {
    let (world, _) = start().await;
    let (function, mut is_first) = (Receiver::new(&world, "lambda"), true);
    function.answer(move |request| {
        let mut response = echo(request);
        response.headers_mut().extend(
            std::mem::take(&mut is_first)
                .then(|| ("x-amz-function-error".try_into().unwrap(), 1.into()))
                .map(|(name, value)| (Some(name), value)),
        );
        response
    });
    let job = world.submit(ADMIN, &[("kind", "function")], &FILES[..1]).await.ok();
    world.repeat(2, MINUTE).await;
    assert_eq!(world.job(&job).await["result"]["files"][0]["result"]["text"], "one");
    assert!(
        function.headers("authorization").iter().all(|header| header.contains("/lambda/aws4_request"))
            && function.bodies().len() == 2
    );
}

#[tokio::test(start_paused = true)]
async fn a_worker_killed_between_its_effect_and_its_record_resumes_at_that_file_under_the_same_key() {
    let (world, handler) = start().await;
    let job = world.submit(ADMIN, &[CHECK], &FILES).await.ok();
    world.gate.set(|call| {
        if call.name == "http handler POST" && call.mentions("b.txt") { Fault::CrashAfter } else { Fault::None }.into()
    });
    world.drain().await;
    world.gate.heal();
    world.after(Duration::from_secs(29)).await;
    assert_eq!(
        column(&world.job(&job).await["files"], "/status"),
        ["completed", "processing", "pending"],
        "the lease still holds"
    );
    world.after(Duration::from_secs(2)).await;
    assert_eq!(column(&world.job(&job).await["result"]["files"], "/result/text"), ["one", "two", "three"]);
    assert_eq!(
        handler.headers("idempotency-key"),
        [0, 1, 1, 2].map(|file| format!("{}-{file}", job["id"].as_str().unwrap()))
    );
}

#[tokio::test(start_paused = true)]
async fn a_job_longer_than_an_invocation_goes_on_in_the_next_and_a_failed_clean_up_does_not_fail_it() {
    let (world, handler) = start().await;
    let job = world.submit(ADMIN, &[CHECK], &[FILES[0]; 8]).await.ok();
    world.gate.set(|call| match call.name.as_str() {
        "http handler POST" => Plan { after: Duration::from_secs(18), ..Plan::default() },
        "blobs delete" => Fault::FailBefore.into(),
        _ => Plan::default(),
    });
    world.invoke(Queue::Work).await;
    assert_eq!(world.job(&job).await["progress"]["processed_files"], 1);
    world.repeat(2, MINUTE).await;
    assert_eq!((&world.job(&job).await["status"], handler.bodies().len()), (&json!("completed"), 8));
}

#[tokio::test(start_paused = true)]
async fn transient_faults_back_off_and_a_job_whose_files_all_fail_has_a_code_and_a_message() {
    for (status, calls, code) in [(503, 8, "RETRIES_EXHAUSTED"), (400, 1, "HANDLER_FAILED")] {
        let (world, handler) = start().await;
        handler.answer_status(status);
        let job = world.submit(ADMIN, &[CHECK], &FILES[..1]).await.ok();
        world.drain().await;
        assert_eq!(handler.bodies().len(), 1);
        world.repeat(9, HOUR).await;
        let job = world.job(&job).await;
        assert_eq!(
            (&job["status"], &job["error"]["code"], handler.bodies().len()),
            (&json!("failed"), &json!(code), calls)
        );
        assert!(job["error"]["message"].as_str().unwrap().contains(&status.to_string()));
    }
}

#[tokio::test(start_paused = true)]
async fn a_cancel_that_races_the_worker_has_one_outcome_and_a_finished_job_cannot_be_cancelled() {
    for (cancel_after_s, status, outcome) in [(0, 200, "cancelled"), (1, 200, "cancelled"), (3, 409, "completed")] {
        let (world, _) = start().await;
        let job = world.submit(ADMIN, &[CHECK], &FILES[..1]).await.ok();
        world.gate.spoil("http handler", 1, Plan { after: Duration::from_secs(2), ..Plan::default() });
        let cancel = async {
            tokio::time::sleep(Duration::from_secs(cancel_after_s)).await;
            world
                .call(ADMIN, &format!("DELETE {}", job["status_url"].as_str().unwrap()), Value::Null, None)
                .await
                .status
        };
        assert_eq!(tokio::join!(cancel, world.drain()).0, status);
        world.after(HOUR).await;
        let ends = column(&world.messages(Queue::Output).await, "/type")
            .into_iter()
            .filter(|kind| kind.ends_with("cancelled") || kind.ends_with("completed"));
        assert_eq!(
            (world.job(&job).await["status"].take(), ends.collect::<Vec<_>>()),
            (json!(outcome), vec![format!("job.{outcome}")])
        );
        assert!(world.blobs.0.lock().unwrap().is_empty());
    }
}

#[tokio::test(start_paused = true)]
async fn a_key_runs_its_job_once_unless_it_failed_or_has_expired() {
    let (world, handler) = start().await;
    let submit =
        async |content: &[u8]| world.submit(ADMIN, &[CHECK, ("key", "customer-42")], &[("a.txt", content)]).await.ok();
    let failed = submit(b"bad").await;
    world.drain().await;
    let (first, second) = tokio::join!(submit(b"one"), submit(b"one"));
    assert!(first["id"] == second["id"] && first["id"] != failed["id"]);
    world.drain().await;
    let again = submit(b"other").await;
    world.after(DAY * 7).await;
    assert_eq!(
        (&again["id"], &again["result"]["files"][0]["result"]["text"], handler.bodies().len()),
        (&first["id"], &json!("one"), 2)
    );
    assert_eq!(
        world.call(ADMIN, &format!("GET {}", first["status_url"].as_str().unwrap()), Value::Null, None).await.status,
        404
    );
    assert_ne!(submit(b"one").await["id"], first["id"]);
}

#[tokio::test(start_paused = true)]
async fn a_client_sees_cancels_and_exports_only_its_own() {
    let (world, _) = start().await;
    let acme = world.key_from(ADMIN, "acme", "client").await;
    world.deposit("7", "USD").await;
    world
        .call(
            ADMIN,
            "POST /v1/accounts/shop/deposits?client=acme",
            json!({"amount": "5", "currency": "EUR"}),
            Some("1"),
        )
        .await
        .ok();
    let fields = [("kind", "export"), ("key", "january")];
    let (ours, theirs) = (world.submit(ADMIN, &fields, &[]).await.ok(), world.submit(&acme, &fields, &[]).await.ok());
    for method in ["GET", "DELETE"] {
        assert_eq!(
            world
                .call(&acme, &format!("{method} {}", ours["status_url"].as_str().unwrap()), Value::Null, None)
                .await
                .status,
            404
        );
    }
    assert_eq!(world.submit(&acme, &[("kind", "reconcile")], &[]).await.status, 403);
    world.drain().await;
    let listed = async |status| {
        column(&world.client(&acme).list("/v1/jobs", json!({"status": status, "limit": 1}), 9).await.unwrap(), "/id")
    };
    assert_eq!((listed("completed").await, listed("pending").await), (column(&[&theirs], "/id"), Vec::new()));
    let csv = world
        .client(&acme)
        .bytes(http::Method::GET, &format!("{}/output", theirs["status_url"].as_str().unwrap()), &json!({}))
        .await
        .unwrap();
    let csv = str::from_utf8(&csv).unwrap();
    assert!(csv.lines().count() == 3 && csv.contains(",deposit,acme,shop,EUR,funding,5.00,,"), "{csv}");
}

#[tokio::test(start_paused = true)]
async fn a_submission_that_cannot_run_is_refused_with_its_cause() {
    let (world, _) = start().await;
    let large = vec![0; 5 << 20];
    for (fields, files, status, naming) in [
        (&[("kind", "chek")][..], &[][..], 400, "export, reconcile, check"),
        (&[CHECK, ("params", "{")], &[], 400, "params"),
        (&[CHECK, ("colour", "red")], &[], 400, "colour"),
        (&[CHECK, ("endpoint", "ep_none")], &[], 404, "ep_none"),
        (&[CHECK, ("uploads", "upl_none")], &[], 404, "upl_none"),
        (&[("kind", "export"), ("params", r#"{"since": "May"}"#)], &[], 400, "since"),
        (&[CHECK], &[FILES[0]; 41], 413, "40 files"),
        (&[CHECK], &[("large", &large[..])], 413, "/v1/uploads"),
    ] {
        let answer = world.submit(ADMIN, fields, files).await;
        assert!(answer.status == status && answer.json["message"].as_str().unwrap().contains(naming), "{answer:?}");
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn a_file_past_lambdas_limit_is_uploaded_by_url_and_reaches_the_handler_by_url() {
    let (listener, url) = settlehook::local::server::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    let measure = async |axum::Json(call): axum::Json<Value>| {
        let (http, url) = (Https::trusting(Vec::new()).unwrap(), call["file"]["url"].as_str().unwrap());
        let fetch =
            async |request: http::request::Builder| http.send(request.body(Default::default()).unwrap()).await.unwrap();
        axum::Json(
            json!({"bytes": fetch(http::Request::get(url)).await.body().len(), "overwrite": fetch(http::Request::put(url)).await.status().as_u16()}),
        )
    };
    tokio::spawn(settlehook::local::server::serve(
        listener,
        axum::Router::new().route("/", axum::routing::post(measure)),
    ));
    let mut project = Project::new(&format!("[jobs.measure]\nhandler = '{url}'"));
    project.start("");
    project.write("large", vec![7; 9 << 20]);
    let job = project.json("jobs submit measure large --wait");
    assert_eq!(job["result"]["files"][0]["result"], json!({"bytes": 9 << 20, "overwrite": 403}));
}

#[tokio::test(start_paused = true)]
async fn a_submission_that_was_written_though_it_seemed_not_to_be_makes_one_job() {
    let world = World::with(KINDS).await;
    let mut faults = [Fault::LoseReply, Fault::Conflict].into_iter();
    world.gate.set(move |call| {
        let fault = if call.name == "table TransactWriteItems" { faults.next() } else { None };
        fault.unwrap_or_default().into()
    });
    let accepted = world.submit(ADMIN, &[CHECK], &FILES).await.ok();
    assert_eq!(column(&world.get("/v1/jobs").await["data"], "/id"), [accepted["id"].as_str().unwrap()]);
}
