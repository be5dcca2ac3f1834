//! Outside text on its way to a terminal.

use serde_json::json;

use crate::process::Project;

const HIDDEN: [char; 4] = ['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}'];

#[test]
fn no_command_prints_a_hidden_character_but_those_that_print_evidence() {
    let mut project = Project::new(include_str!("../settlehook.toml"));
    project.start("--sandbox");
    let report = "provider_payout_id,reference,amount,currency,status,date\n\
        po_1,a\u{1b}]0;title\u{7}\u{9b}2J\u{202e}b,5.00,USD,paid,2026-07-15\n";
    project.write("report.csv", report);
    let event =
        json!({"event_id": "e\u{202e}1", "account_id": "A", "amount": "1", "posted_at": "2026-07-15T14:03:00Z"});
    project.write("entry.json", event.to_string());
    project.ok("send --source bank-feed --body entry.json");
    project.until("events list", "e\\u202e1", 1);
    let reconciled = project.run("reconcile --source stripe report.csv").1;
    let first = |list: &str, field: &str| project.json(list)["data"][0][field].as_str().unwrap().to_owned();
    let (id, job) = (first("reports list", "id"), first("jobs list", "id"));

    assert!(!reconciled.contains(HIDDEN), "{reconciled:?}");
    for line in [
        &format!("reports results {id}"),
        &format!("jobs output {job}"),
        "report read report.csv",
        "breaks list --json",
        "events list --json",
        "output",
        "report read no\u{202e}such.csv",
    ] {
        let output = project.run(line).1;
        assert!(output.contains("\\u202e") && !output.contains(HIDDEN), "{line}: {output:?}");
    }
    assert_eq!(first("events list", "event_id"), "e\u{202e}1", "JSON keeps its value");
    assert_eq!(project.ok(&format!("reports file {id}")), report);
    assert_eq!(project.ok(&format!("events body {}", first("events list", "source_hash"))), event.to_string());
}
