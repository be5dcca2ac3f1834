//! What the console's forms do. Every POST comes through [`submit`], and every change is one call to the API.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use http::Method;
use http::request::Parts;
use serde_json::json;

use super::Console;
use super::pages::{payout, sign_in};
use super::session::{self, Cookie, Session};
use super::visit::{Fields, Visit, checked};
use crate::error::{Code, Result};
use crate::keys;
use crate::text::{self, sha256};

/// What the page after an action says. The URL carries only the name, so a link cannot put words on a page.
pub fn notice(name: &str) -> Option<&'static str> {
    Some(match name {
        "applied" => "Done. The timeline shows what was posted.",
        "awaiting_approval" => "Proposed. Nothing is posted until a second person approves.",
        "cancel" => "Cancelled, and its funds released.",
        "review" => "It is in review, and can now be resolved.",
        "approve-report" => "Approved. A job is applying its lines.",
        "pause" => "Paused. Payouts are still accepted, and none is sent.",
        "resume" => "That pause is lifted.",
        "redrive" => "Sent back to the queue. A letter that fails again reopens.",
        "discard" => "Discarded.",
        "apply" => "Sent back to be applied as a new event.",
        "close" => "Closed.",
        "resend" => "Queued to be sent again.",
        "ping" => "A test event is queued.",
        "enable" => "Enabled. Resend what it missed.",
        _ => return None,
    })
}

pub async fn submit(
    State(console): State<Console>,
    Path(action): Path<String>,
    request: Parts,
    body: Bytes,
) -> Response {
    let form = Fields::parse(&body);
    let refused = |error| sign_in::page(&console, &request, form.get("next"), Some(error));
    if action == "sign-in" {
        return start_session(&console, &request, &form).await.unwrap_or_else(refused);
    }
    match Visit::begin(&console, &request).await {
        Ok(Some(visit)) => visit.respond(act(&visit, &request, &action, &form).await),
        Ok(None) => refused(Code::Unauthorized.because("the session has ended, so nothing was changed; sign in again")),
        Err(error) => refused(error),
    }
}

async fn start_session(console: &Console, request: &Parts, form: &Fields) -> Result<Response> {
    let stack = &console.stack;
    session::check_csrf(request, Cookie::SIGN_IN.read(request), form.get("csrf"))?;
    let key = keys::authenticate(&stack.store, stack.host.now(), form.get("key")).await?;
    let cookie = Cookie::SESSION.set(request, &Session::start(stack, key.actor.id.clone()).await?, session::LIFE);
    stack.host.log("console", json!({"signed_in": key.actor.id}));
    // Only our own pages, so that a crafted link cannot lead elsewhere after signing in.
    let is_ours = |next: &&str| next.starts_with("/console/") && next.bytes().all(|byte| byte.is_ascii_graphic());
    Ok((cookie, Redirect::to(form.optional("next").filter(is_ours).unwrap_or("/console"))).into_response())
}

async fn act(visit: &Visit, request: &Parts, action: &str, form: &Fields) -> Result<Response> {
    session::check_csrf(request, Some(&visit.csrf), form.get("csrf"))?;
    let id = form.optional("id").map(checked).transpose()?.unwrap_or_default();
    let why = json!({"reason": form.get("reason")});
    let (method, path, body, page) = match action {
        "sign-out" => {
            return Ok((Cookie::SESSION.set(request, "", Duration::ZERO), Redirect::to("/console")).into_response());
        }
        "resolve" | "approve" => return rule(visit, action, id, form).await,
        "cancel" | "review" => (Method::POST, format!("payouts/{id}/{action}"), why, format!("payouts/{id}")),
        "pause" => {
            let body = json!({"source": form.optional("source"), "reason": form.get("reason")});
            (Method::POST, "payouts/pause".into(), body, "pauses".into())
        }
        "resume" => {
            let body =
                json!({"source": form.optional("source"), "reason": form.get("reason"), "version": version(form)});
            (Method::POST, "payouts/resume".into(), body, "pauses".into())
        }
        "approve-report" => (Method::POST, format!("reports/{id}/approve"), why, format!("reconciliation/{id}")),
        "redrive" => {
            let body = json!({"id": form.optional("id"), "reason": form.optional("code")});
            (Method::POST, "dead-letters/redrive".into(), body, format!("dead-letters/{id}"))
        }
        "discard" | "apply" => (Method::POST, format!("dead-letters/{id}/{action}"), why, format!("dead-letters/{id}")),
        "close" => {
            let body = json!({"reason": form.get("reason"), "version": version(form)});
            (Method::POST, format!("breaks/{id}/close"), body, format!("breaks/{id}"))
        }
        "resend" => (Method::POST, format!("deliveries/{id}/resend"), json!({}), format!("deliveries/{id}")),
        "ping" => (Method::POST, format!("endpoints/{id}/test"), json!({}), format!("endpoints/{id}")),
        "enable" => (Method::PUT, format!("endpoints/{id}"), json!({"enabled": true}), format!("endpoints/{id}")),
        _ => return Err(Code::NotFound.because("there is no such action")),
    };
    visit.call(method, &format!("/v1/{path}"), Some(body)).await?;
    Ok(done(&page, action))
}

/// The version of the thing that the form's page showed. Nothing has version 0, so a form without one is refused.
fn version(form: &Fields) -> u64 {
    form.get("version").parse().unwrap_or(0)
}

fn done(page: &str, notice: &str) -> Response {
    Redirect::to(&format!("/console/{}?done={notice}", page.trim_end_matches('/'))).into_response()
}

/// Resolves or approves, but only when the form proves that the person has seen the entries that would now be posted.
async fn rule(visit: &Visit, action: &str, id: &str, form: &Fields) -> Result<Response> {
    let path = format!("/v1/payouts/{id}/{action}");
    let mut body = json!({"outcome": form.get("outcome"), "reason": form.get("reason")});
    if action == "resolve" {
        body["evidence"] = form.get("evidence").into();
    }
    let mut dry_run = body.clone();
    dry_run["dry_run"] = true.into();
    let preview = visit.call(Method::POST, &path, Some(dry_run)).await?;
    let seen = ["entries", "state", "funds", "review", "proposal", "provider_status"].map(|name| &preview[name]);
    let shown = sha256(text::json(&(seen, form.get("outcome"))).as_bytes());
    if form.get("shown") != shown {
        return Ok(visit.show(payout::confirmation(visit, action, form, &preview, &shown)));
    }
    body["version"] = preview["version"].clone();
    let result = visit.call(Method::POST, &path, Some(body)).await?;
    Ok(done(&format!("payouts/{id}"), result["status"].as_str().unwrap_or_default()))
}
