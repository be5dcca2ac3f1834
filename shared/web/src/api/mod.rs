//! The management API. A route exists only as a row of the table in `routes.rs`, from which come both the router and the OpenAPI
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
mod fingerprint;
mod guard;
mod jobs;
mod keys;
mod ledger;
mod meta;
pub mod models;
mod operation;
mod outbound;
mod payouts;
mod portable;
mod query;
mod repeats;
mod reports;
mod route;
mod routes;
mod sources;
mod trail;

use std::sync::Arc;

pub use answer::ApiError;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::map_request;
use axum::routing::MethodRouter;
pub use caller::{Caller, Operator};
use engine::Stack;
pub use extract::{Body, Params};
pub use guard::guard;
use meta::all_routes;
pub use meta::openapi;
use query::Parameters;
use route::Route;
use rules::Code;

const MAX_BODY_BYTES: usize = 64 << 10;

type App = axum::extract::State<Arc<Stack>>;

/// A route's handler, behind the checks that its row and its signature call for.
fn checked(stack: &Arc<Stack>, route: Route) -> MethodRouter<Arc<Stack>> {
    let Route { access, handler, is_routine, keeps_own_record, .. } = route;
    let parameters = Parameters::of(route.describe_request);
    match access {
        Some(access) => {
            guard::Guard { access, is_routine, keeps_own_record, parameters: Some(parameters) }.around(stack, handler)
        }
        None => handler.route_layer(map_request(move |request: Request| {
            std::future::ready(parameters.check(request.uri()).map(|()| request).map_err(ApiError))
        })),
    }
}

pub fn router(stack: Arc<Stack>) -> Router {
    all_routes()
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.path, checked(&stack, route)))
        .fallback(async || ApiError(Code::NotFound.because("there is no such route")))
        .method_not_allowed_fallback(async || {
            ApiError(Code::MethodNotAllowed.because("this route does not take that method"))
        })
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(stack)
}
