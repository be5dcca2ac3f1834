use std::sync::Arc;

use lambda_http::Error;
use shared::{Stack, api};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    lambda_http::run(api::router(Arc::new(Stack::from_env().await?))).await
}
