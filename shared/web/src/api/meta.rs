//! What the API says of itself: that it is up, and its OpenAPI document.

use engine::idempotency::REPLAYED_HEADER;
use rules::access::Role;
use rules::text::label;
use schemars::SchemaGenerator;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};

use super::answer::{Answer, ok};
use super::models::{ErrorBody, Health};
use super::operation::Operation;
use super::route::{Route, get};
use super::routes::routes;
use super::{outbound, portable};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const ABOUT: &str = "Events, payouts, the ledger, jobs and outbound webhooks. Amounts are decimal strings in major \
    units. A query parameter that a route does not list, or one given twice, is refused with 400. Providers post to \
    /webhooks/{source}, each in its own format, which this document does not cover. `webhooks` has the events \
    that your endpoints get. The output queue carries the same bodies, without the headers.";

pub async fn health() -> Answer<Health> {
    ok(Health { status: "ok".into(), version: VERSION.into() })
}

pub async fn document() -> Answer<Value> {
    ok(openapi())
}

/// The route table, after the two routes that are about the API itself.
pub fn all_routes() -> Vec<Route> {
    let own = [
        get("/healthz", None, health, "Check that the API is up"),
        get("/openapi.json", None, document, "Get this document"),
    ];
    own.into_iter().chain(routes()).collect()
}

pub fn openapi() -> Value {
    let settings = SchemaSettings::draft2020_12().for_serialize();
    let mut components =
        settings.with(|settings| settings.definitions_path = "/components/schemas".into()).into_generator();
    let mut paths = json!({});
    for route in all_routes() {
        paths[route.path][route.method.as_str().to_lowercase()] = operation(&route, &mut components);
    }
    portable::rewrite_within(&mut paths);
    let webhooks = outbound::webhooks(&mut components);
    let mut schemas = components.take_definitions(true);
    schemas.values_mut().for_each(portable::rewrite);
    json!({
        "openapi": "3.1.0",
        "info": {"title": "settlehook", "version": VERSION, "description": ABOUT},
        "paths": paths,
        "webhooks": webhooks,
        "components": {
            "schemas": schemas,
            "parameters": outbound::headers(),
            "securitySchemes": {"apiKey": {"type": "http", "scheme": "bearer"}},
        },
    })
}

fn operation(route: &Route, components: &mut SchemaGenerator) -> Value {
    let subject = route.path.trim_start_matches("/v1").trim_start_matches('/');
    let name = subject.replace(['{', '}'], "").replace(['/', '-', '.'], "_");
    let json = json!({
        "operationId": format!("{}_{name}", route.method.as_str().to_lowercase()),
        "summary": route.summary,
        "tags": [route.access.and(subject.split('/').next()).unwrap_or("meta")],
    });
    let mut operation = Operation { json, parameters: Vec::new(), components };
    (route.describe_request)(&mut operation);
    (route.describe_answer)(&mut operation);
    if route.method == http::Method::POST {
        describe_idempotency(route, &mut operation);
    }
    operation.answer::<ErrorBody>("4XX", "Refused");
    if let Some(access) = route.access {
        let roles: Vec<_> = Role::ALL.iter().filter(|role| role.may(access)).map(label).collect();
        operation.json["description"] = format!("Roles: {}.", roles.join(", ")).into();
        operation.json["x-roles"] = json!(roles);
        operation.json["security"] = json!([{"apiKey": []}]);
        operation.answer::<ErrorBody>("5XX", "Not completed; it may or may not have taken effect");
    }
    operation.json["parameters"] = operation.parameters.into();
    operation.json
}

/// Comes before the errors are described, since only a success is replayed.
fn describe_idempotency(route: &Route, operation: &mut Operation) {
    let life = if route.keeps_own_record { "for good" } else { "for 7 days" };
    operation.parameters.push(json!({
        "name": "Idempotency-Key",
        "in": "header",
        "required": route.needs_key,
        "description": format!("The same key and request get the first result again, {life}. Another request is 409."),
        "schema": {"type": "string", "minLength": 1, "maxLength": 255},
    }));
    for success in operation.json["responses"].as_object_mut().into_iter().flat_map(|all| all.values_mut()) {
        success["headers"][REPLAYED_HEADER] = json!({
            "description": "This is an earlier call's answer, unchanged, and this call has had no effect.",
            "schema": {"type": "string", "enum": ["true"]},
        });
    }
}
