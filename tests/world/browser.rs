//! Enough of a browser to use the console: it keeps cookies and repeats a page's token.

use std::collections::BTreeMap;

use http::{HeaderMap, Method};
use shared::platform::http::Transport;
use shared::rules::wire::{form, header};

use super::World;

pub struct Browser<'a> {
    world: &'a World,
    pub cookies: BTreeMap<String, String>,
    /// Sent with every request.
    pub headers: Vec<(&'static str, &'static str)>,
}

#[derive(Debug)]
pub struct Page {
    /// Without its query.
    path: String,
    pub status: u16,
    pub headers: HeaderMap,
    pub html: String,
}

impl Page {
    pub fn header(&self, name: &str) -> &str {
        header(&self.headers, name).unwrap_or_default()
    }

    /// The value of the first field with this name.
    #[track_caller]
    pub fn field(&self, name: &str) -> String {
        let (_, rest) = self.html.split_once(&format!("name=\"{name}\" value=\"")).expect(&self.html);
        rest.split('"').next().unwrap().into()
    }

    #[track_caller]
    pub fn shows(&self, text: &str) -> &Self {
        assert!(self.html.contains(text), "no {text:?} in {self:?}");
        self
    }

    /// Where its links lead within the console, each as `Browser::open` takes it.
    pub fn links(&self) -> Vec<String> {
        let tags = self.html.split("<a ").skip(1).filter_map(|rest| rest.split('>').next());
        let paths = tags.filter_map(|tag| tag.split_once("href=\"")?.1.split('"').next());
        let paths = paths.filter_map(|to| match to.starts_with('?') {
            true => Some(format!("{}{to}", self.path)),
            false => to.strip_prefix("/console").map(Into::into),
        });
        paths.map(|path| path.replace("&amp;", "&")).collect()
    }

    pub fn asks_for_a_key(&self) -> bool {
        self.html.contains("name=\"key\"")
    }
}

impl<'a> Browser<'a> {
    pub fn new(world: &'a World) -> Self {
        Self { world, cookies: BTreeMap::new(), headers: Vec::new() }
    }

    pub async fn signed_in(world: &'a World, key: &str) -> Self {
        let mut browser = Self::new(world);
        assert_eq!(browser.submit("sign-in", &[("key", key)]).await.status, 303);
        browser
    }

    async fn send(&mut self, method: Method, path: &str, body: String) -> Page {
        let cookies: Vec<_> = self.cookies.iter().map(|(name, value)| format!("{name}={value}")).collect();
        let request = http::Request::builder().method(method).uri(format!("https://api.test/console{path}"));
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(*name, *value));
        let request = request.header("cookie", cookies.join("; ")).body(body.into()).unwrap();
        let (head, body) = self.world.network.send(request).await.unwrap().into_parts();
        for cookie in head.headers.get_all("set-cookie") {
            let (name, value) = cookie.to_str().unwrap().split(';').next().unwrap().split_once('=').unwrap();
            self.cookies.insert(name.into(), value.into());
        }
        let path = path.split('?').next().unwrap().into();
        Page {
            path,
            status: head.status.as_u16(),
            headers: head.headers,
            html: String::from_utf8(body.into()).unwrap(),
        }
    }

    /// `path` follows `/console`.
    pub async fn open(&mut self, path: &str) -> Page {
        self.send(Method::GET, path, String::new()).await
    }

    /// Posts these fields and no others.
    pub async fn post(&mut self, action: &str, fields: &[(&str, &str)]) -> Page {
        self.send(Method::POST, &format!("/do/{action}"), form(fields.iter().copied())).await
    }

    /// Posts as one of the console's own forms does.
    pub async fn submit(&mut self, action: &str, fields: &[(&str, &str)]) -> Page {
        let token = self.open("/find").await.field("csrf");
        self.post(action, &[fields, &[("csrf", &token)]].concat()).await
    }
}
