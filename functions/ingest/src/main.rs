use std::convert::Infallible;

use lambda_http::{Error, service_fn};
use shared::Platform;
use shared::webhooks::ingest::Ingest;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let ingest = &Ingest::new(Platform::from_env().await?);
    ingest.warm_up().await;
    lambda_http::run(service_fn(|request| async move { Ok::<_, Infallible>(ingest.handle(request).await) })).await
}
