use std::path::PathBuf;
use std::time::Duration;

use anyhow::Context;
use jiff::Timestamp;
use serde_json::{Value, json};
use shared::engine::settings::Source;
use shared::platform::host::Host;
use shared::platform::secrets::{CACHED, ExposeSecret, Secrets};
use shared::providers::layout::{Field, Identity};

use super::args::{DEFAULT_URL, ProjectSecrets, read_input, webhooks_url};
use super::{Exit, verdict};
use crate::client;
use crate::screen::{say, text};

#[derive(clap::Args)]
#[command(after_help = "Example:\n  settlehook send --source bank-feed --times 3")]
pub struct Send {
    #[arg(long)]
    source: String,
    /// The body to sign; - for standard input [default: a small event in the provider's form]
    #[arg(long, value_name = "FILE")]
    body: Option<PathBuf>,
    /// The event's id [default: a new one]
    #[arg(long)]
    id: Option<String>,
    /// Deliver the event this many times
    #[arg(long, default_value_t = 1)]
    times: u16,
    /// Where the stack takes webhooks: on AWS, its WebhookUrl
    #[arg(long, env = "SETTLEHOOK_URL", default_value = DEFAULT_URL)]
    url: String,
    #[command(flatten)]
    secrets: ProjectSecrets,
}

impl Send {
    pub async fn run(self) -> Exit {
        let (settings, host) = (self.secrets.project.settings()?, Host::system()?);
        let source = settings.source(&self.source)?;
        let reference = source
            .secrets
            .first()
            .with_context(|| format!("{} signs with a private key that only it holds", source.provider.name))?;
        let secret = Secrets::new(self.secrets.store(&host).await?, host.clone()).get(reference, CACHED).await;
        let secret = secret.context(
            "no secret to sign with; `settlehook dev` makes the local ones, and --stack reads a deployed stack's",
        )?;
        let id = self.id.unwrap_or_else(|| format!("evt_{}", &host.random_id()[..12]));
        let body =
            self.body.as_deref().map_or_else(|| Ok(sample(source, &id, host.now()).to_string().into()), read_input)?;
        let url = format!("{}/{}", webhooks_url(&self.url), self.source);
        let mut accepted = true;
        for _ in 0..self.times {
            let (headers, body) = source.sign(secret.expose_secret(), &id, host.now(), body.clone().into())?;
            let answer = host.http.send_within(Duration::from_secs(30), client::post(&url, &headers, body)?).await;
            let answer = answer.map_err(|cause| client::unreachable(&url, cause))?;
            say(format!("{} {}", answer.status().as_u16(), text(&String::from_utf8_lossy(answer.body()))));
            accepted &= answer.status().is_success();
        }
        verdict(accepted)
    }
}

/// The least that the source's provider could send.
fn sample(source: &Source, id: &str, now: Timestamp) -> Value {
    let layout = &source.provider.layout;
    let mut event = json!({});
    match &layout.identity {
        Identity::BankFeed => {
            return json!({"event_id": id, "account_id": "ACC-1042", "amount": "1250.50", "currency": "USD", "posted_at": format!("{now:.0}")});
        }
        Identity::Id(field) => set(&mut event, field, id),
        Identity::Composed { required, .. } => required.iter().for_each(|field| set(&mut event, field, id)),
        Identity::Content | Identity::ContentSinceFormat2 => event["id"] = id.into(),
    }
    layout.kind.iter().for_each(|field| set(&mut event, field, "test"));
    layout.sequence.iter().for_each(|(_, number)| set(&mut event, number, "1"));
    layout.batch.map_or(event.clone(), |name| json!({name: [event]}))
}

fn set(event: &mut Value, field: &Field, text: &str) {
    let spec = field.to_string().replace('*', "test");
    let Some(pointer) = spec.split('|').next().and_then(|pointer| pointer.strip_prefix('/')) else { return };
    let slot = pointer
        .split('/')
        .try_fold(event, |parent, name| (parent.is_object() || parent.is_null()).then(|| &mut parent[name]));
    slot.into_iter().for_each(|slot| *slot = text.into());
}
