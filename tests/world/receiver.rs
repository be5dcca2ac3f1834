//! A user's server in a world: an endpoint, or a job's handler.

use std::sync::{Arc, Mutex};

use serde_json::Value;
use shared::rules::wire::{self, Request, Response};

use super::World;

type Answering = Box<dyn FnMut(&Request) -> Response + Send>;

pub struct Receiver {
    pub url: String,
    pub requests: Mutex<Vec<Request>>,
    answering: Mutex<Answering>,
}

impl Receiver {
    /// Serves `https://<name>.test`, with 200 until it is told otherwise.
    pub fn new(world: &World, name: &str) -> Arc<Self> {
        let answering: Answering = Box::new(|_| Self::reply(200, Value::Null));
        let receiver = Arc::new(Self {
            url: format!("https://{name}.test/in"),
            requests: Mutex::default(),
            answering: answering.into(),
        });
        let serving = receiver.clone();
        world.network.serve(&format!("{name}.test"), move |request| {
            let response = serving.answering.lock().unwrap()(&request);
            serving.requests.lock().unwrap().push(request);
            async { Ok(response) }
        });
        receiver
    }

    pub fn reply(status: u16, body: Value) -> Response {
        http::Response::builder().status(status).body(body.to_string().into()).unwrap()
    }

    pub fn answer(&self, answering: impl FnMut(&Request) -> Response + Send + 'static) {
        *self.answering.lock().unwrap() = Box::new(answering);
    }

    pub fn answer_status(&self, status: u16) {
        self.answer(move |_| Self::reply(status, Value::Null));
    }

    pub fn bodies(&self) -> Vec<Value> {
        self.requests.lock().unwrap().iter().map(|request| serde_json::from_slice(request.body()).unwrap()).collect()
    }

    /// One header of every request so far.
    pub fn headers(&self, name: &str) -> Vec<String> {
        let header = |request: &Request| wire::header(request.headers(), name).unwrap_or_default().into();
        self.requests.lock().unwrap().iter().map(header).collect()
    }
}
