//! A source keeps its identity through a rename, and one that leaves the settings is noticed.

use serde_json::{Value, json};
use settlehook::sandbox::script::{CreateFault, Instructions};
use shared::platform::queue::Queue;

use crate::process::Project;
use crate::world::{MINUTE, SETTINGS, World, column, entry};

/// The settings with `old` called `new`, and nothing to say so.
fn carelessly_renamed(old: &str, new: &str) -> String {
    SETTINGS.replace(&format!("[sources.{old}"), &format!("[sources.{new}"))
}

fn renamed(old: &str, new: &str) -> String {
    let heading = format!("[sources.{new}]");
    carelessly_renamed(old, new).replace(&heading, &format!("{heading}\nrenamed_from = '{old}'"))
}

async fn missing(world: &World) -> Value {
    world.get("/v1/sources").await["missing"].take()
}

#[tokio::test(start_paused = true)]
async fn a_retry_under_either_url_is_a_duplicate() {
    let world = World::new().await;
    world.deliver("feed", &entry("before", "1")).await;
    world.sweep().await;
    world.deploy(&renamed("feed", "bank"));
    world.deliver("bank", &entry("after", "1")).await;
    for source in ["feed", "bank"] {
        world.deliver(source, &entry("before", "1")).await;
        world.deliver(source, &entry("after", "1")).await;
    }
    assert_eq!(world.decisions(), ["NEW", "NEW", "DUPLICATE", "DUPLICATE", "DUPLICATE", "DUPLICATE"]);
    assert_eq!(column(&world.messages(Queue::Output).await, "/data/event_id"), ["before", "after"]);

    let sources = world.get("/v1/sources").await;
    assert_eq!(column(&sources["data"], "/name"), ["bank", "ordered", "razorpay", "stripe"]);
    assert_eq!(column(&sources["data"], "/renamed_from"), ["feed", "null", "null", "null"]);
    assert_eq!(sources["missing"], json!([]));
}

#[tokio::test(start_paused = true)]
async fn a_payout_in_flight_finishes_once() {
    let world = World::new().await;
    world.stripe().tell(Instructions { creates: Some(vec![CreateFault::LoseReply]), ..Instructions::default() });
    let id = world.open_payout("stripe").await;
    world.drain().await;
    assert_eq!(world.standing(&id).await, "submitted reserved 60.00/40.00");
    world.deploy(&renamed("stripe", "cards"));
    world.repeat(5, MINUTE).await;
    assert_eq!(world.standing(&id).await, "succeeded settled 60.00/0.00");
    assert_eq!(world.stripe().payouts().len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_source_with_events_is_missed_until_it_is_renamed_or_retired() {
    let world = World::new().await;
    world.deliver("feed", &entry("before", "1")).await;
    world.sweep().await;
    // `ordered` goes too, but has stored nothing.
    let careless = carelessly_renamed("feed", "bank").replace("[sources.ordered]", "[sources.sorted]");
    world.deploy(&careless);
    world.sweep().await;
    assert_eq!(missing(&world).await, json!(["feed"]));
    let client = world.key_from(crate::world::ADMIN, "acme", "client").await;
    assert_eq!(world.call(&client, "GET /v1/sources", Value::Null, None).await.ok()["missing"], json!([]));

    for mended in [renamed("feed", "bank"), format!("retired_sources = ['feed']\n{careless}")] {
        world.deploy(&mended);
        assert_eq!(missing(&world).await, json!([]));
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_with_no_list_of_sources_is_known_by_its_payouts() {
    let world = World::new().await;
    world.open_payout("stripe").await;
    world.deploy(&carelessly_renamed("stripe", "cards"));
    assert!(world.items("sources").is_empty());
    assert_eq!(missing(&world).await, json!(["stripe"]));
    world.sweep().await;
    assert_eq!(missing(&world).await, json!(["stripe"]));
}

#[test]
fn doctor_fails_on_a_source_that_the_settings_lack() {
    let source = |name: &str| format!("[sources.{name}]\nprovider = 'bank-feed'\nsecrets = ['ssm:secret']\n");
    let mut project = Project::new(&source("old"));
    project.start("");
    project.ok("send --source old");
    project.until("events list", "entry.posted", 1);

    // Before the new settings are deployed, and after.
    project.write("settlehook.toml", source("new"));
    assert!(project.run("doctor").1.contains("renamed_from"));
    project.kill();
    project.start("");
    let (code, output) = project.run("doctor --json");
    assert!(
        code == 1 && output.contains(r#"renamed_from = \"old\""#) && output.contains("retired_sources"),
        "{output}"
    );

    project.write("settlehook.toml", source("new") + "renamed_from = 'old'");
    project.kill();
    project.start("");
    project.ok("doctor");
    let listed = project.ok("sources list");
    assert!(listed.contains("new") && listed.contains("old"), "{listed}");
}
