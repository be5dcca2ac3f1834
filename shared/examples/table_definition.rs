//! Prints the local stack's table, for the test that holds template.yaml to it.

use settlehook_shared::platform::store::schema;

fn main() {
    println!("{}", serde_json::json!({"table": schema::definition(), "ttl_attribute": schema::TTL_ATTRIBUTE}));
}
