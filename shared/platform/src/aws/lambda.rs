use bytes::Bytes;
use rules::Result;
use rules::error::{Cause, OrTransient};

use super::Aws;
use super::signed::unexpected;

impl Aws {
    /// Invokes a function once and waits for its answer. The caller sets the timeout and decides about retries.
    pub async fn invoke(&self, function: &str, payload: String) -> Result<Bytes> {
        self.try_invoke(function, payload).await.or_transient("invoking the handler")
    }

    async fn try_invoke(&self, function: &str, payload: String) -> Result<Bytes, Cause> {
        let function: String = form_urlencoded::byte_serialize(function.as_bytes()).collect();
        let url = format!("{}/2015-03-31/functions/{function}/invocations", self.service_url("lambda"));
        let mut request = http::Request::post(url).body(payload.into())?;
        self.sign("lambda", &mut request, None)?;
        let response = self.host.http.send(request).await?;
        if response.status() != 200 || response.headers().contains_key("x-amz-function-error") {
            return Err(unexpected(&response));
        }
        Ok(response.into_body())
    }
}
