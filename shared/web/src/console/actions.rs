//! What the console's forms do. Every POST comes through [`submit`], and every change is one call to the API.

use std::time::Duration;

use axum::extract::{Path, State};
use axum::response::{IntoResponse, Redirect, Response};
use bytes::Bytes;
use engine::keys;
use engine::payouts::operator::Acted;
use http::Method;
use http::request::Parts;
use rules::text::{label, sha256};
use rules::{Code, Result};
use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::Console;
use super::pages::{payout, sign_in};
use super::session::{self, Cookie, Session};
use super::view::layout;
use super::visit::{Fields, Visit, checked};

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
        Ok(Some(visit)) => layout::respond(&visit, act(&visit, &request, &action, &form).await),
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
    match action {
        "sign-out" => Ok((Cookie::SESSION.set(request, "", Duration::ZERO), Redirect::to("/console")).into_response()),
        "resolve" | "approve" => rule(visit, action, id, form).await,
        _ => {
            let change = Change::of(action, id, form)?;
            visit.send::<IgnoredAny>(change.method, &change.path, &change.body).await?;
            Ok(done(&change.next_page, action))
        }
    }
}

/// The one call to the API that a form stands for.
struct Change {
    method: Method,
    path: String,
    body: Value,
    next_page: String,
}

impl Change {
    fn of(action: &str, id: &str, form: &Fields) -> Result<Self> {
        let post = |path: &str, body, next_page: &str| Self {
            method: Method::POST,
            path: format!("/v1/{path}"),
            body,
            next_page: next_page.into(),
        };
        // The API and the console have the same path for most things.
        let post_to = |section: &str, verb: &str, body| {
            let thing = format!("{section}/{id}");
            post(&format!("{thing}/{verb}"), body, &thing)
        };
        let reason = form.get("reason");
        let source = form.optional("source");
        let why = json!({"reason": reason});
        Ok(match action {
            "cancel" | "review" => post_to("payouts", action, why),
            "discard" | "apply" => post_to("dead-letters", action, why),
            "close" => post_to("breaks", action, json!({"reason": reason, "version": version(form)})),
            "resend" => post_to("deliveries", action, json!({})),
            "ping" => post_to("endpoints", "test", json!({})),
            "pause" => post("payouts/pause", json!({"source": source, "reason": reason}), "pauses"),
            "resume" => {
                post("payouts/resume", json!({"source": source, "reason": reason, "version": version(form)}), "pauses")
            }
            "approve-report" => post(&format!("reports/{id}/approve"), why, &format!("reconciliation/{id}")),
            "redrive" => {
                let body = json!({"id": form.optional("id"), "reason": form.optional("code")});
                post("dead-letters/redrive", body, &format!("dead-letters/{id}"))
            }
            "enable" => {
                let endpoint = format!("endpoints/{id}");
                Self { method: Method::PUT, ..post(&endpoint, json!({"enabled": true}), &endpoint) }
            }
            _ => return Err(Code::NotFound.because("there is no such action")),
        })
    }
}

/// The version of the thing that the form's page showed. Nothing has version 0, so a form without one is refused.
fn version(form: &Fields) -> u64 {
    form.get("version").parse().unwrap_or(0)
}

fn done(page: &str, notice: &str) -> Response {
    Redirect::to(&format!("/console/{}?done={notice}", page.trim_end_matches('/'))).into_response()
}

/// The body of a resolution or an approval, as it was typed. The API checks it.
#[derive(Serialize)]
struct Ruling<'a> {
    outcome: &'a str,
    reason: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    evidence: Option<&'a str>,
    version: Option<u64>,
    dry_run: bool,
}

/// Resolves or approves, but only when the form proves that the person has seen the entries that would now be posted.
async fn rule(visit: &Visit, action: &str, id: &str, form: &Fields) -> Result<Response> {
    let path = format!("/v1/payouts/{id}/{action}");
    let trial = Ruling {
        outcome: form.get("outcome"),
        reason: form.get("reason"),
        evidence: (action == "resolve").then(|| form.get("evidence")),
        version: None,
        dry_run: true,
    };
    let preview: Acted = visit.send(Method::POST, &path, &trial).await?;
    let shown = digest(&preview, trial.outcome);
    if form.get("shown") != shown {
        return Ok(layout::show(visit, payout::confirmation(visit, action, form, &preview, &shown)));
    }
    let ruling = Ruling { version: Some(preview.payout.version), dry_run: false, ..trial };
    let acted: Acted = visit.send(Method::POST, &path, &ruling).await?;
    Ok(done(&format!("payouts/{id}"), &label(&acted.status)))
}

/// Changes when anything that a ruling rests on does.
fn digest(Acted { payout, entries, .. }: &Acted, outcome: &str) -> String {
    let seen = (entries, payout.state, payout.funds, &payout.review, &payout.proposal, &payout.provider_status);
    sha256(json!([seen, outcome]).to_string().as_bytes())
}
