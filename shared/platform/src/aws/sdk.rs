//! Builds SDK clients on our own transport.

use std::sync::Arc;
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpClient, HttpConnector, HttpConnectorFuture, HttpConnectorSettings, SharedHttpConnector,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_runtime_api::client::runtime_components::RuntimeComponents;
use aws_smithy_types::body::SdkBody;
use http_body_util::BodyExt;
use rules::error::Cause;

use super::Aws;
use crate::http::Transport;

/// The SDK has no timeout of its own, and a stalled call would use up the invocation.
const ATTEMPT_TIMEOUT: Duration = Duration::from_secs(4);

#[derive(Clone)]
pub struct SdkTransport(pub Arc<dyn Transport>);

impl std::fmt::Debug for SdkTransport {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("SdkTransport")
    }
}

impl HttpClient for SdkTransport {
    fn http_connector(&self, _: &HttpConnectorSettings, _: &RuntimeComponents) -> SharedHttpConnector {
        SharedHttpConnector::new(self.clone())
    }
}

impl HttpConnector for SdkTransport {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        let transport = self.0.clone();
        HttpConnectorFuture::new(async move { relay(&*transport, request).await.map_err(ConnectorError::io) })
    }
}

async fn relay(transport: &dyn Transport, request: HttpRequest) -> Result<HttpResponse, Cause> {
    let (head, body) = request.try_into_http1x()?.into_parts();
    let request = http::Request::from_parts(head, body.collect().await?.to_bytes());
    Ok(transport.send_within(ATTEMPT_TIMEOUT, request).await?.map(SdkBody::from).try_into()?)
}

/// Each SDK crate has its own copy of the configuration types.
macro_rules! client {
    ($sdk:ident, $aws:expr) => {{
        use $sdk::config::retry::{RetryConfig, RetryPartition};
        use $sdk::config::{BehaviorVersion, Region, StalledStreamProtectionConfig};
        let mut config = $sdk::Config::builder()
            .behavior_version(BehaviorVersion::latest())
            .region(Region::new($aws.region.clone()))
            .credentials_provider($aws.credentials.clone())
            .http_client(SdkTransport($aws.host.http.clone()))
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled())
            .retry_partition(RetryPartition::custom(stringify!($sdk)).build())
            .retry_config(RetryConfig::standard().with_max_attempts(3).with_initial_backoff(Duration::from_millis(25)));
        config.set_endpoint_url($aws.endpoint.clone());
        $sdk::Client::from_conf(config.build())
    }};
}

impl Aws {
    pub fn dynamodb(&self) -> aws_sdk_dynamodb::Client {
        client!(aws_sdk_dynamodb, self)
    }

    pub fn sqs(&self) -> aws_sdk_sqs::Client {
        client!(aws_sdk_sqs, self)
    }
}
