//! Reading and editing an object as JSON.

use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::error::{Code, FieldError, clip};

/// Decodes the metadata and spec of `object` together with the status of `stored`. The API server
/// ignores the status in a write, so nothing may be judged by it.
pub(crate) fn decode<K: DeserializeOwned>(
    object: &Value,
    stored: Option<&Value>,
) -> Result<K, FieldError> {
    let or_empty = |part: &Value| if part.is_null() { json!({}) } else { part.clone() };
    let parts = json!({
        "metadata": or_empty(&object["metadata"]),
        "spec": or_empty(&object["spec"]),
        "status": stored.map(|stored| &stored["status"]),
    });
    serde_json::from_value(parts).map_err(|error| {
        FieldError::new(Code::InvalidRequest, "spec", format!("is malformed: {error}"))
    })
}

/// The path of the field `key` of `parent`, for a message. The root's path is empty.
pub(crate) fn child_path(parent: &str, key: &str) -> String {
    let dot = if parent.is_empty() { "" } else { "." };
    format!("{parent}{dot}{}", clip(key, 64).escape_debug())
}

/// Whether the field at `path` is the one at `outer`, or lies inside it.
pub(crate) fn is_within(path: &str, outer: &str) -> bool {
    path.strip_prefix(outer).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[']))
}

pub(crate) fn annotation<'a>(object: &'a Value, key: &str) -> Option<&'a str> {
    object["metadata"]["annotations"][key].as_str()
}

/// Sets the field at `path`, making its parents as needed.
pub(crate) fn set(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    *slot(object, path) = value.into();
}

/// Sets the field at `path` unless the user did.
pub(crate) fn set_default(object: &mut Value, path: &[&str], value: impl Into<Value>) {
    let slot = slot(object, path);
    if slot.is_null() {
        *slot = value.into();
    }
}

/// Sets the field at `path`, or removes it for `None`.
pub(crate) fn replace(object: &mut Value, path: &[&str], value: Option<&str>) {
    if let Some(value) = value {
        set(object, path, value);
    } else if let Some((name, parents)) = path.split_last()
        && let Some(Value::Object(fields)) = parents.iter().try_fold(object, Value::get_mut)
    {
        fields.remove(*name);
    }
}

fn slot<'a>(object: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(object, |parent, name| {
        if !parent.is_object() {
            *parent = json!({});
        }
        &mut parent[*name]
    })
}
