use std::convert::Infallible;

use lambda_http::request::LambdaRequest;
use lambda_http::tower::ServiceExt;
use lambda_http::{Adapter, Error, LambdaEvent, lambda_runtime, service_fn};
use shared::Platform;
use shared::webhooks::ingest::Ingest;

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), Error> {
    let ingest = &Ingest::new(Platform::from_env().await?);
    ingest.warm_up().await;
    let handler = service_fn(|request| async move { Ok::<_, Infallible>(ingest.handle(request).await) });
    // `lambda_http::run` would scan and copy each event once more, to find out which kind of gateway sent it.
    let from_http_api =
        |event: LambdaEvent<_>| LambdaEvent::new(LambdaRequest::ApiGatewayV2(event.payload), event.context);
    lambda_runtime::run(Adapter::from(handler).map_request(from_http_api)).await
}
