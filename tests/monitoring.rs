//! Every metric of ours that template.yaml reads is one that the code really writes.

use std::collections::BTreeSet;

use serde_json::json;
use settlehook::sandbox::script::{CreateFault, Outcome};

use crate::payouts::silent;
use crate::world::gate::Fault;
use crate::world::{ADMIN, DAY, MINUTE, Receiver, SETTINGS, World, entry};

/// Our metrics that the template's alarms and dashboard name.
fn read_by_template() -> BTreeSet<&'static str> {
    let template = include_str!("../template.yaml");
    let in_alarms =
        template.split("Namespace: settlehook").skip(1).map(|rest| rest.split_once("MetricName: ").unwrap().1);
    let in_charts =
        ["[\"settlehook\", \"", "MetricName=\\\""].into_iter().flat_map(|lead| template.split(lead).skip(1));
    in_alarms.chain(in_charts).map(|rest| rest.split(|c: char| !c.is_ascii_alphabetic()).next().unwrap()).collect()
}

#[tokio::test(start_paused = true)]
async fn a_bad_week_writes_every_metric_that_an_alarm_or_chart_reads() {
    let settings = SETTINGS.replace("[sources.feed]", "[sources.feed]\nsilent_after_s = 3600");
    let world = World::seeded(&settings, 1).await;
    let receiver = Receiver::new(&world, "ours");
    receiver.answer_status(500);
    world.register(&receiver.url, &["job.failed"]).await;
    world.post_signed("feed", "forged", "{}").await;
    world.gate.spoil("queue send output", 1, Fault::FailBefore);
    for event in [entry("a", "1"), entry("a", "1"), entry("a", "2"), json!({})] {
        world.deliver("feed", &event).await;
    }
    world.stripe().tell(silent(Outcome::Paid, &[CreateFault::StoredError]));
    world.open_payout("stripe").await;
    for report in ["nonsense", "reference,amount,currency,status\ntheirs,1.00,USD,paid"] {
        world
            .submit(
                ADMIN,
                &[("kind", "reconcile"), ("params", r#"{"source": "stripe"}"#)],
                &[("report", report.as_bytes())],
            )
            .await
            .ok();
    }
    world.repeat(3, MINUTE).await;
    world.delete_item(world.items("account#").iter().find(|item| item["available"].is_null()).unwrap());
    world.repeat(2, DAY).await;

    let mut written = BTreeSet::new();
    for line in world.log.of("metric") {
        let definition = &line["_aws"]["CloudWatchMetrics"][0];
        let name = definition["Metrics"][0]["Name"].as_str().unwrap();
        let mut dimensions =
            definition["Dimensions"].as_array().unwrap().iter().flat_map(|set| set.as_array().unwrap());
        assert!(
            line[name].is_u64() && dimensions.all(|dimension| line[dimension.as_str().unwrap()].is_string()),
            "{line}"
        );
        written.insert(name.to_owned());
    }
    assert_eq!(written.iter().map(String::as_str).collect::<BTreeSet<_>>(), read_by_template());
}
