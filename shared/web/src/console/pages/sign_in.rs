use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::request::Parts;
use maud::html;
use rules::Error;

use crate::console::Console;
use crate::console::session::{self, Cookie};
use crate::console::view::forms::hidden;
use crate::console::view::layout::{brand, document, explain};

/// Shown in place of any page until there is a session. `next` is the page that was asked for.
pub fn page(console: &Console, request: &Parts, next: &str, error: Option<Error>) -> Response {
    let host = &console.stack.host;
    if let Some(fault @ Error::Transient { .. }) = &error {
        host.warn("console", fault);
    }
    // Another tab's form must stay good.
    let token = Cookie::SIGN_IN.read(request).map_or_else(|| host.random_id(), Into::into);
    let body = html! {
        main.gate {
            (brand())
            .card {
                h1 { "Sign in" }
                p.lead { "The console shows and does what your API key's role allows." }
                @if let Some(error) = &error { p.notice.bad role="alert" { (explain(error)) } }
                form method="post" action="/console/do/sign-in" {
                    (hidden("csrf", &token))
                    (hidden("next", next))
                    label {
                        span { "API key" }
                        input type="password" name="key" required autofocus autocomplete="current-password";
                    }
                    button.primary { "Sign in" }
                }
            }
            p.cap { "No key? An admin makes one with " code { "settlehook keys create" } "." }
        }
    };
    let status = error.map_or(StatusCode::OK, |error| error.code().status());
    (status, Cookie::SIGN_IN.set(request, &token, session::LIFE), document("Sign in", body)).into_response()
}
