//! What the operators' commands share: which stack, which key, and how results are shown.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Context;
use bytes::Bytes;
use http::Method;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use shared::platform::host::Host;
use shared::platform::http::is_loopback;
use shared::platform::secrets::{ExposeSecret, Secret, read_file};
use shared::platform::store::Page;

use super::Exit;
use super::answer::{Answer, read};
use super::args::DEFAULT_URL;
use crate::client::{Client, Posted};
use crate::local::data::{ADMIN_KEY_FILE, DEFAULT_FOLDER};
use crate::screen::{self, Columns, say};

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

/// Calls the API, and reads each answer into the type that its handler returns.
pub struct Remote {
    pub client: Client,
    pub json: bool,
}

pub fn api_key_from_env() -> Option<Secret> {
    shared::platform::env(API_KEY).map(Into::into)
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

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        self.get_with(path, Value::Null).await
    }

    pub async fn get_with<T: DeserializeOwned>(&self, path: &str, query: Value) -> anyhow::Result<T> {
        read(self.client.get(path, query).await?)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: impl Serialize) -> anyhow::Result<T> {
        read(self.client.post(path, json!(body)).await?)
    }

    pub async fn post_keyed<T: DeserializeOwned>(
        &self,
        path: &str,
        body: impl Serialize,
        idempotency_key: &str,
    ) -> anyhow::Result<Posted<T>> {
        let Posted { answer, is_replay } = self.client.post_keyed(path, json!(body), idempotency_key).await?;
        Ok(Posted { answer: read(answer)?, is_replay })
    }

    pub async fn put<T: DeserializeOwned>(&self, path: &str, body: impl Serialize) -> anyhow::Result<T> {
        read(self.client.call(Method::PUT, path, &Value::Null, Some(&json!(body)), None).await?)
    }

    pub async fn delete<T: DeserializeOwned>(&self, path: &str) -> anyhow::Result<T> {
        read(self.client.call(Method::DELETE, path, &Value::Null, None, None).await?)
    }

    /// Up to `limit` items of a list.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, query: Value, limit: usize) -> anyhow::Result<Vec<T>> {
        self.client.list(path, query, limit).await?.into_iter().map(read).collect()
    }

    /// Prints the answer's JSON, or has `for_people` print it.
    pub fn show<T>(&self, answer: &Answer<T>, for_people: impl FnOnce(&T)) -> Exit {
        if self.json {
            say(format!("{:#}", answer.json))
        } else {
            for_people(answer)
        }
        Ok(ExitCode::SUCCESS)
    }

    pub fn show_rows<T>(&self, rows: &[Answer<T>], columns: &Columns<T>, what: &str) -> Exit {
        if self.json {
            let rows: Vec<_> = rows.iter().map(|row| &row.json).collect();
            say(format!("{:#}", json!({"data": rows})));
        } else if rows.is_empty() {
            say(format!("No {what}."));
        } else {
            screen::table(rows.iter().map(|row| &row.typed), columns);
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Shows up to `limit` items of a list, and says if there are more.
    pub async fn show_list<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Value,
        limit: usize,
        columns: &Columns<T>,
        what: &str,
    ) -> Exit {
        let mut rows = self.list(path, query, limit.saturating_add(1)).await?;
        if rows.len() > limit {
            rows.pop();
            screen::note(format!("There are more than these {limit} {what}; raise --limit to see them."));
        }
        self.show_rows(&rows, columns, what)
    }

    /// Prints `header`, then each page of a list as `rows` writes it.
    pub async fn export<T: DeserializeOwned>(
        &self,
        path: &str,
        query: Value,
        mut header: Vec<u8>,
        rows: impl Fn(&[T]) -> Vec<u8>,
    ) -> Exit {
        let write = |page: &mut Value| {
            let page: Page<T> = read(page.take())?;
            screen::write(&[std::mem::take(&mut header), rows(&page.data)].concat());
            Ok(true)
        };
        self.client.pages(Method::GET, path, query, write).await.map(|()| ExitCode::SUCCESS)
    }

    /// Prints a list as CSV.
    pub async fn export_columns<T: DeserializeOwned>(&self, path: &str, query: Value, columns: &Columns<T>) -> Exit {
        self.export(path, query, screen::csv_header(columns), |rows| screen::csv_rows(rows, columns)).await
    }

    /// Prints a file that is served in parts, each as `shown` writes it.
    pub async fn print_parts(&self, path: &str, parts: usize, shown: fn(&[u8]) -> Vec<u8>) -> Exit {
        for part in 0..parts {
            screen::write(&shown(&self.bytes(Method::GET, path, json!({"part": part})).await?));
        }
        Ok(ExitCode::SUCCESS)
    }

    pub async fn bytes(&self, method: Method, path: &str, query: Value) -> anyhow::Result<Bytes> {
        self.client.bytes(method, path, &query).await
    }

    /// Calls a route that works a page at a time, and adds up its counts and lists.
    pub async fn gather<T: DeserializeOwned>(&self, method: Method, path: &str, params: Value) -> anyhow::Result<T> {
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
        self.client.pages(method, path, params, add).await?;
        read(total.into())
    }
}
