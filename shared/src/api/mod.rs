//! The management API. A route exists only as a row of [`router`]'s table, which names the access that it needs.

mod accounts;
mod caller;
mod dead_letters;
mod endpoints;
mod events;
mod extract;
mod find;
mod jobs;
mod keys;
mod ledger;
mod payouts;
mod reports;
mod sources;

use std::sync::Arc;

use axum::extract::DefaultBodyLimit;
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post, put};
use axum::{Json, Router};
pub use caller::{Caller, guard};
pub use extract::{Body, Params};
use http::{HeaderValue, header};
use serde_json::json;

use crate::Stack;
use crate::error::{Code, Error};
use crate::keys::Access::{Audit, ManageKeys, Operate, Pay, Read};

const MAX_BODY_BYTES: usize = 64 << 10;

type App = axum::extract::State<Arc<Stack>>;
type Answer = crate::Result<Response>;

pub fn router(stack: Arc<Stack>) -> Router {
    let routes = [
        ("/v1/keys", ManageKeys, post(keys::create).get(keys::list)),
        ("/v1/keys/{id}", ManageKeys, delete(keys::revoke)),
        ("/v1/find", Read, get(find::find)),
        ("/v1/sources", Read, get(sources::list)),
        ("/v1/sources/{id}/deliveries", Read, get(sources::deliveries)),
        ("/v1/sources/{id}/backfill", Operate, post(sources::backfill)),
        ("/v1/events", Read, get(events::list)),
        ("/v1/events/compare", Read, get(events::compare)),
        ("/v1/events/replay", Operate, post(events::replay)),
        ("/v1/events/{id}", Read, get(events::show)),
        ("/v1/events/{id}/body", Read, get(events::body)),
        ("/v1/events/{id}/duplicate", Operate, post(events::inject_duplicate)),
        ("/v1/accounts", Read, get(accounts::list)),
        ("/v1/accounts/{id}", Read, get(accounts::show)),
        ("/v1/accounts/{id}/statement", Read, get(accounts::statement)),
        ("/v1/accounts/{id}/deposits", Operate, post(accounts::deposit)),
        ("/v1/accounts/{id}/corrections", Operate, post(accounts::correct)),
        ("/v1/payouts", Read, get(payouts::list)),
        ("/v1/payouts", Pay, post(payouts::create)),
        ("/v1/payouts/adopt", Operate, post(payouts::adopt)),
        ("/v1/payouts/recover", Operate, post(payouts::recover)),
        ("/v1/payouts/pauses", Audit, get(payouts::pauses)),
        ("/v1/payouts/pause", Operate, post(payouts::set_pause::<true>)),
        ("/v1/payouts/resume", Operate, post(payouts::set_pause::<false>)),
        ("/v1/payouts/{id}", Read, get(payouts::show)),
        ("/v1/payouts/{id}/payload", Read, get(payouts::payload)),
        ("/v1/payouts/{id}/cancel", Pay, post(payouts::cancel)),
        ("/v1/payouts/{id}/resolve", Operate, post(payouts::resolve)),
        ("/v1/payouts/{id}/approve", Operate, post(payouts::approve)),
        ("/v1/ledger/entries", Audit, get(ledger::entries)),
        ("/v1/ledger/trial-balance", Audit, get(ledger::trial_balance)),
        ("/v1/ledger/verify", Audit, get(ledger::verify)),
        ("/v1/dead-letters", Read, get(dead_letters::list)),
        ("/v1/dead-letters/redrive", Operate, post(dead_letters::redrive)),
        ("/v1/dead-letters/{id}", Read, get(dead_letters::show)),
        ("/v1/dead-letters/{id}/discard", Operate, post(dead_letters::discard)),
        ("/v1/dead-letters/{id}/apply", Operate, post(dead_letters::apply_as_new)),
        ("/v1/endpoints", Read, get(endpoints::list)),
        ("/v1/endpoints", Pay, post(endpoints::register)),
        ("/v1/endpoints/{id}", Read, get(endpoints::show)),
        ("/v1/endpoints/{id}", Pay, put(endpoints::update).delete(endpoints::delete)),
        ("/v1/endpoints/{id}/test", Pay, post(endpoints::ping)),
        ("/v1/endpoints/{id}/rotate", Pay, post(endpoints::rotate)),
        ("/v1/endpoints/{id}/recover", Pay, post(endpoints::recover)),
        ("/v1/endpoints/{id}/deliveries", Read, get(endpoints::deliveries)),
        ("/v1/deliveries/{id}", Read, get(endpoints::delivery)),
        ("/v1/deliveries/{id}/resend", Pay, post(endpoints::resend)),
        ("/v1/uploads", Pay, post(jobs::upload)),
        ("/v1/jobs", Read, get(jobs::list)),
        ("/v1/jobs", Pay, post(jobs::submit).layer(DefaultBodyLimit::max(jobs::MAX_SUBMISSION_BYTES))),
        ("/v1/jobs/secrets", ManageKeys, get(jobs::secrets)),
        ("/v1/jobs/{id}", Read, get(jobs::show)),
        ("/v1/jobs/{id}", Pay, delete(jobs::cancel)),
        ("/v1/jobs/{id}/output", Read, get(jobs::output)),
        ("/v1/reports", Read, get(reports::list)),
        ("/v1/reports/{id}", Read, get(reports::show)),
        ("/v1/reports/{id}/file", Read, get(reports::file)),
        ("/v1/reports/{id}/results", Read, get(reports::results)),
        ("/v1/breaks", Read, get(reports::list_breaks)),
        ("/v1/breaks/{id}", Read, get(reports::show_break)),
        ("/v1/breaks/{id}/close", Operate, post(reports::close_break)),
    ];
    let open = Router::new()
        .route("/healthz", get(async || Json(json!({"status": "ok", "version": env!("CARGO_PKG_VERSION")}))));
    let api = routes
        .into_iter()
        .fold(open, |router, (path, access, handlers)| router.route(path, guard(&stack, access, handlers)))
        .fallback(async || Code::NotFound.because("there is no such route"))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("this route does not take that method"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(stack.clone());
    crate::console::mount(stack, api)
}

fn ok(body: impl serde::Serialize) -> Answer {
    Ok(Json(body).into_response())
}

fn answer(status: http::StatusCode, body: impl serde::Serialize) -> Answer {
    Ok((status, Json(body)).into_response())
}

/// Bytes from outside, labelled so that no browser runs them.
fn raw(bytes: bytes::Bytes) -> Answer {
    Ok(([(header::CONTENT_TYPE, "application/octet-stream"), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], bytes)
        .into_response())
}

/// The cause of a transient fault, on its way to the log. Callers are not shown our internals.
#[derive(Clone)]
struct Fault(Arc<Error>);

impl IntoResponse for Error {
    fn into_response(self) -> Response {
        let (code, is_ours) = (self.code(), matches!(self, Self::Transient { .. }));
        let retry = "the request could not be completed and may or may not have taken effect; repeat it, with the same Idempotency-Key";
        let message = if is_ours { retry.into() } else { self.to_string() };
        let mut response = (code.status(), Json(json!({"error": code, "message": message}))).into_response();
        if code == Code::Unauthorized {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        if is_ours {
            response.extensions_mut().insert(Fault(Arc::new(self)));
        }
        response
    }
}
