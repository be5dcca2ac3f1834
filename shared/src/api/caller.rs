//! Who is calling, known by API key alone.

use std::sync::Arc;

use axum::extract::{FromRequestParts, Request};
use axum::middleware::{Next, from_fn};
use axum::response::{IntoResponse, Response};
use axum::routing::MethodRouter;
use bytes::Bytes;
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use super::answer::Fault;
use super::audit::intent;
use super::extract::whole_body;
use super::query::{NOT_FOR_A_CLIENT, Parameters};
use super::{Params, once};
use crate::error::{Code, Error, Result};
use crate::idempotency::Idempotent;
use crate::keys::{self, Access, Actor, ApiKey, Role};
use crate::platform::http::header;
use crate::scope::Scope;
use crate::text::{NAME_PATTERN, check_name, label};
use crate::{Stack, audit};

/// Who is calling a route that acts for a client, or confines its answer to one. Such a route takes `?client=`.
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
    pub fn scope(&self) -> Scope<'_> {
        if self.is_confined { Scope::Client(&self.client) } else { Scope::Everyone }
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

/// Who is calling a route that is about the whole stack. It has no client, so such a route refuses `?client=`.
#[derive(Debug, Clone)]
pub struct Operator {
    pub actor: Actor,
    pub role: Role,
    caller: Caller,
}

impl Operator {
    pub fn idempotent(&self, operation: &str, request: &impl serde::Serialize) -> Result<Option<Idempotent>> {
        self.caller.idempotent(operation, request)
    }

    pub fn must_be_idempotent(&self, operation: &str, request: &impl serde::Serialize) -> Result<Idempotent> {
        self.caller.must_be_idempotent(operation, request)
    }
}

impl<S: Sync> FromRequestParts<S> for Operator {
    type Rejection = Error;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self> {
        let caller = Caller::from_request_parts(parts, state).await?;
        Ok(Self { actor: caller.actor.clone(), role: caller.role, caller })
    }
}

/// Guards a route that is about the whole stack and is no row of the route table.
pub fn guard<S: Clone + Send + Sync + 'static>(
    stack: &Arc<Stack>,
    access: Access,
    handlers: MethodRouter<S>,
) -> MethodRouter<S> {
    Guard { access, is_routine: false, keeps_own_record: false, parameters: None }.around(stack, handlers)
}

/// Lets only keys with `access` through, puts every write in the audit trail, honours `Idempotency-Key`, and logs every
/// fault.
#[derive(Clone)]
pub(super) struct Guard {
    pub access: Access,
    pub is_routine: bool,
    pub keeps_own_record: bool,
    /// `None` for a handler whose signature is not described.
    pub parameters: Option<Parameters>,
}

impl Guard {
    pub fn around<S: Clone + Send + Sync + 'static>(
        self,
        stack: &Arc<Stack>,
        handlers: MethodRouter<S>,
    ) -> MethodRouter<S> {
        let stack = stack.clone();
        handlers.route_layer(from_fn(move |mut request: Request, next: Next| {
            let (stack, guard) = (stack.clone(), self.clone());
            async move {
                let (method, path) = (request.method().clone(), crate::text::excerpt(request.uri().path()));
                // The console calls from inside this process, with its session's key. A sender cannot set an extension.
                let key = match request.extensions_mut().remove() {
                    Some(key) => Ok(key),
                    None => authenticate(&stack, request.headers()).await,
                };
                let (key, response) = match key {
                    Ok(key) => {
                        let response = serve(&stack, &key, &guard, request, next).await;
                        (Some(key.actor.id), response.into_response())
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
}

async fn serve(stack: &Stack, key: &ApiKey, guard: &Guard, request: Request, next: Next) -> Result<Response> {
    let (mut parts, body) = request.into_parts();
    let caller = admit(key.clone(), guard, &mut parts).await;
    let needs_record = parts.method == Method::POST && !guard.keeps_own_record;
    let run = async |caller: Result<Caller>, mut request: Request| match caller {
        Ok(caller) => {
            request.extensions_mut().insert(caller.clone());
            if needs_record && caller.idempotency_key.is_some() {
                once::run(stack, &caller, request, next).await.into_response()
            } else {
                next.run(request).await
            }
        }
        Err(error) => error.into_response(),
    };
    if parts.method.is_safe() {
        return Ok(run(caller, Request::from_parts(parts, body)).await);
    }
    let client = caller.as_ref().map_or(&key.client, |caller| &caller.client).clone();
    if guard.is_routine && key.role == Role::Client {
        let intent = intent(key, client, &parts, &[]);
        let response = run(caller, Request::from_parts(parts, body)).await;
        // A forbidden call has had no effect, so its record can come after it.
        return match response.status() {
            StatusCode::FORBIDDEN => audit::record(stack, intent, async { response }).await,
            _ => Ok(response),
        };
    }
    let (caller, body) = match whole_body(body).await {
        Ok(body) => (caller, body),
        Err(error) => (caller.and(Err(error)), Bytes::new()),
    };
    let intent = intent(key, client, &parts, &body);
    audit::record(stack, intent, run(caller, Request::from_parts(parts, body.into()))).await
}

async fn authenticate(stack: &Stack, headers: &HeaderMap) -> Result<ApiKey> {
    let credentials = header(headers, "authorization").and_then(|value| value.split_once(' '));
    let presented = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, key)| key.trim());
    let presented =
        presented.ok_or_else(|| Code::Unauthorized.because("send an API key as Authorization: Bearer KEY"))?;
    keys::authenticate(&stack.store, stack.host.now(), presented).await
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct ActingFor {
    /// For staff: the client to act for, and to confine the answer to.
    #[schemars(pattern(NAME_PATTERN))]
    client: Option<String>,
}

async fn admit(key: ApiKey, guard: &Guard, parts: &mut Parts) -> Result<Caller> {
    check_role(key.role, guard.access)?;
    guard.parameters.iter().try_for_each(|parameters| parameters.check(&parts.uri))?;
    let Params(ActingFor { client }) = Params::from_request_parts(parts, &()).await?;
    if guard.parameters.is_none() && client.is_some() {
        return Err(Code::InvalidRequest.because(NOT_FOR_A_CLIENT));
    }
    if !key.role.is_staff() && client.as_ref().is_some_and(|client| *client != key.client) {
        return Err(Code::Forbidden.because("this key may act only for its own client"));
    }
    client.iter().try_for_each(|client| check_name("client", client))?;
    let idempotency_key = parts.headers.get("idempotency-key").map(|key| key.to_str().map(Into::into)).transpose();
    Ok(Caller {
        is_confined: !key.role.is_staff() || client.is_some(),
        client: client.unwrap_or(key.client),
        actor: key.actor,
        role: key.role,
        idempotency_key: idempotency_key.map_err(|_| Code::InvalidRequest.because("Idempotency-Key must be ASCII"))?,
    })
}

fn check_role(role: Role, access: Access) -> Result<()> {
    if role.may(access) {
        Ok(())
    } else {
        Err(Code::Forbidden.because(format!("a key with the role {} may not do this", label(&role))))
    }
}
