use std::ops::Range;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use http::request::Builder;
use http::{Method, StatusCode};
use rules::error::OrTransient;
use rules::{Error, Result};

use super::Aws;
use super::signed::unexpected;
use crate::blobs::{Blobs, Link};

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

    fn request(&self, method: Method, key: &str) -> Builder {
        http::Request::builder().method(method).uri(format!("{}/{key}", self.url))
    }

    /// `None` if there is no such object, or no such part of it.
    async fn call(&self, request: Builder, body: Bytes) -> Result<Option<Bytes>> {
        let response =
            self.aws.call("s3", request.body(body).or_transient("calling S3")?).await.or_transient("calling S3")?;
        match response.status() {
            status if status.is_success() => Ok(Some(response.into_body())),
            StatusCode::NOT_FOUND | StatusCode::RANGE_NOT_SATISFIABLE => Ok(None),
            _ => Err(Error::transient("calling S3", unexpected(&response))),
        }
    }
}

#[async_trait]
impl Blobs for Bucket {
    async fn put(&self, key: &str, bytes: Bytes) -> Result<()> {
        // S3 wants a length even for an empty body, for which hyper sends none.
        self.call(self.request(Method::PUT, key).header("content-length", bytes.len()), bytes)
            .await?
            .map(drop)
            .ok_or("there is no such bucket")
            .or_transient("writing to S3")
    }

    async fn get(&self, key: &str) -> Result<Option<Bytes>> {
        self.call(self.request(Method::GET, key), Bytes::new()).await
    }

    async fn get_part(&self, key: &str, range: Range<u64>) -> Result<Option<Bytes>> {
        self.call(
            self.request(Method::GET, key).header("range", format!("bytes={}-{}", range.start, range.end - 1)),
            Bytes::new(),
        )
        .await
    }

    async fn delete(&self, key: &str) -> Result<()> {
        self.call(self.request(Method::DELETE, key), Bytes::new()).await.map(drop)
    }

    fn link(&self, key: &str, link: Link, life: Duration) -> Result<String> {
        let request = match link {
            Link::Get => self.request(Method::GET, key),
            Link::Put { size } => self.request(Method::PUT, key).header("content-length", size),
        };
        let mut request = request.body(Bytes::new()).or_transient("signing a URL")?;
        self.aws.sign("s3", &mut request, Some(life)).or_transient("signing a URL")?;
        Ok(request.uri().to_string())
    }
}
