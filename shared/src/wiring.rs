//! Builds what a function runs on, from the environment that the template gives it.

use std::sync::Arc;

use engine::settings::Settings;
use engine::{Platform, Stack};
use platform::aws::{Aws, AwsSecretStore, Bucket, Sqs, required_env};
use platform::env;
use platform::host::Host;
use platform::secrets::{CACHED, ExposeSecret, Secrets};
use platform::store::Store;
use rules::secret_reference::Reference;
use rules::{Code, Result};

/// For ingest, which needs no table.
pub async fn platform() -> Result<Platform> {
    platform_on(&Aws::from_env(Host::system()?)?).await
}

pub async fn stack() -> Result<Stack> {
    let aws = Aws::from_env(Host::system()?)?;
    let table = required_env("SETTLEHOOK_TABLE")?;
    let deployment = env("SETTLEHOOK_DEPLOYMENT").unwrap_or_else(|| table.clone());
    let mut stack = Stack::new(platform_on(&aws).await?, Store::new(&aws, table), deployment);
    if env(SEALING_KEY).is_some() {
        stack.sealing_key = reference_in(SEALING_KEY)?;
    }
    stack.aws = Some(aws);
    stack.is_deployed = true;
    Ok(stack)
}

async fn platform_on(aws: &Aws) -> Result<Platform> {
    let ssm_prefix = env("SETTLEHOOK_SSM_PREFIX").unwrap_or_default();
    let secrets = Secrets::new(Arc::new(AwsSecretStore { aws: aws.clone(), ssm_prefix }), aws.host.clone());
    let config = reference_in("SETTLEHOOK_CONFIG")?;
    let mut settings = Settings::parse(secrets.get(&config, CACHED).await?.expose_secret())?;
    settings.payouts.restoring |= env("SETTLEHOOK_PAYOUTS_PAUSED").is_some_and(|value| value != "false");
    Ok(Platform {
        settings: Arc::new(settings),
        host: aws.host.clone(),
        secrets: Arc::new(secrets),
        queues: Arc::new(Sqs::from_env(aws)),
        blobs: Arc::new(Bucket::new(aws, &required_env("SETTLEHOOK_BUCKET")?)),
    })
}

const SEALING_KEY: &str = "SETTLEHOOK_SEALING_KEY";

fn reference_in(variable: &str) -> Result<Reference> {
    required_env(variable)?.try_into().map_err(|why| Code::InvalidSettings.because(format!("{variable}: {why}")))
}
