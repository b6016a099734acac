//! Whether all the text in an object is text that kubectl can print. See [`crate::values::printable`].

use serde_json::Value;

use crate::values::document::child_path;
use crate::values::error::{Code, FieldError};
use crate::values::printable::is_unprintable;

/// These only repeat other fields, and tools add them to an object that is stored already.
const COPIES: [&str; 2] = [
    "metadata.managedFields",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// One error for each key or value with an unprintable character.
pub(super) fn errors(object: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for part in ["metadata", "spec"] {
        walk(&object[part], part, &mut errors);
    }
    errors
}

fn walk(value: &Value, path: &str, errors: &mut Vec<FieldError>) {
    match value {
        _ if COPIES.contains(&path) => {}
        Value::String(text) => errors.extend(error(path, text)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                walk(item, &format!("{path}[{index}]"), errors);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let path = child_path(path, key);
                errors.extend(error(&path, key));
                walk(field, &path, errors);
            }
        }
        _ => {}
    }
}

/// Never repeats the text, which may be a flag.
fn error(path: &str, text: &str) -> Option<FieldError> {
    let code_point = u32::from(text.chars().find(|c| is_unprintable(*c))?);
    let problem = format!(
        "has the unprintable character U+{code_point:04X}, which breaks `kubectl get -o yaml`; \
         remove it"
    );
    Some(FieldError::new(Code::InvalidRequest, path, problem))
}
