//! Whether all the text in an object is text that kubectl can print. See [`crate::printable`].

use serde_json::Value;

use super::document::child_path;
use crate::printable::is_unprintable;
use crate::{Code, Fault};

/// These only repeat other fields, and tools add them to an object that is stored already.
const COPIES: [&str; 2] = [
    "metadata.managedFields",
    "metadata.annotations.kubectl.kubernetes.io/last-applied-configuration",
];

/// One fault for each key or value with an unprintable character.
pub(super) fn faults(object: &Value) -> Vec<Fault> {
    let mut faults = Vec::new();
    for part in ["metadata", "spec"] {
        walk(&object[part], part, &mut faults);
    }
    faults
}

fn walk(value: &Value, path: &str, faults: &mut Vec<Fault>) {
    match value {
        _ if COPIES.contains(&path) => {}
        Value::String(text) => faults.extend(fault(path, text)),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                walk(item, &format!("{path}[{index}]"), faults);
            }
        }
        Value::Object(fields) => {
            for (key, field) in fields {
                let path = child_path(path, key);
                faults.extend(fault(&path, key));
                walk(field, &path, faults);
            }
        }
        _ => {}
    }
}

/// Never repeats the text, which may be a flag.
fn fault(path: &str, text: &str) -> Option<Fault> {
    let code_point = u32::from(text.chars().find(|c| is_unprintable(*c))?);
    let problem = format!(
        "has the unprintable character U+{code_point:04X}, which breaks `kubectl get -o yaml`; \
         remove it"
    );
    Some(Fault::new(Code::InvalidRequest, path, problem))
}
