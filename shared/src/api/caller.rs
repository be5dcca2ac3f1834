//! Who is calling, known by API key alone.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request};
use axum::middleware::{Next, from_fn};
use axum::response::IntoResponse;
use axum::routing::MethodRouter;
use http::request::Parts;
use serde::Deserialize;
use serde_json::json;

use super::{Fault, Params};
use crate::Stack;
use crate::error::{Code, Error, Result};
use crate::idempotency::Idempotent;
use crate::keys::{self, Access, Actor, Role};
use crate::platform::http::header;
use crate::text::{check_name, label};

#[derive(Debug, Clone)]
pub struct Caller {
    pub actor: Actor,
    /// The client that things made by this call belong to.
    pub client: String,
    pub role: Role,
    is_confined: bool,
    idempotency_key: Option<String>,
}

impl Caller {
    /// The one client whose things this call may see, or `None` for staff who have named none.
    pub fn scope(&self) -> Option<&str> {
        self.is_confined.then_some(&self.client)
    }

    pub fn needs(&self, access: Access) -> Result<()> {
        check_role(self.role, access)
    }

    pub fn idempotent(&self, operation: &str, request: &impl serde::Serialize) -> Result<Option<Idempotent>> {
        self.idempotency_key.as_ref().map(|key| Idempotent::new(&self.client, operation, key, request)).transpose()
    }

    pub fn must_be_idempotent(&self, operation: &str, request: &impl serde::Serialize) -> Result<Idempotent> {
        let message = "this call moves money, so it needs an Idempotency-Key header; keep the key the same on retries";
        self.idempotent(operation, request)?.ok_or_else(|| Code::IdempotencyKeyRequired.because(message))
    }
}

impl<S: Sync> FromRequestParts<S> for Caller {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self> {
        parts.extensions.remove().ok_or_else(|| Code::Forbidden.because("this route is closed"))
    }
}

/// Lets only keys with `access` through to `handlers`, and logs every write and every fault.
pub fn guard<S: Clone + Send + Sync + 'static>(
    stack: &Arc<Stack>,
    access: Access,
    handlers: MethodRouter<S>,
) -> MethodRouter<S> {
    let stack = stack.clone();
    handlers.route_layer(from_fn(move |request: Request, next: Next| {
        let stack = stack.clone();
        async move {
            let (mut parts, body) = request.into_parts();
            let (method, path) = (parts.method.clone(), crate::text::excerpt(parts.uri.path()));
            let (key, response) = match identify(&stack, access, &mut parts).await {
                Ok(caller) => {
                    let key = caller.actor.id.clone();
                    parts.extensions.insert(caller);
                    (Some(key), next.run(Request::from_parts(parts, body)).await)
                }
                Err(error) => (None, error.into_response()),
            };
            if let Some(Fault(error)) = response.extensions().get() {
                stack.host.warn(&path, error);
            }
            if !method.is_safe() {
                stack.host.log(
                    "api",
                    json!({"method": method.as_str(), "path": path, "key": key, "status": response.status().as_u16()}),
                );
            }
            response
        }
    }))
}

async fn identify(stack: &Stack, access: Access, parts: &mut Parts) -> Result<Caller> {
    #[derive(Deserialize)]
    struct ActingFor {
        client: Option<String>,
    }
    let key = key_of(stack, parts).await?;
    check_role(key.role, access)?;
    let Params(ActingFor { client }) = Params::from_request_parts(parts, &()).await?;
    if key.role == Role::Client && client.as_ref().is_some_and(|client| *client != key.client) {
        return Err(Code::Forbidden.because("a client key may act only for its own client"));
    }
    client.iter().try_for_each(|client| check_name("client", client))?;
    let idempotency_key = parts.headers.get("idempotency-key").map(|key| key.to_str().map(Into::into)).transpose();
    Ok(Caller {
        is_confined: key.role == Role::Client || client.is_some(),
        client: client.unwrap_or(key.client),
        actor: key.actor,
        role: key.role,
        idempotency_key: idempotency_key.map_err(|_| Code::InvalidRequest.because("Idempotency-Key must be ASCII"))?,
    })
}

async fn key_of(stack: &Stack, parts: &mut Parts) -> Result<keys::ApiKey> {
    // The console calls from inside this process, with its session's key. A sender cannot set an extension.
    if let Some(key) = parts.extensions.remove() {
        return Ok(key);
    }
    let credentials = header(&parts.headers, "authorization").and_then(|value| value.split_once(' '));
    let presented = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    let presented =
        presented.ok_or_else(|| Code::Unauthorized.because("send an API key as Authorization: Bearer KEY"))?;
    keys::authenticate(&stack.store, stack.host.now(), presented).await
}

fn check_role(role: Role, access: Access) -> Result<()> {
    if role.may(access) {
        Ok(())
    } else {
        Err(Code::Forbidden.because(format!("a key with the role {} may not do this", label(&role))))
    }
}
