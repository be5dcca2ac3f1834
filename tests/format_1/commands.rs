//! The commands read what 0.1.0 stored into today's types.

use std::sync::Arc;

use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::{Request, State};
use serde_json::Value;
use settlehook::local::server;
use shared::platform::http::Transport;

use super::stored::Stored;
use crate::process::{Project, finished};

/// A command that lists things, the member that names each, and the commands that take that name.
const LISTS: [(&str, &str, &[&str]); 11] = [
    ("events list", "source_hash", &["events show", "find"]),
    ("payouts list", "id", &["payouts show", "find"]),
    ("payouts review", "id", &[]),
    ("dead-letters list", "id", &["dead-letters show", "find"]),
    ("jobs list", "id", &["jobs show", "find"]),
    ("endpoints list", "id", &["endpoints deliveries", "find"]),
    ("reports list", "id", &["reports file", "reports results"]),
    ("breaks list", "id", &["find"]),
    ("sources list", "name", &["sources deliveries"]),
    ("ledger balance", "account", &[]),
    ("keys list", "id", &[]),
];

const OTHERS: [&str; 8] = [
    "ledger trial-balance",
    "ledger export",
    "ledger verify",
    "payouts pauses",
    "jobs secrets",
    "audit list",
    "audit list --csv",
    "dead-letters redrive --dry-run",
];

/// Puts the world's API on a loopback port. The world reaches no other server.
async fn serve(stored: &Stored) -> String {
    let network: Arc<dyn Transport> = stored.world.network.clone();
    let forward = async |State(network): State<Arc<dyn Transport>>, request: Request| {
        let (mut head, body) = request.into_parts();
        head.uri = format!("https://api.test{}", head.uri).parse().unwrap();
        let request = http::Request::from_parts(head, to_bytes(body, usize::MAX).await.unwrap());
        network.send(request).await.unwrap().map(Body::from)
    };
    let (listener, url) = server::bind(([127, 0, 0, 1], 0).into()).await.unwrap();
    tokio::spawn(server::serve(listener, Router::new().fallback(forward).with_state(network)));
    url
}

fn read_everything(url: String, key: &str) {
    let mut project = Project::new("");
    project.url = url;
    let run = |line: &str| {
        let (code, output) = finished(project.command(line).env("SETTLEHOOK_API_KEY", key));
        assert_eq!(code, 0, "{line}: {output}");
        output
    };
    let rows = |list: &str| {
        let output = run(&format!("{list} --json"));
        // A note that there are more rows may follow.
        let listed: Value = serde_json::Deserializer::from_str(&output).into_iter().next().unwrap().unwrap();
        listed["data"].as_array().unwrap().clone()
    };
    for (list, member, commands) in LISTS {
        let (table, rows) = (run(list), rows(list));
        assert!(!rows.is_empty(), "the fixture has nothing for {list}");
        for name in rows.iter().map(|row| row[member].as_str().unwrap()) {
            assert!(table.contains(name), "{list} lacks {name}:\n{table}");
            commands.iter().for_each(|command| drop(run(&format!("{command} {name}"))));
        }
    }
    for balance in rows("ledger balance") {
        let [client, account, currency] = ["client", "account", "currency"].map(|name| balance[name].as_str().unwrap());
        run(&format!("ledger balance {account} --client {client}"));
        run(&format!("ledger statement {account} --client {client} --currency {currency}"));
    }
    OTHERS.iter().for_each(|line| drop(run(line)));
}

#[tokio::test(start_paused = true)]
async fn the_commands_read_all_that_0_1_0_stored() {
    let stored = Stored::open().await;
    // The commands are processes of their own, which take real time.
    tokio::time::resume();
    let (url, key) = (serve(&stored).await, stored.recorded.keys["admin"].clone());
    tokio::task::spawn_blocking(move || read_everything(url, &key)).await.unwrap();
}
