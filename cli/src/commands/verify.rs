use std::path::PathBuf;
use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};
use jiff::Timestamp;
use shared::engine::webhooks::envelope::{Envelope, Origin};
use shared::engine::webhooks::verify::Verifier;
use shared::platform::host::Host;
use shared::platform::secrets::Secrets;
use shared::providers::schemes::Signed;
use shared::rules::Code;

use super::args::{ProjectSecrets, read_input};
use super::{Exit, verdict};
use crate::screen::{say, text};

#[derive(clap::Args)]
#[command(after_help = "Exits 0 if the request is valid, 1 if it is not, and 2 if it could not be checked.\n\n\
    Example:\n  settlehook verify --source stripe --body event.json -H 'Stripe-Signature: t=…,v1=…'")]
pub struct Verify {
    #[arg(long)]
    source: String,
    /// The body exactly as it arrived; - for standard input
    #[arg(long, value_name = "FILE")]
    body: PathBuf,
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE", value_parser = header)]
    headers: Vec<(HeaderName, HeaderValue)>,
    /// When the request arrived, in Unix seconds [default: now]
    #[arg(long, value_name = "SECONDS")]
    now: Option<i64>,
    #[command(flatten)]
    secrets: ProjectSecrets,
}

fn header(text: &str) -> anyhow::Result<(HeaderName, HeaderValue)> {
    let (name, value) = text.split_once(':').ok_or_else(|| anyhow::anyhow!("expected 'Name: value'"))?;
    Ok((name.trim().try_into()?, value.trim().try_into()?))
}

impl Verify {
    pub async fn run(self) -> Exit {
        let (settings, host) = (self.secrets.project.settings()?, Host::system()?);
        let source = settings.source(&self.source)?;
        let verifier =
            Verifier::new(host.clone(), Arc::new(Secrets::new(self.secrets.store(&host).await?, host.clone())));
        let (body, headers) = (read_input(&self.body)?, HeaderMap::from_iter(self.headers));
        let now = self.now.map_or(Ok(host.now()), Timestamp::from_second)?;
        let path = format!("/webhooks/{}", self.source);
        let request = Signed { path: &path, headers: &headers, body: &body, now };
        let verified = match verifier.verify(source, &request).await {
            Err(error) if error.code() == Code::BadSignature => {
                say(format!("invalid: {error}"));
                if verifier.verify(source, &Signed { body: body.trim_ascii_end(), ..request }).await.is_ok() {
                    say("It is valid without the white space at the end of the file, which an editor may have added.");
                }
                return verdict(false);
            }
            verified => verified?,
        };
        say(format!("valid: signed with {}", verified.by));
        if source.provider.scheme.is_set_up_test(&body) {
            say("a set-up test, which is acknowledged and not queued");
            return verdict(true);
        }
        let (mut envelope, layout) = (Envelope::new(&host, source, Origin::Webhook), &source.provider.layout);
        envelope.headers = verified.headers;
        let read = |event: bytes::Bytes| layout.read(&source.registration, envelope.arrival(), &event);
        let readings = layout
            .split(&body.into())
            .map_or_else(|error| vec![Err(error)], |events| events.into_iter().map(read).collect());
        for reading in readings {
            say(text(&match reading {
                Ok(reading) => format!("event {} of type {}", reading.event_id(), reading.kind),
                Err(error) => format!("an event that would become a dead letter: {error}"),
            }));
        }
        verdict(true)
    }
}
