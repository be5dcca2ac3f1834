//! The AWS side of the platform. DynamoDB and SQS go through their SDKs. The few calls to S3, SSM, Secrets Manager and
//! Lambda are signed directly, which spares a cold start under a millisecond, and a build minutes:
//!
//! | A program that makes ingest's first calls | Signed directly | `aws-sdk-ssm` and `aws-sdk-s3` |
//! |---|---:|---:|
//! | Instructions, start to exit | 2.1 million | 3.7 million |
//! | The same, with one `PutObject` | 2.4 million | 4.3 million |
//! | CPU, without the `PutObject` | 3.0 ms | 3.7 ms |
//! | Stripped binary | 5.1 MB | 8.3 MB |
//! | CPU to compile those two crates | | 178 s |
//!
//! Method: it builds its clients on our transport, then calls `GetParameter` and, by the SQS SDK, `GetQueueAttributes`,
//! over plain HTTP on loopback. Rust 1.95 on x86_64, opt-level 1, no LTO, so a release build's figures will differ.
//! Instructions are callgrind's, and CPU is the median of 100 runs on a busy machine. The SDKs of Secrets Manager and
//! Lambda were not measured.

mod lambda;
mod s3;
mod sdk;
mod secret_store;
mod signed;
mod sqs;

use aws_credential_types::Credentials;
use rules::{Code, Result};
pub use s3::Bucket;
pub use sdk::SdkTransport;
pub use secret_store::AwsSecretStore;
pub use sqs::Sqs;

use crate::env;
use crate::host::Host;

/// Where AWS is and who calls it.
#[derive(Clone)]
pub struct Aws {
    pub region: String,
    pub credentials: Credentials,
    /// Replaces every service's own address.
    pub endpoint: Option<String>,
    pub host: Host,
}

impl Aws {
    /// Lambda puts the role's credentials in the environment, so no provider chain is needed.
    pub fn from_env(host: Host) -> Result<Self> {
        let (id, secret) = (required_env("AWS_ACCESS_KEY_ID")?, required_env("AWS_SECRET_ACCESS_KEY")?);
        Ok(Self {
            region: env("AWS_REGION").map_or_else(|| required_env("AWS_DEFAULT_REGION"), Ok)?,
            credentials: Credentials::new(id, secret, env("AWS_SESSION_TOKEN"), None, "environment"),
            endpoint: env("AWS_ENDPOINT_URL"),
            host,
        })
    }

    /// For a stand-in that checks no signature.
    pub fn stand_in(endpoint: &str, host: Host) -> Self {
        let credentials = Credentials::new("local", "local", None, None, "stand-in");
        Self { region: "us-east-1".into(), credentials, endpoint: Some(endpoint.into()), host }
    }
}

pub fn required_env(name: &str) -> Result<String> {
    env(name).ok_or_else(|| Code::InvalidSettings.because(format!("the environment variable {name} is not set")))
}
