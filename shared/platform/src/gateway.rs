//! API Gateway's HTTP API events, as plain requests and responses. `lambda_http` does the same, but scans and copies
//! each event once more to find out which kind of gateway sent it.

use aws_lambda_events::apigw::{ApiGatewayV2httpRequest, ApiGatewayV2httpResponse};
use aws_lambda_events::encodings::Body;
use base64::prelude::{BASE64_STANDARD, Engine};
use http::header::{COOKIE, HeaderValue};
use rules::Result;
use rules::error::OrTransient;
use rules::wire::Request;

/// The address from which the gateway saw a request come. It is one of the request's extensions.
#[derive(Clone)]
pub struct Sender(pub String);

/// Leaves out the query, which no webhook's signature covers.
pub fn request(event: ApiGatewayV2httpRequest) -> Result<Request> {
    let text = event.body.unwrap_or_default();
    let body = match event.is_base64_encoded {
        true => BASE64_STANDARD.decode(text).or_transient("decoding the gateway's body")?,
        false => text.into_bytes(),
    };
    let context = event.request_context;
    let path = with_stage(context.stage.as_deref(), event.raw_path.unwrap_or_default());
    let mut request = Request::new(body.into());
    // A path that cannot be part of a URL becomes `/`, which names no source.
    *request.uri_mut() = path.try_into().unwrap_or_default();
    *request.method_mut() = context.http.method;
    *request.headers_mut() = event.headers;
    if let Some(cookies) = event.cookies.and_then(|cookies| HeaderValue::try_from(cookies.join("; ")).ok()) {
        request.headers_mut().insert(COOKIE, cookies);
    }
    request.extensions_mut().insert(Sender(context.http.source_ip.unwrap_or_default()));
    Ok(request)
}

/// A named stage is part of the URL that the sender called, and may have signed.
fn with_stage(stage: Option<&str>, path: String) -> String {
    match stage {
        Some(stage) if stage != "$default" && !path.starts_with(&format!("/{stage}/")) => format!("/{stage}{path}"),
        _ => path,
    }
}

pub fn response(response: http::Response<String>) -> ApiGatewayV2httpResponse {
    let (head, body) = response.into_parts();
    let mut answer = ApiGatewayV2httpResponse::default();
    answer.status_code = head.status.as_u16().into();
    answer.headers = head.headers;
    answer.body = Some(Body::Text(body));
    answer
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn event(stage: &str, path: &str) -> ApiGatewayV2httpRequest {
        let context = json!({"stage": stage, "timeEpoch": 0, "http": {"method": "POST"}});
        serde_json::from_value(json!({"rawPath": path, "rawQueryString": "a=b", "requestContext": context}))
            .expect("it is an event")
    }

    #[test]
    fn a_named_stage_leads_the_path_once() -> Result<()> {
        for (stage, raw, path) in [
            ("$default", "/webhooks/a", "/webhooks/a"),
            ("prod", "/webhooks/a/", "/prod/webhooks/a/"),
            ("prod", "/prod/webhooks/a", "/prod/webhooks/a"),
            ("web", "/webhooks/a", "/web/webhooks/a"),
            ("$default", "/webhooks/a b", "/"),
            ("$default", "", "/"),
        ] {
            assert_eq!(request(event(stage, raw))?.uri().path(), path);
        }
        Ok(())
    }

    #[test]
    fn a_body_that_is_not_the_base64_that_it_claims_to_be_is_an_error() {
        let mut event = event("$default", "/webhooks/a");
        event.body = Some("{}".into());
        event.is_base64_encoded = true;
        assert!(request(event).is_err());
    }

    #[test]
    fn a_response_has_the_shape_that_the_gateway_reads() -> Result<(), http::Error> {
        let plain = http::Response::builder().status(202).header("content-type", "text/plain").body("ok".into())?;
        let expected = json!({
            "statusCode": 202,
            "headers": {"content-type": "text/plain"},
            "multiValueHeaders": {},
            "body": "ok",
            "isBase64Encoded": false,
            "cookies": [],
        });
        assert_eq!(json!(response(plain)), expected);
        Ok(())
    }
}
