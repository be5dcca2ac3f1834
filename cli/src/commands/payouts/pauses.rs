use serde::Serialize;
use serde_json::{Value, json};

use crate::commands::Exit;
use crate::commands::remote::Remote;
use crate::confirm;
use crate::screen::{self, items};

const COLUMNS: &str = "source version since=at by=by/name reason";

#[derive(clap::Args, Serialize)]
pub struct Scope {
    /// [default: every source]
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    scope: Scope,
    /// The pause to lift, as `payouts pauses` shows it. It is needed when several people have paused
    #[arg(long)]
    version: Option<u64>,
    /// Do not ask before going ahead
    #[arg(long)]
    yes: bool,
}

impl Resume {
    pub async fn run(self, remote: &Remote) -> Exit {
        let mut in_force = remote.get("/v1/payouts/pauses", Value::Null).await?;
        let versions = match self.version {
            Some(version) => vec![version],
            None => self.choose(remote, items(&in_force["data"])).await?,
        };
        for version in versions {
            let resume = json!({"source": self.scope.source, "reason": self.scope.reason, "version": version});
            in_force = remote.post("/v1/payouts/resume", resume).await?;
        }
        show(remote, in_force)
    }

    /// The versions of the pauses in the scope, if they are all one person's.
    async fn choose(&self, remote: &Remote, in_force: &[Value]) -> anyhow::Result<Vec<u64>> {
        let source = match &self.scope.source {
            Some(name) => stored_name(remote, name).await?,
            None => Value::Null,
        };
        let pauses: Vec<_> =
            in_force.iter().filter(|pause| pause["source"] == source && !pause["version"].is_null()).cloned().collect();
        if pauses.iter().any(|pause| pause["by"]["id"] != pauses[0]["by"]["id"]) {
            screen::table(&pauses, COLUMNS);
            anyhow::bail!("several people have paused, so nothing was changed; name one pause with --version");
        }
        if !self.yes && !pauses.is_empty() {
            confirm::if_attended("lift this", || screen::table(&pauses, COLUMNS))?;
        }
        Ok(pauses.iter().filter_map(|pause| pause["version"].as_u64()).collect())
    }
}

async fn stored_name(remote: &Remote, name: &str) -> anyhow::Result<Value> {
    let sources = remote.list("/v1/sources", json!({}), usize::MAX).await?;
    let source = sources.iter().find(|source| source["name"] == name || source["renamed_from"] == name);
    let source = source.ok_or_else(|| anyhow::anyhow!("UNKNOWN_SOURCE: there is no source named {name:?}"))?;
    Ok(source[if source["renamed_from"].is_null() { "name" } else { "renamed_from" }].clone())
}

pub fn show(remote: &Remote, mut pauses: Value) -> Exit {
    let mut rows = pauses["data"].as_array_mut().map(std::mem::take).unwrap_or_default();
    if !remote.json {
        rows.iter_mut().filter(|pause| pause["source"].is_null()).for_each(|pause| pause["source"] = "(all)".into());
    }
    remote.show_rows(rows, COLUMNS, "pauses: payouts are being sent")
}
