//! SSM Parameter Store and Secrets Manager.

use async_trait::async_trait;
use rules::error::{Cause, OrTransient};
use rules::secret_reference::Service;
use rules::{Code, Result};
use serde_json::{Value, json};

use super::Aws;
use super::signed::unexpected;
use crate::secrets::{ExposeSecret, Secret, SecretStore};

pub struct AwsSecretStore {
    pub aws: Aws,
    /// Goes before an SSM name that does not start with `/`, so that one settings file serves every stage.
    pub ssm_prefix: String,
}

impl AwsSecretStore {
    fn parameter(&self, name: &str) -> String {
        let absolute = name.starts_with('/') || name.starts_with("arn:");
        if absolute { name.to_owned() } else { format!("{}{name}", self.ssm_prefix) }
    }

    /// `None` when the secret does not exist.
    async fn call(&self, service: Service, action: &str, input: Value) -> Result<Option<Value>, Cause> {
        let (name, target) = match service {
            Service::Ssm => ("ssm", "AmazonSSM"),
            Service::SecretsManager => ("secretsmanager", "secretsmanager"),
        };
        let request = http::Request::post(format!("{}/", self.aws.service_url(name)))
            .header("content-type", "application/x-amz-json-1.1")
            .header("x-amz-target", format!("{target}.{action}"))
            .body(input.to_string().into())?;
        let response = self.aws.call(name, request).await?;
        let output: Value = serde_json::from_slice(response.body()).unwrap_or_default();
        let fault = output["__type"].as_str().unwrap_or_default();
        match response.status().is_success() {
            true => Ok(Some(output)),
            false if fault.ends_with("ParameterNotFound") || fault.ends_with("ResourceNotFoundException") => Ok(None),
            false => Err(unexpected(&response)),
        }
    }
}

#[async_trait]
impl SecretStore for AwsSecretStore {
    async fn get(&self, service: Service, name: &str) -> Result<Option<Secret>> {
        let (action, input, value) = match service {
            Service::Ssm => {
                ("GetParameter", json!({"Name": self.parameter(name), "WithDecryption": true}), "/Parameter/Value")
            }
            Service::SecretsManager => ("GetSecretValue", json!({"SecretId": name}), "/SecretString"),
        };
        let output = self.call(service, action, input).await.or_transient("calling the secret store")?;
        Ok(output.and_then(|output| output.pointer(value)?.as_str().map(Secret::from)))
    }

    async fn put(&self, service: Service, name: &str, value: &Secret) -> Result<()> {
        let value = value.expose_secret();
        let token = self.aws.host.random_id();
        let attempts = match service {
            Service::Ssm => vec![(
                "PutParameter",
                json!({"Name": self.parameter(name), "Value": value, "Type": "SecureString", "Overwrite": true}),
            )],
            Service::SecretsManager => vec![
                ("PutSecretValue", json!({"SecretId": name, "SecretString": value, "ClientRequestToken": token})),
                ("CreateSecret", json!({"Name": name, "SecretString": value, "ClientRequestToken": token})),
            ],
        };
        for (action, input) in attempts {
            if self.call(service, action, input).await.or_transient("storing a secret")?.is_some() {
                return Ok(());
            }
        }
        Err(Code::NotFound.because(format!("the secret store cannot create {name}")))
    }
}
