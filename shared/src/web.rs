//! What the api function serves: the API, and the console in front of it.

use std::sync::Arc;

use axum::Router;

use crate::{Stack, api, console};

pub fn router(stack: Arc<Stack>) -> Router {
    console::mount(stack.clone(), api::router(stack))
}
