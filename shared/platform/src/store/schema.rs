//! The table's definition, for the local stack. A test holds template.yaml to it.

use serde_json::{Value, json};

pub const TTL_ATTRIBUTE: &str = "expires_at";

/// A `CreateTable` request, less the table's name.
pub fn definition() -> Value {
    let keys = |hash: &str, range: &str| json!([{"AttributeName": hash, "KeyType": "HASH"}, {"AttributeName": range, "KeyType": "RANGE"}]);
    let index = |name: &str, hash, range| json!({"IndexName": name, "KeySchema": keys(hash, range), "Projection": {"ProjectionType": "KEYS_ONLY"}});
    let attributes = ["pk", "sk", "due_pk", "due_sk", "all_pk", "client_pk", "list_sk"];
    json!({
        "BillingMode": "PAY_PER_REQUEST",
        "AttributeDefinitions": attributes.map(|name| json!({"AttributeName": name, "AttributeType": "S"})),
        "KeySchema": keys("pk", "sk"),
        "GlobalSecondaryIndexes": [
            index("due", "due_pk", "due_sk"),
            index("all", "all_pk", "list_sk"),
            index("client", "client_pk", "list_sk"),
        ],
    })
}
