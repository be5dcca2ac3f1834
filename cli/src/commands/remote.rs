//! What the operators' commands share: which stack, which key, and how results are shown.

use std::ops::Deref;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use serde_json::Value;
use shared::platform::host::Host;
use shared::platform::http::is_loopback;
use shared::platform::secrets::{ExposeSecret, read_file};
use shared::sheet;

use super::Exit;
use super::args::DEFAULT_URL;
use crate::client::Client;
use crate::local::data::{ADMIN_KEY_FILE, DEFAULT_FOLDER};
use crate::screen::{self, say};

const API_KEY: &str = "SETTLEHOOK_API_KEY";

#[derive(clap::Args)]
#[command(next_help_heading = "Stack")]
pub struct RemoteArgs {
    /// The stack's API. The key is read from SETTLEHOOK_API_KEY, or for a local stack from .settlehook/admin-key
    #[arg(long, global = true, env = "SETTLEHOOK_URL", default_value = DEFAULT_URL)]
    url: String,
    /// Act for this client, with a staff key. A command that is about the whole stack refuses it
    #[arg(long, global = true)]
    pub client: Option<String>,
    /// Print JSON, for scripts
    #[arg(long, global = true)]
    pub json: bool,
}

pub struct Remote {
    pub client: Client,
    pub json: bool,
}

pub fn api_key_from_env() -> Option<shared::platform::secrets::Secret> {
    shared::platform::env(API_KEY).map(Into::into)
}

impl Deref for Remote {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.client
    }
}

impl Remote {
    /// The same stack and key without `--client`, for a route that is about the whole stack.
    pub fn for_whole_stack(&self) -> Self {
        Self { client: Client { acting_for: None, ..self.client.clone() }, json: self.json }
    }
    pub fn new(RemoteArgs { url, client, json }: RemoteArgs) -> anyhow::Result<Self> {
        let is_local = url.parse().is_ok_and(|uri| is_loopback(&uri));
        let local_key =
            || read_file(&Path::new(DEFAULT_FOLDER).join(ADMIN_KEY_FILE)).ok().flatten().filter(|_| is_local);
        let key = api_key_from_env().or_else(local_key);
        let key = key.with_context(|| {
            format!("set {API_KEY}; `settlehook dev` prints its key, and `settlehook keys bootstrap` makes one on AWS")
        })?;
        Ok(Self {
            client: Client {
                http: Host::system()?.http,
                url,
                key: key.expose_secret().trim().into(),
                acting_for: client,
            },
            json,
        })
    }

    /// Prints `value` as JSON, or has `for_people` print it.
    pub fn show(&self, value: &Value, for_people: impl FnOnce(&Value)) -> Exit {
        if self.json {
            say(format!("{value:#}"))
        } else {
            for_people(value)
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn show_fields(&self, value: &Value, fields: &str) -> Exit {
        self.show(value, |value| screen::fields(value, fields))
    }

    pub fn show_rows(&self, rows: Vec<Value>, columns: &str, what: &str) -> Exit {
        self.show(&serde_json::json!({"data": rows}), |list| match screen::items(&list["data"]) {
            [] => say(format!("No {what}.")),
            rows => screen::table(rows, columns),
        })
    }

    /// Shows up to `limit` items of a list, and says if there are more.
    pub async fn show_list(&self, path: &str, query: Value, limit: usize, columns: &str, what: &str) -> Exit {
        let mut rows = self.list(path, query, limit.saturating_add(1)).await?;
        if rows.len() > limit {
            rows.pop();
            screen::note(format!("There are more than these {limit} {what}; raise --limit to see them."));
        }
        self.show_rows(rows, columns, what)
    }

    /// Prints `header`, then each page of a list as `rows` writes it.
    pub async fn export(
        &self,
        path: &str,
        query: Value,
        mut header: Vec<u8>,
        rows: impl Fn(Value) -> anyhow::Result<Vec<u8>>,
    ) -> Exit {
        let write = |page: &mut Value| {
            screen::write(&[std::mem::take(&mut header), rows(page["data"].take())?].concat());
            Ok(true)
        };
        self.pages(http::Method::GET, path, query, write).await.map(|()| ExitCode::SUCCESS)
    }

    /// Prints a report's `file`, which is evidence, byte for byte. Any other parts are CSV of our own, and are made safe.
    pub async fn print_parts(&self, path: &str, parts: usize) -> Exit {
        for part in 0..parts {
            let bytes = self.bytes(http::Method::GET, path, &serde_json::json!({"part": part})).await?;
            if path.ends_with("/file") {
                screen::write(&bytes);
            } else {
                screen::write(&sheet::rewritten(&bytes));
            }
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Posts to a route that works a page at a time, and adds up its counts and lists.
    pub async fn gather(&self, method: http::Method, path: &str, params: Value) -> anyhow::Result<Value> {
        let mut total = serde_json::Map::new();
        let add = |page: &mut Value| {
            for (name, value) in page.as_object().into_iter().flatten().filter(|(_, value)| !value.is_null()) {
                match (total.get_mut(name), value) {
                    (Some(Value::Array(all)), Value::Array(more)) => all.extend(more.iter().cloned()),
                    (Some(sum), Value::Number(more)) => {
                        *sum = (sum.as_u64().unwrap_or(0) + more.as_u64().unwrap_or(0)).into()
                    }
                    _ => drop(total.insert(name.clone(), value.clone())),
                }
            }
            Ok(true)
        };
        self.pages(method, path, params, add).await?;
        Ok(total.into())
    }
}
