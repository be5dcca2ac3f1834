//! Answers the blob folder's signed URLs, as S3 answers presigned ones.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::routing::get;
use bytes::Bytes;
use http::HeaderMap;
use serde::Deserialize;
use shared::platform::blobs::{Blobs, Link};
use shared::rules::error::OrTransient;
use shared::rules::text::sha256;
use shared::rules::wire::header;
use shared::rules::{Code, Result};
use shared::web::api::{ApiError, Params};

use super::files::BlobFolder;

#[derive(Deserialize)]
struct Signature {
    until: i64,
    token: String,
}

impl Signature {
    fn check(&self, blobs: &BlobFolder, key: &str, link: Link) -> Result<()> {
        // Digests are compared, so that timing says nothing of the token.
        let matches = sha256(self.token.as_bytes()) == sha256(blobs.link_token(key, link, self.until).as_bytes());
        if matches && blobs.host.now().as_second() <= self.until {
            return Ok(());
        }
        Err(Code::Forbidden.because("the URL has expired, or was signed for another size"))
    }
}

type Folder = State<Arc<BlobFolder>>;

pub fn router(blobs: Arc<BlobFolder>) -> Router {
    Router::new().route("/local/blobs/{*key}", get(download).put(upload)).with_state(blobs)
}

async fn download(
    State(blobs): Folder,
    Path(key): Path<String>,
    Params(signature): Params<Signature>,
) -> Result<Bytes, ApiError> {
    signature.check(&blobs, &key, Link::Get)?;
    Ok(blobs.load(&key).await?)
}

async fn upload(
    State(blobs): Folder,
    Path(key): Path<String>,
    Params(signature): Params<Signature>,
    headers: HeaderMap,
    body: Body,
) -> Result<(), ApiError> {
    let size = header(&headers, "content-length").and_then(|size| size.parse().ok()).unwrap_or(0);
    signature.check(&blobs, &key, Link::Put { size })?;
    let bytes = axum::body::to_bytes(body, size as usize).await.or_transient("receiving an upload")?;
    Ok(blobs.put(&key, bytes).await?)
}
