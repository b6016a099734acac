//! Whether each field is one that the schema declares, with the type that it declares.
//!
//! The API server checks types too, but after the mutating webhook and with a status of 422.

use std::sync::LazyLock;

pub(super) use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::JSONSchemaProps as Schema;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    JSONSchemaPropsOrArray, JSONSchemaPropsOrBool,
};
use serde_json::{Value, json};

use crate::resources::{
    ChallengeInstance, ChallengeSet, ChallengeTemplate, LifecyclePolicy, schema,
};
use crate::validation::expiry::{duration_error, time_error};
use crate::values::document::child_path;
use crate::values::error::{Code, FieldError, quote};
use crate::values::suggest;

pub(super) static INSTANCE: LazyLock<Schema> = LazyLock::new(schema::of_spec::<ChallengeInstance>);
pub(super) static TEMPLATE: LazyLock<Schema> = LazyLock::new(schema::of_spec::<ChallengeTemplate>);
pub(super) static SET: LazyLock<Schema> = LazyLock::new(schema::of_spec::<ChallengeSet>);
pub(super) static POLICY: LazyLock<Schema> = LazyLock::new(schema::of_spec::<LifecyclePolicy>);

const DURATION_FIELDS: [&str; 6] =
    ["ttl", "ttlOverride", "startupTimeout", "minTTL", "maxLifetime", "extendWindow"];
const TIME_FIELDS: [&str; 5] = ["expiresAt", "extendedUntil", "shutdownTime", "startAt", "endAt"];

const UNKNOWN: &str = "is an unknown field";
const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];

/// Converts or removes each value of the wrong type in the spec of `object`, so that the rest can be
/// judged, and says what it should be. It also names each unknown field, which decoding skips.
pub(super) fn prune_type_mismatches(object: &mut Value, schema: &Schema) -> Vec<FieldError> {
    let names = object.as_object().into_iter().flat_map(|fields| fields.keys());
    let mut errors: Vec<_> = (names.filter(|name| !TOP_FIELDS.contains(&name.as_str())))
        .map(|name| {
            let in_spec = || Some(format!("spec.{}", meant(schema, name)?));
            let meant = suggest::closest(name, TOP_FIELDS).map(str::to_owned).or_else(in_spec);
            unknown(&child_path("", name), meant)
        })
        .collect();
    if let Some(spec) = object.get_mut("spec").filter(|spec| !spec.is_null())
        && !check_schema(spec, schema, "spec", &mut errors)
    {
        *spec = json!({});
    }
    errors
}

/// Whether `value` has the right type or was converted to it. The same is done for all it holds.
fn check_schema(
    value: &mut Value,
    schema: &Schema,
    path: &str,
    errors: &mut Vec<FieldError>,
) -> bool {
    match (schema.type_.as_deref(), &mut *value) {
        (None, _) | (Some("string"), Value::String(_)) | (Some("boolean"), Value::Bool(_)) => {}
        (Some("integer"), Value::Number(number)) if number.is_i64() => {}
        // The API server takes a null field as absent.
        (Some("object"), Value::Object(fields)) => fields.retain(|name, field| {
            let path = child_path(path, name);
            !field.is_null()
                && if let Some(schema) = of_field(schema, name) {
                    check_schema(field, schema, &path, errors)
                } else {
                    errors.push(unknown(&path, meant(schema, name)));
                    true
                }
        }),
        (Some("array"), Value::Array(items)) => {
            let Some(JSONSchemaPropsOrArray::Schema(schema)) = &schema.items else { return true };
            for (index, item) in items.iter_mut().enumerate() {
                // A blank takes the place of a value of the wrong type, so that later items keep their numbers.
                if !check_schema(item, schema, &format!("{path}[{index}]"), errors) {
                    *item = blank(schema);
                }
            }
        }
        (Some(expected), _) => {
            errors.push(type_mismatch(path, value, expected));
            let Some(meant) = converted(value, expected) else { return false };
            *value = meant;
        }
    }
    true
}

/// `value` with quotes added or removed, if that gives it the `expected` type. Removing the value
/// would make the fields that depend on it look wrong.
fn converted(value: &Value, expected: &str) -> Option<Value> {
    match (expected, value) {
        ("string", Value::Number(_) | Value::Bool(_)) => Some(value.to_string().into()),
        ("integer", Value::String(text)) => text.parse::<i64>().ok().map(Value::from),
        ("boolean", Value::String(text)) => text.parse::<bool>().ok().map(Value::from),
        _ => None,
    }
}

/// An empty value of the type that `schema` declares.
fn blank(schema: &Schema) -> Value {
    match schema.type_.as_deref() {
        Some("string") => json!(""),
        Some("integer") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        _ => json!({}),
    }
}

fn of_field<'a>(schema: &'a Schema, name: &str) -> Option<&'a Schema> {
    match &schema.additional_properties {
        Some(JSONSchemaPropsOrBool::Schema(of_values)) => Some(of_values),
        _ => schema.properties.as_ref()?.get(name),
    }
}

/// The field that `name` is a slip for: one beside it, or the same one a level further in.
fn meant(schema: &Schema, name: &str) -> Option<String> {
    let fields = schema.properties.as_ref()?;
    if name == "securityContext" && fields.contains_key("security") {
        return Some("security".to_owned());
    }
    let holds_it = |field: &Schema| field.properties.as_ref().is_some_and(|f| f.contains_key(name));
    match fields.iter().find(|(_, field)| holds_it(field)) {
        Some((parent, _)) => Some(format!("{parent}.{name}")),
        None => suggest::closest(name, fields.keys().map(String::as_str)).map(str::to_owned),
    }
}

fn unknown(path: &str, meant: Option<String>) -> FieldError {
    let advice = meant.map_or("remove it".to_owned(), |name| format!("did you mean \"{name}\"?"));
    FieldError::new(Code::InvalidRequest, path, format!("{UNKNOWN}; {advice}"))
}

pub(super) fn is_unknown_field(error: &FieldError) -> bool {
    error.problem.starts_with(UNKNOWN)
}

fn type_mismatch(path: &str, value: &Value, expected: &str) -> FieldError {
    let is_scalar = value.is_number() || value.is_boolean();
    // Quotes alone would not mend `ttl: 30`.
    let (name, text) = (path.rsplit('.').next().unwrap_or(path), value.to_string());
    let number = value.is_number().then_some(text.as_str());
    let unquotable = duration_error(path, number.filter(|_| DURATION_FIELDS.contains(&name)))
        .or_else(|| time_error(path, number.filter(|_| TIME_FIELDS.contains(&name))));

    let found = match value {
        Value::Null => "empty".to_owned(),
        Value::Bool(_) => format!("the boolean {text}"),
        Value::Number(_) => format!("the number {text}"),
        Value::String(text) => format!("the text {}", quote(text)),
        Value::Array(_) => "a list".to_owned(),
        Value::Object(_) => "a map".to_owned(),
    };
    let wanted = match expected {
        "string" if is_scalar => "text; quote it",
        "string" => "text",
        "integer" => "a whole number, with no quotes",
        "boolean" => "true or false, with no quotes",
        "array" => "a list",
        _ => "a map",
    };
    if name == "mode" && path != "spec.mode" && value.is_number() {
        return FieldError::new(
            Code::InvalidRequest,
            path,
            "is a number; write it in quotes, like \"0400\"",
        );
    }
    unquotable.unwrap_or_else(|| {
        FieldError::new(Code::InvalidRequest, path, format!("is {found} but must be {wanted}"))
    })
}
