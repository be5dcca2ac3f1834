use std::sync::Arc;

use lambda_http::Error;
use shared::platform::log::Logger;
use shared::{Stack, web};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    lambda_http::run(web::router(Arc::new(Stack::from_env().await?))).await
}
