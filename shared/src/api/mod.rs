//! The management API. A route exists only as a row of [`routes`], from which come both the router and the OpenAPI
//! document. The row names the access that it needs; its handler's signature gives the types.

mod accounts;
mod answer;
mod audit;
mod caller;
mod dead_letters;
mod endpoints;
mod erasure;
mod events;
mod extract;
mod find;
mod jobs;
mod keys;
mod ledger;
mod meta;
mod operation;
mod payouts;
mod reports;
mod route;
mod sources;

use std::sync::Arc;

use answer::{Answer, RawAnswer, ok, raw};
use axum::Router;
use axum::extract::DefaultBodyLimit;
pub use caller::{Caller, guard};
pub use extract::{Body, Params};
pub use meta::openapi;
use route::Idempotency::{Optional, Required};
use route::{Route, delete, get, post, put};

use crate::Stack;
use crate::error::Code;
use crate::keys::Access::{Audit, ManageKeys, Operate, Pay, Read};

const MAX_BODY_BYTES: usize = 64 << 10;

type App = axum::extract::State<Arc<Stack>>;

fn routes() -> Vec<Route> {
    vec![
        get("/healthz", None, meta::health, "Check that the API is up"),
        get("/openapi.json", None, meta::document, "Get this document"),
        post("/v1/keys", ManageKeys, keys::create, "Make an API key"),
        get("/v1/keys", ManageKeys, keys::list, "List API keys"),
        delete("/v1/keys/{id}", ManageKeys, keys::revoke, "Revoke an API key"),
        get("/v1/audit", Audit, audit::list, "List the audit trail, newest first"),
        get("/v1/find", Read, find::find, "Find what an id or a reference names, with its timeline"),
        get("/v1/sources", Read, sources::list, "List sources"),
        get("/v1/sources/{id}/deliveries", Read, sources::deliveries, "Show how a source's provider retries"),
        post("/v1/sources/{id}/backfill", Operate, sources::backfill, "Queue a page of a Stripe source's past events"),
        get("/v1/events", Read, events::list, "List events, newest first"),
        get("/v1/events/compare", Read, events::compare, "Compare shadow events with the payouts they speak of"),
        post("/v1/events/replay", Operate, events::replay, "Send a page of stored events to the output again"),
        get("/v1/events/{id}", Read, events::show, "Show an event, by source_hash, with its body and decisions"),
        get("/v1/events/{id}/body", Read, events::body, "Get an event's body, byte for byte"),
        post("/v1/events/{id}/duplicate", Operate, events::inject_duplicate, "Queue a copy of an event, as a drill"),
        post("/v1/events/{id}/erase", Operate, erasure::event, "Erase an event's payload wherever it is stored"),
        get("/v1/accounts", Read, accounts::list, "List balances"),
        get("/v1/accounts/{id}", Read, accounts::show, "Show an account's balances"),
        get("/v1/accounts/{id}/statement", Read, accounts::statement, "List an account's entries, oldest first"),
        post("/v1/accounts/{id}/deposits", Operate, accounts::deposit, "Deposit into an account").keyed(Required),
        post("/v1/accounts/{id}/corrections", Operate, accounts::correct, "Undo a deposit").keyed(Required),
        get("/v1/payouts", Read, payouts::list, "List payouts"),
        post("/v1/payouts", Pay, payouts::create, "Reserve funds and pay out").keyed(Required).routine(),
        post("/v1/payouts/adopt", Operate, payouts::adopt, "Take over a payout that is in flight").keyed(Required),
        post("/v1/payouts/recover", Operate, payouts::recover, "Rebuild a page of the payouts that a restore lost"),
        get("/v1/payouts/pauses", Audit, payouts::pauses, "List the pauses in force"),
        post("/v1/payouts/pause", Operate, payouts::set_pause::<true>, "Stop sending payouts"),
        post("/v1/payouts/resume", Operate, payouts::set_pause::<false>, "Lift a pause"),
        get("/v1/payouts/{id}", Read, payouts::show, "Show a payout with its timeline, observations and entries"),
        get("/v1/payouts/{id}/payload", Read, payouts::payload, "Get the raw payload of one observation"),
        post("/v1/payouts/{id}/cancel", Pay, payouts::cancel, "Cancel a payout that has not been sent").keyed(Optional),
        post("/v1/payouts/{id}/resolve", Operate, payouts::resolve, "Rule on a payout's outcome").keyed(Optional),
        post("/v1/payouts/{id}/approve", Operate, payouts::approve, "Approve another person's ruling").keyed(Optional),
        post("/v1/payouts/{id}/erase", Operate, erasure::payout, "Erase a payout's raw provider replies and webhooks"),
        get("/v1/ledger/entries", Audit, ledger::entries, "List ledger entries, oldest first"),
        get("/v1/ledger/trial-balance", Audit, ledger::trial_balance, "Total every book"),
        get("/v1/ledger/verify", Audit, ledger::verify, "Check the next part of the ledger"),
        get("/v1/dead-letters", Read, dead_letters::list, "List dead letters"),
        post("/v1/dead-letters/redrive", Operate, dead_letters::redrive, "Send dead letters back to their queues"),
        get("/v1/dead-letters/{id}", Read, dead_letters::show, "Show a dead letter with its message"),
        post("/v1/dead-letters/{id}/discard", Operate, dead_letters::discard, "Close a dead letter without effect"),
        post("/v1/dead-letters/{id}/apply", Operate, dead_letters::apply_as_new, "Apply a conflict as a new event"),
        post("/v1/dead-letters/{id}/erase", Operate, erasure::letter, "Erase a closed dead letter's message"),
        get("/v1/endpoints", Read, endpoints::list, "List endpoints"),
        post("/v1/endpoints", Pay, endpoints::register, "Register an endpoint; url is required"),
        get("/v1/endpoints/{id}", Read, endpoints::show, "Show an endpoint"),
        put("/v1/endpoints/{id}", Pay, endpoints::update, "Change, enable or disable an endpoint"),
        delete("/v1/endpoints/{id}", Pay, endpoints::delete, "Delete an endpoint"),
        post("/v1/endpoints/{id}/test", Pay, endpoints::ping, "Send an endpoint a ping"),
        post("/v1/endpoints/{id}/rotate", Pay, endpoints::rotate, "Replace an endpoint's secret"),
        post("/v1/endpoints/{id}/recover", Pay, endpoints::recover, "Resend a page of what an endpoint missed"),
        get("/v1/endpoints/{id}/deliveries", Read, endpoints::deliveries, "List an endpoint's deliveries"),
        get("/v1/deliveries/{id}", Read, endpoints::delivery, "Show a delivery with its attempts"),
        post("/v1/deliveries/{id}/resend", Pay, endpoints::resend, "Send a delivery again"),
        post("/v1/uploads", Pay, jobs::upload, "Get a URL to upload a large file to").routine(),
        get("/v1/jobs", Read, jobs::list, "List jobs"),
        post("/v1/jobs", Pay, jobs::submit, "Submit a job").taking(jobs::MAX_SUBMISSION_BYTES).routine(),
        get("/v1/jobs/secrets", ManageKeys, jobs::secrets, "List the secrets that sign calls to job handlers"),
        get("/v1/jobs/{id}", Read, jobs::show, "Show a job with its result"),
        delete("/v1/jobs/{id}", Pay, jobs::cancel, "Cancel a job"),
        get("/v1/jobs/{id}/output", Read, jobs::output, "Get one part of an export"),
        get("/v1/reports", Read, reports::list, "List reconciled reports"),
        get("/v1/reports/{id}", Read, reports::show, "Show a reconciled report"),
        get("/v1/reports/{id}/file", Read, reports::file, "Get one part of a report's file"),
        get("/v1/reports/{id}/results", Read, reports::results, "Get one part of a report's results, as CSV"),
        get("/v1/breaks", Read, reports::list_breaks, "List reconciliation breaks, oldest first"),
        get("/v1/breaks/{id}", Read, reports::show_break, "Show a break"),
        post("/v1/breaks/{id}/close", Operate, reports::close_break, "Close a break"),
    ]
}

pub fn router(stack: Arc<Stack>) -> Router {
    let add = |router: Router<_>, Route { path, access, handler, is_routine, .. }| match access {
        Some(access) => router.route(path, caller::guard_route(&stack, access, is_routine, handler)),
        None => router.route(path, handler),
    };
    let api = routes()
        .into_iter()
        .fold(Router::new(), add)
        .fallback(async || Code::NotFound.because("there is no such route"))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("this route does not take that method"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(stack.clone());
    crate::console::mount(stack, api)
}
