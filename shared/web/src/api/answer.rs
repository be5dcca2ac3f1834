//! What handlers answer with. The status is part of the type, so the document cannot say otherwise.

use std::sync::Arc;

use axum::Json;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use engine::idempotency::{REPLAYED_HEADER, Recorded};
use http::{HeaderValue, StatusCode, header};
use rules::{Code, Error, Result};
use serde::Serialize;

use super::models::ErrorBody;

pub type Answer<T, const STATUS: u16 = 200> = Result<Reply<T, STATUS>, ApiError>;
pub type RecordedAnswer<T, const STATUS: u16 = 200> = Result<RecordedReply<T, STATUS>, ApiError>;
pub type RawAnswer = Result<Raw, ApiError>;

pub struct Reply<T, const STATUS: u16>(T);

pub fn ok<T, const STATUS: u16>(body: T) -> Answer<T, STATUS> {
    Ok(Reply(body))
}

impl<T: Serialize, const STATUS: u16> IntoResponse for Reply<T, STATUS> {
    fn into_response(self) -> Response {
        (StatusCode::from_u16(STATUS).unwrap_or_default(), Json(self.0)).into_response()
    }
}

/// The reply of a handler that writes its `Idempotency-Key`'s record itself.
pub struct RecordedReply<T, const STATUS: u16>(Recorded<T>);

pub fn recorded<T, const STATUS: u16>(body: Recorded<T>) -> RecordedAnswer<T, STATUS> {
    Ok(RecordedReply(body))
}

impl<T, const STATUS: u16> IntoResponse for RecordedReply<T, STATUS> {
    fn into_response(self) -> Response {
        let response = Reply::<_, STATUS>(self.0.json).into_response();
        if self.0.is_replay { mark_replay(response) } else { response }
    }
}

pub fn mark_replay(response: Response) -> Response {
    ([(REPLAYED_HEADER, "true")], response).into_response()
}

/// Bytes from outside, labelled so that no browser runs them.
pub struct Raw(Bytes);

pub const RAW_TYPE: &str = "application/octet-stream";

pub fn raw(bytes: Bytes) -> RawAnswer {
    Ok(Raw(bytes))
}

impl IntoResponse for Raw {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, RAW_TYPE), (header::X_CONTENT_TYPE_OPTIONS, "nosniff")], self.0).into_response()
    }
}

const TRY_AGAIN: &str =
    "the request could not be completed and may or may not have taken effect; repeat it, with the same Idempotency-Key";
const NEEDS_MENDING: &str = "something stored cannot be read, and the stack's log names it; once it has been mended, \
    repeat the request with the same Idempotency-Key";

/// The cause of a fault of our own, on its way to the log. Callers are not shown our internals.
#[derive(Clone)]
pub struct Fault(pub Arc<Error>);

/// An error as the API answers it.
#[derive(Debug)]
pub struct ApiError(pub Error);

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        Self(error)
    }
}

impl IntoResponse for ApiError {
    fn into_response(self) -> Response {
        let Self(error) = self;
        let (code, is_ours) = (error.code(), !matches!(error, Error::Refused { .. }));
        let message = match error {
            Error::Refused { .. } => error.to_string(),
            Error::Transient { .. } => TRY_AGAIN.into(),
            Error::Corrupt { .. } => NEEDS_MENDING.into(),
        };
        let mut response = (code.status(), Json(ErrorBody { error: code, message })).into_response();
        if code == Code::Unauthorized {
            response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        // For the audit trail.
        response.extensions_mut().insert(code);
        if is_ours {
            response.extensions_mut().insert(Fault(Arc::new(error)));
        }
        response
    }
}
