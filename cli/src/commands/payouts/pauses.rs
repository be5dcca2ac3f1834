use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::json;
use shared::platform::store::Page;
use shared::rules::payouts::pause::Pause;
use shared::web::api::models::Source;

use crate::commands::answer::Answer;
use crate::commands::remote::Remote;
use crate::commands::{Exit, sources};
use crate::confirm;
use crate::screen::{self, Columns, text};

pub type Pauses = Page<Answer<Pause>>;

const COLUMNS: &Columns<Pause> = &[
    ("source", |pause| text(&pause.source)),
    ("version", |pause| text(&pause.version)),
    ("since", |pause| text(&pause.at)),
    ("by", |pause| text(&pause.by.as_ref().map(|actor| &actor.name))),
    ("reason", |pause| text(&pause.reason)),
];

#[derive(clap::Args, Serialize)]
pub struct PauseArgs {
    /// [default: every source]
    #[arg(long)]
    source: Option<String>,
    #[arg(long)]
    reason: String,
}

#[derive(clap::Args)]
pub struct Resume {
    #[command(flatten)]
    args: PauseArgs,
    /// The pause to lift, as `payouts pauses` shows it. It is needed when several people have paused
    #[arg(long)]
    version: Option<u64>,
    /// Do not ask before going ahead
    #[arg(long)]
    yes: bool,
}

impl Resume {
    pub async fn run(self, remote: &Remote) -> Exit {
        let mut in_force: Pauses = remote.get("/v1/payouts/pauses").await?;
        let versions = match self.version {
            Some(version) => vec![version],
            None => self.choose(remote, &in_force).await?,
        };
        for version in versions {
            let resume = json!({"source": self.args.source, "reason": self.args.reason, "version": version});
            in_force = remote.post("/v1/payouts/resume", resume).await?;
        }
        show(remote, in_force)
    }

    /// The versions of the pauses of `--source`, if they are all one person's.
    async fn choose(&self, remote: &Remote, in_force: &Pauses) -> anyhow::Result<Vec<u64>> {
        let source = match &self.args.source {
            Some(name) => Some(stored_name(remote, name).await?),
            None => None,
        };
        let in_force = in_force.data.iter().map(|pause| &pause.typed);
        let pauses: Vec<_> = in_force.filter(|pause| pause.source == source && pause.version.is_some()).collect();
        let people: BTreeSet<_> = pauses.iter().map(|pause| pause.by.as_ref().map(|actor| &actor.id)).collect();
        let show = || screen::table(pauses.iter().copied(), COLUMNS);
        if people.len() > 1 {
            show();
            anyhow::bail!("several people have paused, so nothing was changed; name one pause with --version");
        }
        if !self.yes && !pauses.is_empty() {
            confirm::if_attended("lift this", show)?;
        }
        Ok(pauses.iter().filter_map(|pause| pause.version).collect())
    }
}

async fn stored_name(remote: &Remote, name: &str) -> anyhow::Result<String> {
    let running: Vec<Source> = remote.list("/v1/sources", json!({}), usize::MAX).await?;
    let source = running.iter().find(|source| source.name == name || sources::stored_name(source) == name);
    let source = source.ok_or_else(|| anyhow::anyhow!("UNKNOWN_SOURCE: there is no source named {name:?}"))?;
    Ok(sources::stored_name(source).into())
}

pub fn show(remote: &Remote, mut pauses: Pauses) -> Exit {
    for pause in &mut pauses.data {
        pause.typed.source.get_or_insert_with(|| "(all)".into());
    }
    remote.show_rows(&pauses.data, COLUMNS, "pauses: payouts are being sent")
}
