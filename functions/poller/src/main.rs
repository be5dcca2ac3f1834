use std::time::Duration;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::de::IgnoredAny;
use shared::platform::log::Logger;
use shared::{poller, wiring};

/// The template's schedule.
const PERIOD: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    let stack = &wiring::stack().await?;
    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| async move {
        // The runtime logs an error's `Debug` form, which for the SDK's errors holds the whole response.
        let pass = poller::run(stack, PERIOD).await.map_err(|error| error.to_string())?;
        stack.host.log("pass", &pass);
        Ok::<_, Error>(pass)
    }))
    .await
}
