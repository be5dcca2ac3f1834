//! A route takes the query parameters that its handler reads, once each. An ignored one would widen what a call does.

use std::collections::BTreeSet;
use std::sync::OnceLock;

use rules::text::excerpt;
use rules::{Code, Result};
use schemars::SchemaGenerator;
use serde_json::json;

use super::operation::Operation;

/// The names of a route's parameters. They are worked out by its first call with a query, and not at a cold start.
#[derive(Clone)]
pub struct Parameters {
    describe: fn(&mut Operation),
    names: std::sync::Arc<OnceLock<Vec<String>>>,
}

impl Parameters {
    pub fn of(describe: fn(&mut Operation)) -> Self {
        Self { describe, names: Default::default() }
    }

    fn names(&self) -> &[String] {
        self.names.get_or_init(|| {
            let components = &mut SchemaGenerator::default();
            let mut operation = Operation { json: json!({}), parameters: Vec::new(), components };
            (self.describe)(&mut operation);
            let in_query = operation.parameters.iter().filter(|parameter| parameter["in"] == "query");
            in_query.filter_map(|parameter| parameter["name"].as_str().map(Into::into)).collect()
        })
    }

    pub fn check(&self, uri: &http::Uri) -> Result<()> {
        let mut seen = BTreeSet::new();
        for (name, _) in form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()) {
            if !self.names().iter().any(|known| *known == name) {
                return Err(Code::InvalidRequest.because(unknown(&name, self.names())));
            }
            if !seen.insert(name.clone()) {
                return Err(Code::InvalidRequest.because(format!("the query parameter {name:?} is given twice")));
            }
        }
        Ok(())
    }
}

pub const NOT_FOR_A_CLIENT: &str = "this route is about the whole stack and cannot be confined to one client";

fn unknown(name: &str, known: &[String]) -> String {
    let known = if known.is_empty() { "none".into() } else { known.join(", ") };
    match name {
        "client" => format!("unknown query parameter \"client\": {NOT_FOR_A_CLIENT}; it takes {known}"),
        _ => format!("unknown query parameter {:?}; this route takes {known}", excerpt(name)),
    }
}
