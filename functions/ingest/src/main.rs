use lambda_runtime::{Error, LambdaEvent, service_fn};
use shared::engine::webhooks::ingest::Ingest;
use shared::platform::gateway;
use shared::platform::log::Logger;
use shared::wiring;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    Logger::stdout().install();
    let ingest = &Ingest::new(wiring::platform().await?);
    ingest.warm_up().await;
    lambda_runtime::run(service_fn(|event: LambdaEvent<_>| async move {
        let request = gateway::request(event.payload)?;
        Ok::<_, Error>(gateway::response(ingest.handle(request).await))
    }))
    .await
}
