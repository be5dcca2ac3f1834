use serde_json::{Value, json};

use super::remote::{Remote, RemoteArgs};
use super::{Exit, verdict};
use crate::screen::{self, items, say, text};

#[derive(clap::Args)]
#[command(after_help = "Exits 1 if nothing has that id.\n\nFor example:\n  settlehook find invoice-1")]
pub struct Find {
    /// A payout's id, reference or provider id; an event's id, source_hash or trace id; or the id of a job, delivery,
    /// endpoint, dead letter or break
    id: String,
    #[command(flatten)]
    remote: RemoteArgs,
}

impl Find {
    pub async fn run(self) -> Exit {
        let remote = Remote::new(self.remote)?;
        let matches = remote.get("/v1/find", json!({"q": self.id})).await?;
        remote.show(&matches, show)?;
        verdict(!items(&matches["data"]).is_empty())
    }
}

fn show(matches: &Value) {
    if items(&matches["data"]).is_empty() {
        say("Nothing has that id. A request that was rejected is only in the logs.");
    }
    for found in items(&matches["data"]) {
        say(format!("{} {}\n{}\n", text(&found["kind"]), text(&found["id"]), text(&found["summary"])));
        screen::table(&items(&found["timeline"]).iter().map(with_legs).collect::<Vec<_>>(), "at kind state by what");
        say(if found["timeline_capped"] == true { "This is only the latest part of a long history.\n" } else { "" });
    }
    if matches["capped"] == true {
        say("There are more matches than these.");
    }
}

fn with_legs(line: &Value) -> Value {
    let leg = |leg: &Value| format!("; {} {} {}", text(&leg["side"]), text(&leg["book"]), text(&leg["amount"]));
    let mut row = line.clone();
    row["what"] = (text(&line["what"]) + &items(&line["legs"]).iter().map(leg).collect::<String>()).into();
    row
}
