use std::sync::Arc;

use lambda_http::Error;
use shared::platform::log::Logger;
use shared::wiring;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    lambda_http::run(shared::web::router(Arc::new(wiring::stack().await?))).await
}
