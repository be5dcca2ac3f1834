use std::process::ExitCode;

use anyhow::{Context, bail};
use http::Method;
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::engine::events::delivery_stats::Stats;
use shared::engine::webhooks::stripe_api::{self, Backfilled};
use shared::platform::host::Host;
use shared::platform::secrets::{CACHED, ExposeSecret, Secrets};
use shared::rules::Code;
use shared::rules::secret_reference::Reference;
use shared::web::api::models::Source;

use super::Exit;
use super::args::{ProjectSecrets, id, time};
use super::remote::{Remote, RemoteArgs};
use crate::local::files::write_whole;
use crate::screen::{self, Columns, say, text};

const COLUMNS: &Columns<Source> = &[
    ("name", |source| text(&source.name)),
    ("provider", |source| text(&source.provider)),
    ("client", |source| text(&source.client)),
    ("shadow", |source| text(&source.shadow)),
    ("ordered", |source| text(&source.ordered)),
    ("payouts", |source| text(&source.payouts)),
    ("renamed_from", |source| text(&source.renamed_from)),
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// List the sources that the stack runs with
    List,
    /// Show how a source's provider retries: duplicate ratio, gaps, longest horizon
    Deliveries {
        #[arg(value_parser = id)]
        source: String,
        #[arg(long, value_parser = time)]
        since: Option<Timestamp>,
    },
    /// Pull a period's events from Stripe, so that missed ones are applied and seen ones are not
    Backfill {
        #[arg(value_parser = id)]
        source: String,
        #[arg(long, value_parser = time)]
        since: Timestamp,
        #[arg(long, value_parser = time)]
        until: Option<Timestamp>,
        /// A connected account, whose events Stripe lists apart
        #[arg(long)]
        account: Option<String>,
    },
    /// Register the stack's URL with Stripe, and store the new secret
    Register(Register),
}

impl Action {
    pub async fn run(self, args: RemoteArgs) -> Exit {
        if let Self::Register(register) = self {
            return register.run().await;
        }
        let remote = Remote::new(args)?;
        match self {
            Self::Deliveries { source, since } => {
                let stats =
                    remote.get_with(&format!("/v1/sources/{source}/deliveries"), json!({"since": since})).await?;
                remote.show(&stats, show_stats)
            }
            Self::Backfill { source, since, until, account } => {
                let period = json!({"since": since, "until": until, "account": account});
                let done = remote.gather(Method::POST, &format!("/v1/sources/{source}/backfill"), period).await?;
                remote.show(&done, |done: &Backfilled| {
                    say(format!("{} events queued. Those seen before will be duplicates.", done.queued))
                })
            }
            _ => remote.show_list("/v1/sources", Value::Null, usize::MAX, COLUMNS, "sources").await,
        }
    }
}

/// The name under which a source's events and payouts are stored.
pub fn stored_name(source: &Source) -> &str {
    source.renamed_from.as_deref().unwrap_or(&source.name)
}

fn show_stats(stats: &Stats) {
    screen::fields([
        ("source", text(&stats.source)),
        ("since", text(&stats.since)),
        ("events", text(&stats.events)),
        ("duplicates", text(&stats.duplicates)),
        ("duplicate_ratio", text(&stats.duplicate_ratio)),
        ("gaps_s", text(&stats.gaps_s)),
        ("longest_horizon_s", text(&stats.longest_horizon_s)),
        ("dedup_ttl", text(&stats.dedup_ttl)),
        ("warning", text(&stats.warning)),
    ]);
}

#[derive(clap::Args)]
pub struct Register {
    source: String,
    /// The stack's WebhookUrl
    #[arg(long, value_name = "URL")]
    webhook_url: String,
    /// Register for connected accounts' events, which have a secret of their own
    #[arg(long)]
    connect: bool,
    /// The event types to ask for
    #[arg(long, value_delimiter = ',', default_value = "*")]
    events: Vec<String>,
    #[command(flatten)]
    secrets: ProjectSecrets,
}

impl Register {
    async fn run(self) -> Exit {
        let (settings, host) = (self.secrets.project.settings()?, Host::system()?);
        let (source, store) = (settings.source(&self.source)?, self.secrets.store(&host).await?);
        let secrets = Secrets::new(store.clone(), host.clone());
        // A secret that is in use is never overwritten.
        let mut vacant = None;
        for reference in source.secrets.iter().filter(|reference| !matches!(reference, Reference::Env(_))).rev() {
            match secrets.get(reference, CACHED).await {
                Err(error) if error.code() == Code::SecretMissing => vacant = Some(reference),
                read => drop(read?),
            }
        }
        let Some(reference) = vacant else {
            bail!(
                "{} has nowhere to keep a new secret; add an unused ssm:, secretsmanager: or file: reference to its secrets",
                source.current_name()
            );
        };
        let url = format!("{}/{}", super::args::webhooks_url(&self.webhook_url), source.current_name());
        let (endpoint, secret) =
            stripe_api::register(&host, &secrets, source, &url, &self.events, self.connect).await?;
        let stored = match reference {
            Reference::File(path) => {
                write_whole(&std::path::absolute(path)?, secret.expose_secret().as_bytes()).map_err(anyhow::Error::from)
            }
            Reference::Stored(service, name) => store.put(*service, name, &secret).await.map_err(Into::into),
            Reference::Env(_) => Ok(()),
        };
        stored.with_context(|| {
            format!(
                "Stripe made {endpoint}, but its secret was not stored; copy it from Stripe's dashboard to {reference}"
            )
        })?;
        say(format!("Stripe now posts to {url} as {endpoint}. Its secret is in {reference}."));
        Ok(ExitCode::SUCCESS)
    }
}
