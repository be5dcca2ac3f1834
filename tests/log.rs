//! What reaches the log through `tracing`.

use shared::platform::aws::Aws;
use tracing::instrument::WithSubscriber;

use crate::world::World;

#[tokio::test(start_paused = true)]
async fn a_warning_of_the_sdk_is_logged_without_the_value_that_it_is_about() {
    let world = World::new().await;
    let host = &world.stack().host;
    world.network.serve("sqs.test", |_| async { Ok(http::Response::new("{}".into())) });
    let sqs = Aws::stand_in("https://sqs.test/?token=hush", host.clone()).sqs();
    sqs.list_queues().send().with_subscriber(host.log.0.clone()).await.unwrap();

    let lines = world.log.of("library");
    assert_eq!(lines.len(), 1, "the SDK's spans and lower levels stay out: {lines:?}");
    assert_eq!(lines[0]["level"], "WARN");
    assert!(lines[0]["target"].as_str().unwrap().starts_with("aws_smithy_runtime"));
    assert_eq!(lines[0]["message"], "query specified in endpoint will be ignored during endpoint resolution");
    assert!(!world.log.text().contains("hush"));
}

#[tokio::test(start_paused = true)]
async fn a_line_is_written_whole_and_only_to_the_log_of_its_own_host() {
    let world = World::new().await;
    let other = World::new().await;
    let long = "x".repeat(1000);
    world.stack().host.log("note", serde_json::json!({"text": long}));
    assert_eq!(world.log.text(), format!(r#"{{"at":"{}","log":"note","text":"{long}"}}"#, world.stack().host.now()));
    assert_eq!(other.log.text(), "");
}
