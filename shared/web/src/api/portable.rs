//! Rewrites schemas that are valid, but that client generators refuse or misread, into plainer ones.

use schemars::Schema;
use schemars::transform::transform_subschemas;
use serde_json::{Map, Value, json};

/// Rewrites whatever stands under a `schema` key, anywhere in this part of an OpenAPI document.
pub fn rewrite_within(part: &mut Value) {
    match part {
        Value::Array(items) => items.iter_mut().for_each(rewrite_within),
        Value::Object(members) => {
            for (name, member) in members {
                if name == "schema" { rewrite(member) } else { rewrite_within(member) }
            }
        }
        _ => {}
    }
}

pub fn rewrite(schema: &mut Value) {
    if let Ok(schema) = schema.try_into() {
        rewrite_schema(schema);
    }
}

fn rewrite_schema(schema: &mut Schema) {
    // `true` and `{}` both mean any value, and generators refuse the first.
    if schema.as_bool() == Some(true) {
        *schema = Schema::default();
    }
    transform_subschemas(&mut rewrite_schema, schema);
    if let Some(schema) = schema.as_object_mut() {
        join_enum(schema);
        hoist_flattened_enum(schema);
    }
}

/// The strings that a schema allows, if it lists them.
fn listed_strings(schema: &Value) -> Option<Vec<Value>> {
    let listed = schema["enum"].as_array().cloned().or_else(|| Some(vec![schema.get("const")?.clone()]));
    listed.filter(|_| schema["type"] == "string")
}

/// An enum with a comment on a variant is derived as a `oneOf`, for which generators make several nameless types.
/// It becomes one `enum`, and the comments join its description.
fn join_enum(schema: &mut Map<String, Value>) {
    let Some(variants) = schema.get("oneOf").and_then(Value::as_array) else { return };
    let Some(values) = variants.iter().map(listed_strings).collect::<Option<Vec<_>>>() else { return };
    let comments = variants
        .iter()
        .filter_map(|variant| Some(format!("`{}`: {}", variant["const"].as_str()?, variant["description"].as_str()?)));
    let about = schema.get("description").and_then(Value::as_str).map(String::from);
    let paragraphs: Vec<_> = about.into_iter().chain(comments).collect();
    schema.remove("oneOf");
    schema.insert("type".into(), "string".into());
    schema.insert("enum".into(), values.concat().into());
    schema.insert("description".into(), paragraphs.join("\n\n").into());
}

/// A struct with an optional flattened enum is derived as `properties` beside an `anyOf`, and generators then drop the
/// properties. The variants' fields become optional fields of the struct, and their tags one `enum`.
fn hoist_flattened_enum(schema: &mut Map<String, Value>) {
    let variants = schema.get("anyOf").and_then(|either| either[0]["oneOf"].as_array()).cloned();
    let (Some(variants), Some(properties)) = (variants, schema.get_mut("properties")) else { return };
    for (name, field) in variants.iter().filter_map(|variant| variant["properties"].as_object()).flatten() {
        properties[name] = match (listed_strings(&properties[name]), listed_strings(field)) {
            (Some(known), Some(more)) => json!({"type": "string", "enum": ([known, more].concat())}),
            _ => field.clone(),
        };
    }
    schema.remove("anyOf");
}
