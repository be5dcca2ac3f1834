use lambda_runtime::{Error, LambdaEvent, service_fn};
use shared::Platform;
use shared::platform::gateway;
use shared::platform::log::Logger;
use shared::webhooks::ingest::Ingest;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    let ingest = &Ingest::new(Platform::from_env().await?);
    ingest.warm_up().await;
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| async move {
        let request = gateway::request(event.payload)?;
        Ok::<_, Error>(gateway::response(ingest.handle(request).await))
    }))
    .await
}
