//! The operators' web pages, rendered here, with no script and nothing from another host.
//!
//! The console has no rules. It calls the API's own router, inside this process, as the key that signed in. So the role
//! table, the client scope, every check of input and the log of writes are the API's.

mod actions;
mod pages;
mod session;
mod view;
mod visit;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::middleware::map_response;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use engine::Stack;
use http::request::Parts;
use http::{HeaderValue, header};
use pages::sign_in;
use platform::env;
use view::layout;
use visit::Visit;

const MAX_FORM_BYTES: usize = 64 << 10;
const POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

#[derive(Clone)]
struct Console {
    stack: Arc<Stack>,
    api: Router,
}

pub fn is_on() -> bool {
    env("SETTLEHOOK_CONSOLE").is_none_or(|value| value != "false")
}

/// Adds `/console` to the API, unless it is switched off.
pub fn mount(stack: Arc<Stack>, api: Router) -> Router {
    if !is_on() {
        return api;
    }
    let asset = |kind: &'static str, content: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], content))
    };
    let console = Router::new()
        .route("/console", get(show))
        .route("/console/", get(show))
        .route("/console/{*page}", get(show))
        .route("/console/do/{action}", post(actions::submit).get(async || axum::response::Redirect::to("/console")))
        .route("/console/style.css", asset("text/css; charset=utf-8", include_str!("view/style.css")))
        .route("/console/icon.svg", asset("image/svg+xml", include_str!("view/icon.svg")))
        .route_layer(DefaultBodyLimit::max(MAX_FORM_BYTES))
        .route_layer(map_response(protect))
        .with_state(Console { stack, api: api.clone() });
    api.merge(console)
}

async fn protect(mut response: Response) -> Response {
    for (name, value) in [
        (header::CONTENT_SECURITY_POLICY, POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ] {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

async fn show(State(console): State<Console>, request: Parts) -> Response {
    match Visit::begin(&console, &request).await {
        Ok(Some(visit)) => layout::respond(&visit, pages::route(&visit, request.uri.path()).await),
        Ok(None) => {
            let here = request.uri.path_and_query().map_or("", |here| here.as_str());
            sign_in::page(&console, &request, here, None).into_response()
        }
        Err(error) => sign_in::page(&console, &request, "", Some(error)),
    }
}
