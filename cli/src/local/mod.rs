//! The local stack: the handlers that the Lambdas run, on an embedded DynamoDB, an on-disk queue and two folders.
//! It has no rules of its own.

mod aws_endpoints;
pub mod data;
pub mod files;
mod links;
pub mod pump;
pub mod queues;
pub mod sandboxes;
pub mod server;
pub mod table;

/// Runs disk work off the runtime's threads. On a single-threaded runtime it runs in place, which keeps a simulation
/// deterministic.
async fn blocking<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> Result<T, tokio::task::JoinError> {
    match tokio::runtime::Handle::current().runtime_flavor() {
        tokio::runtime::RuntimeFlavor::CurrentThread => Ok(work()),
        _ => tokio::task::spawn_blocking(work).await,
    }
}
