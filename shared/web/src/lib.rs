//! What the api function serves: the API, and the console in front of it.

pub mod api;
pub mod console;

use std::sync::Arc;

use axum::Router;
use engine::Stack;

pub fn router(stack: Arc<Stack>) -> Router {
    console::mount(stack.clone(), api::router(stack))
}
