//! A *session* is a sealed cookie that names a key. It does not hold the key, which is looked up on every request.

use std::time::Duration;

use engine::{Stack, sealing};
use http::request::Parts;
use jiff::Timestamp;
use platform::http::is_loopback;
use platform::secrets::ExposeSecret;
use rules::ids::KeyId;
use rules::wire::header;
use rules::{Code, Result, text};
use serde::{Deserialize, Serialize};
use subtle::ConstantTimeEq;

pub const LIFE: Duration = Duration::from_secs(8 * 3600);
const SEALED_FOR: &str = "console session";

#[derive(Serialize, Deserialize)]
pub struct Session {
    pub key_id: KeyId,
    /// Every form repeats it, which a page on another site cannot.
    pub csrf: String,
    expires_at: Timestamp,
}

impl Session {
    /// The cookie's value for a new session.
    pub async fn start(stack: &Stack, key_id: KeyId) -> Result<String> {
        let session = Self { key_id, csrf: stack.host.random_id(), expires_at: stack.host.now() + LIFE };
        sealing::seal(stack, SEALED_FOR, &text::json(&session).into()).await
    }

    pub async fn of(stack: &Stack, request: &Parts) -> Result<Option<Self>> {
        let Some(sealed) = Cookie::SESSION.read(request) else { return Ok(None) };
        let opened = sealing::open(stack, SEALED_FOR, sealed).await?;
        let session = opened.and_then(|opened| serde_json::from_str::<Self>(opened.expose_secret()).ok());
        Ok(session.filter(|session| stack.host.now() < session.expires_at))
    }
}

pub struct Cookie(&'static str);

impl Cookie {
    pub const SESSION: Self = Self("settlehook-session");
    /// The sign-in form's token, for there is no session yet to hold it.
    pub const SIGN_IN: Self = Self("settlehook-sign-in");

    /// The prefix keeps a sibling domain from planting a cookie of this name.
    fn name(&self, request: &Parts) -> String {
        format!("{}{}", if is_local(request) { "" } else { "__Host-" }, self.0)
    }

    pub fn read<'a>(&self, request: &'a Parts) -> Option<&'a str> {
        let name = self.name(request);
        let headers = request.headers.get_all(http::header::COOKIE).iter().filter_map(|value| value.to_str().ok());
        let mut pairs = headers.flat_map(|value| value.split(';')).filter_map(|pair| pair.trim().split_once('='));
        pairs.find(|(found, value)| *found == name && !value.is_empty()).map(|(_, value)| value)
    }

    /// `Lax`, so that a link in an alarm or a ticket opens signed in. No GET changes anything.
    pub fn set(&self, request: &Parts, value: &str, life: Duration) -> [(http::HeaderName, String); 1] {
        let (name, secure) = (self.name(request), if is_local(request) { "" } else { "; Secure" });
        let cookie = format!("{name}={value}; Path=/; Max-Age={}; HttpOnly; SameSite=Lax{secure}", life.as_secs());
        [(http::header::SET_COOKIE, cookie)]
    }
}

fn is_local(request: &Parts) -> bool {
    header(&request.headers, "host").and_then(|host| host.parse().ok()).is_some_and(|host| is_loopback(&host))
}

/// Refuses a form that our own page did not send.
pub fn check_csrf(request: &Parts, expected: Option<&str>, given: &str) -> Result<()> {
    let is_ours = header(&request.headers, "sec-fetch-site").is_none_or(|site| site == "same-origin");
    if is_ours && expected.is_some_and(|expected| expected.as_bytes().ct_eq(given.as_bytes()).into()) {
        return Ok(());
    }
    Err(Code::Forbidden.because("this form is out of date or came from another site; reload the page and try again"))
}
