use std::time::Duration;

use lambda_runtime::{Error, LambdaEvent, service_fn};
use serde::de::IgnoredAny;
use shared::Stack;
use shared::background::poller;

/// The template's schedule.
const PERIOD: Duration = Duration::from_secs(60);

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let stack = &Stack::from_env().await?;
    lambda_runtime::run(service_fn(|_: LambdaEvent<IgnoredAny>| async move {
        let pass = poller::run(stack, PERIOD).await?;
        stack.host.log("pass", &pass);
        Ok::<_, Error>(pass)
    }))
    .await
}
