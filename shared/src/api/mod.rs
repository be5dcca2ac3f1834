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
mod fingerprint;
mod jobs;
mod keys;
mod ledger;
mod meta;
pub mod models;
mod once;
mod operation;
mod outbound;
mod payouts;
mod portable;
mod query;
mod reports;
mod route;
mod routes;
mod sources;

use std::sync::Arc;

use answer::{Answer, RawAnswer, ok, raw};
use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::middleware::map_request;
use axum::routing::MethodRouter;
pub use caller::{Caller, Operator, guard};
pub use extract::{Body, Params};
pub use meta::openapi;
use query::Parameters;
use route::Route;
use routes::routes;

use crate::Stack;
use crate::error::Code;

const MAX_BODY_BYTES: usize = 64 << 10;

type App = axum::extract::State<Arc<Stack>>;

/// A route's handler, behind the checks that its row and its signature call for.
fn checked(stack: &Arc<Stack>, route: Route) -> MethodRouter<Arc<Stack>> {
    let Route { access, handler, is_routine, keeps_own_record, .. } = route;
    let parameters = Parameters::of(route.describe_request);
    match access {
        Some(access) => {
            caller::Guard { access, is_routine, keeps_own_record, parameters: Some(parameters) }.around(stack, handler)
        }
        None => handler.route_layer(map_request(move |request: Request| {
            std::future::ready(parameters.check(request.uri()).map(|()| request))
        })),
    }
}

pub fn router(stack: Arc<Stack>) -> Router {
    routes()
        .into_iter()
        .fold(Router::new(), |router, route| router.route(route.path, checked(&stack, route)))
        .fallback(async || Code::NotFound.because("there is no such route"))
        .method_not_allowed_fallback(async || Code::MethodNotAllowed.because("this route does not take that method"))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .with_state(stack)
}
