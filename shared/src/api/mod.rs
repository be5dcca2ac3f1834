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
mod routes;
mod sources;

use std::sync::Arc;

use answer::{Answer, RawAnswer, ok, raw};
use axum::Router;
use axum::extract::DefaultBodyLimit;
pub use caller::{Caller, Operator, guard};
pub use extract::{Body, Params};
pub use meta::openapi;
use route::Route;
use routes::routes;

use crate::Stack;
use crate::error::Code;

const MAX_BODY_BYTES: usize = 64 << 10;

type App = axum::extract::State<Arc<Stack>>;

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
