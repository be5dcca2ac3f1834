use std::convert::Infallible;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use shared::engine::events::consumer;
use shared::platform::log::Logger;
use shared::wiring;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    let stack = &wiring::stack().await?;
    let handle =
        |event: LambdaEvent<_>| async move { Ok::<_, Infallible>(consumer::handle(stack, event.payload).await) };
    lambda_runtime::run(service_fn(handle)).await
}
