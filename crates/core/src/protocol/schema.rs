//! The protocol as JSON Schema, made from the method table and the types in it.

use std::borrow::Cow;
use std::marker::PhantomData;

use schemars::generate::SchemaSettings;
use schemars::transform::RestrictFormats;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde_json::{Map, Value, json};

use super::{Method, Notification, VERSION, WireError};
use crate::Time;
use crate::model::Status;

/// Any line of a connection is valid by it. `$defs` has `METHOD.params` and `METHOD.result`.
pub fn schema() -> Value {
    let mut generator =
        SchemaSettings::draft2020_12().with_transform(RestrictFormats::default()).into_generator();
    let requests = super::describe_methods(&mut generator);
    let id = json!({ "type": ["number", "string", "null"] });
    let lines = json!({
        "Request": {
            "type": "object",
            "properties": { "jsonrpc": { "const": "2.0" }, "id": id },
            "required": ["method"],
            "oneOf": requests,
        },
        "Response": {
            "type": "object",
            "properties": {
                "id": id,
                "result": { "type": "object", "description": "As `METHOD.result`, for the request with this id" },
                "error": generator.subschema_for::<WireError>(),
            },
            "required": ["id"],
            "oneOf": [{ "required": ["result"] }, { "required": ["error"] }],
        },
    });
    let notification = generator.subschema_for::<Notification>();
    let mut definitions = generator.take_definitions(true);
    definitions.extend(lines.as_object().cloned().unwrap_or_default());
    json!({
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": format!("One line of the tasklane protocol, version {VERSION}"),
        "anyOf": [{ "$ref": "#/$defs/Request" }, { "$ref": "#/$defs/Response" }, notification],
        "$defs": definitions,
    })
}

/// Defines a method's parameters and result, and returns the schema of its request.
pub(super) fn describe<M: Method<Reply: JsonSchema> + JsonSchema>(
    generator: &mut SchemaGenerator,
    names_list: bool,
) -> Value {
    let mut params = M::json_schema(generator).to_value();
    for name in ["list", "key"] {
        params["properties"][name] = json!({ "type": ["string", "null"] });
    }
    if names_list {
        params["properties"]["list"]["type"] = "string".into();
        let others = params["required"].as_array().into_iter().flatten().cloned();
        params["required"] = [json!("list")].into_iter().chain(others).collect();
    }
    let (name, result) = (M::NAME, generator.subschema_for::<M::Reply>().to_value());
    let required = if params.get("required").is_some() { json!(["params"]) } else { json!([]) };
    generator
        .definitions_mut()
        .extend([(format!("{name}.params"), params), (format!("{name}.result"), result)]);
    json!({
        "properties": { "method": { "const": name }, "params": { "$ref": format!("#/$defs/{name}.params") } },
        "required": required,
    })
}

/// A record's fields, each of which `null` clears.
pub(super) struct MergePatch<T>(PhantomData<T>);

impl<T: JsonSchema> JsonSchema for MergePatch<T> {
    fn schema_name() -> Cow<'static, str> {
        format!("{}Patch", T::schema_name()).into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let nullable =
            |schema: &mut Value| *schema = json!({ "anyOf": [schema, { "type": "null" }] });
        let mut record = T::json_schema(generator);
        let fields = record.get_mut("properties").and_then(Value::as_object_mut);
        for field in fields.into_iter().flat_map(Map::values_mut) {
            field.get_mut("additionalProperties").into_iter().for_each(nullable);
            nullable(field);
        }
        record
    }
}

#[derive(JsonSchema)]
#[schemars(untagged, inline)]
#[expect(dead_code, reason = "only its schema is used")]
pub(super) enum OneOrMany<T> {
    One(T),
    Many(Option<Vec<T>>),
}

impl JsonSchema for Status {
    fn schema_name() -> Cow<'static, str> {
        "Status".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "enum": Status::ALL.map(Status::name) })
    }
}

impl JsonSchema for Time {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({ "type": "string", "format": "date-time" })
    }
}
