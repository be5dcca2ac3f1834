//! `kill -9` at random moments under load. `KILLS` sets how often.

use std::collections::BTreeSet;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use serde_json::{Value, json};
use settlehook::client::{Client, post};
use shared::engine::settings::Settings;
use shared::platform::host::Host;

use crate::process::Project;
use crate::world::{SECRET, column, entry, terms};

const SETTINGS: &str = "[sources.feed]\nprovider = 'bank-feed'\nsecrets = ['file:secret']\n\
    [sources.stripe]\nprovider = 'stripe'\nsecrets = ['file:secret']\npayouts = { api_key = 'env:UNUSED', poll_schedule_s = [1] }";

/// Posts events, each twice, and notes those that were acknowledged.
async fn load(api: Client, prefix: String, acknowledged: Arc<Mutex<BTreeSet<String>>>) {
    let settings = Settings::parse(SETTINGS).unwrap();
    for number in 0..2000 {
        let id = format!("{prefix}-{}", number / 2);
        let (headers, body) = settings.sources["feed"]
            .sign(SECRET, "", jiff::Timestamp::now(), entry(&id, "1").to_string().into())
            .unwrap();
        if api
            .http
            .send(post(&format!("{}/webhooks/feed", api.url), &headers, body).unwrap())
            .await
            .is_ok_and(|answer| answer.status() == 202)
        {
            acknowledged.lock().unwrap().insert(id.clone());
        }
        if number % 40 == 10 {
            let _ = api.post_once("/v1/payouts", terms("stripe", &id, "1"), &id).await;
        }
        tokio::time::sleep(Duration::from_millis(4)).await;
    }
}

#[tokio::test(flavor = "multi_thread", worker_threads = 2)]
async fn every_acknowledged_event_is_applied_once_and_no_payout_twice() {
    let kills: usize = std::env::var("KILLS").map_or(3, |kills| kills.parse().unwrap());
    let (mut project, mut rng, acknowledged) = (Project::new(SETTINGS), fastrand::Rng::with_seed(9), Arc::default());
    project.write("secret", SECRET);
    let start = |project: &mut Project| {
        project.start("--sandbox");
        Client {
            http: Host::system().unwrap().http,
            url: project.url.clone(),
            key: project.read(".settlehook/admin-key").into(),
            acting_for: None,
        }
    };
    for kill in 0..kills {
        let api = start(&mut project);
        project.ok("ledger deposit seller 100000 USD --key once");
        let senders = [0, 1, 2]
            .map(|sender| tokio::spawn(load(api.clone(), format!("{kill}-{sender}"), Arc::clone(&acknowledged))));
        tokio::time::sleep(Duration::from_millis(rng.u64(100..700))).await;
        project.kill();
        senders.iter().for_each(|sender| sender.abort());
    }
    let api = start(&mut project);
    let acknowledged = acknowledged.lock().unwrap().clone();
    let ids = |items: &[Value], pointer| BTreeSet::from_iter(column(items, pointer));
    let all = async |path| api.list(path, json!({}), usize::MAX).await.unwrap();
    let (mut output, mut payouts) = (Vec::new(), Vec::new());
    for _ in 0..300 {
        (output, payouts) = (all("/local/output").await, all("/v1/payouts").await);
        if ids(&output, "/data/event_id").is_superset(&acknowledged)
            && payouts.iter().all(|payout| payout["state"] == "succeeded")
        {
            break;
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    output.retain(|message| message["data"]["source"] == "feed");
    assert!(!acknowledged.is_empty() && ids(&output, "/data/event_id").is_superset(&acknowledged));
    // A message can be repeated, but only as the same application of its event.
    assert_eq!(
        [ids(&output, "/id").len(), ids(&output, "/data/trace_id").len()],
        [ids(&output, "/data/event_id").len(); 2]
    );
    let mut paid = column(&all("/sandbox/stripe/control").await, "/metadata/settlehook_payout_id");
    paid.sort();
    assert_eq!(paid, Vec::from_iter(ids(&payouts, "/id")));
    assert!(payouts.iter().all(|payout| payout["state"] == "succeeded"));
    project.ok("ledger verify");
    println!("{kills} kills: {} acknowledged events and {} payouts, each applied once", acknowledged.len(), paid.len());
}
