use std::process::ExitCode;

use jiff::Timestamp;
use serde_json::json;
use shared::engine::keys::{self, ApiKey, NewKey};
use shared::platform::host::Host;
use shared::platform::secrets::ExposeSecret;
use shared::platform::store::Store;
use shared::rules::access::Role;
use shared::web::api::models::MadeKey;

use super::Exit;
use super::answer::Answer;
use super::args::{callers_aws, id};
use super::remote::{Remote, RemoteArgs};
use crate::screen::{self, Columns, say, text};

const COLUMNS: &Columns<ApiKey> = &[
    ("id", |key| text(&key.actor.id)),
    ("name", |key| text(&key.actor.name)),
    ("client", |key| text(&key.client)),
    ("role", |key| text(&key.role)),
    ("created_at", |key| text(&key.created_at)),
    ("expires_at", |key| text(&key.expires_at)),
    ("revoked_at", |key| text(&key.revoked_at)),
];

#[derive(clap::Subcommand)]
pub enum Action {
    /// Make a key for --client, or for `default`. It is shown once
    Create {
        /// Who or what will hold it
        #[arg(long)]
        name: String,
        #[arg(long, value_parser = ["client", "feed", "auditor", "bookkeeper", "operator", "admin"])]
        role: String,
        /// As in 2027-01-01T00:00:00Z
        #[arg(long)]
        expires_at: Option<Timestamp>,
    },
    /// List keys, without their secrets
    List,
    /// Stop a key from working
    Revoke {
        #[arg(value_parser = id)]
        id: String,
    },
    /// Make a deployed stack's first admin key, with your AWS credentials
    Bootstrap {
        /// The stack's TableName output
        #[arg(long)]
        table: String,
        #[arg(long, default_value = "first admin")]
        name: String,
    },
}

fn show_made(answer: &Answer<MadeKey>, as_json: bool) -> Exit {
    if as_json {
        say(format!("{:#}", answer.json));
    } else {
        screen::fields(screen::fields_of(&answer.made, COLUMNS).chain([("key", text(&answer.key))]));
        say("\nKeep the key now: only its digest is stored.");
    }
    Ok(ExitCode::SUCCESS)
}

impl Action {
    pub async fn run(self, args: RemoteArgs) -> Exit {
        let (client, as_json) = (args.client.clone().unwrap_or("default".into()), args.json);
        match self {
            Self::Create { name, role, expires_at } => {
                let new = json!({"client": client, "role": role, "name": name, "expires_at": expires_at});
                // A new key names its client in the body, and its route takes none in the query.
                show_made(&Remote::new(args)?.for_whole_stack().post("/v1/keys", new).await?, as_json)
            }
            Self::List => Remote::new(args)?.show_list("/v1/keys", json!({}), usize::MAX, COLUMNS, "keys").await,
            Self::Revoke { id } => {
                let remote = Remote::new(args)?;
                let revoked = remote.delete(&format!("/v1/keys/{id}")).await?;
                remote.show(&revoked, |key| screen::fields(screen::fields_of(key, COLUMNS)))
            }
            Self::Bootstrap { table, name } => {
                let host = Host::system()?;
                let (store, secret) = (Store::new(&callers_aws(&host).await?, table), keys::generate(&host));
                let new = NewKey { client, role: Role::Admin, name, expires_at: None };
                let made = keys::register(&store, &host, &secret, new, None).await?;
                show_made(&Answer::of(MadeKey { made, key: secret.expose_secret().into() }), as_json)
            }
        }
    }
}
