use async_trait::async_trait;
use bytes::Bytes;
use http::{Method, StatusCode};

use super::Aws;
use super::signed::unexpected;
use crate::error::{Cause, Error, OrTransient, Result};
use crate::platform::blobs::Blobs;
use crate::platform::http::Response;

pub struct Bucket {
    aws: Aws,
    url: String,
}

impl Bucket {
    pub fn new(aws: &Aws, name: &str) -> Self {
        let url = match aws.endpoint {
            Some(_) => format!("{}/{name}", aws.service_url("s3")),
            None => aws.service_url(&format!("{name}.s3")),
        };
        Self { aws: aws.clone(), url }
    }

    async fn call(&self, method: Method, key: &str, body: Bytes) -> Result<Response, Cause> {
        let request = http::Request::builder().method(method).uri(format!("{}/{key}", self.url)).body(body)?;
        self.aws.call("s3", request).await
    }
}

#[async_trait]
impl Blobs for Bucket {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        let response = self.call(Method::PUT, key, bytes).await.or_transient("writing to S3")?;
        match response.status() {
            StatusCode::OK => Ok(()),
            _ => Err(Error::transient("writing to S3", unexpected(&response))),
        }
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        let response = self.call(Method::GET, key, Bytes::new()).await.or_transient("reading from S3")?;
        match response.status() {
            StatusCode::OK => Ok(Some(response.into_body())),
            StatusCode::NOT_FOUND => Ok(None),
            _ => Err(Error::transient("reading from S3", unexpected(&response))),
        }
    }
}
