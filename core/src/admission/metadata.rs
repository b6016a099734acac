//! Whether the name, labels and annotations are ones that Kubernetes takes.
//!
//! The API server checks this too, but after the mutating webhook and with a status of 422.

use serde_json::Value;

use super::size::text_size;
use crate::resources::keys;
use crate::values::error::{Code, FieldError, quote};
use crate::values::names;

const MAX_ANNOTATION_BYTES: usize = 256 * 1024;
const LABEL_RULE: &str = "write up to 63 letters, digits, hyphens, dots and underscores";

pub(super) fn errors(metadata: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let mut malformed = |field: &str, problem: String| {
        errors.push(FieldError::new(Code::InvalidRequest, format!("metadata.{field}"), problem));
    };
    let entries = |field| metadata[field].as_object().into_iter().flatten();

    // With `generateName`, there is none yet.
    let name = metadata["name"].as_str().filter(|name| !name.is_empty());
    if let Some(name) = name.filter(|name| !names::is_object_name(name)) {
        let rule = "write up to 253 lower-case letters, digits, hyphens and dots";
        malformed("name", format!("{} cannot be a name; {rule}", quote(name)));
    }
    for (key, value) in entries("labels") {
        let value = value.as_str().unwrap_or_default();
        let is_stamped = [keys::CHALLENGE_LABEL, keys::TEAM_LABEL].contains(&key.as_str());
        if !names::is_label_key(key) {
            malformed("labels", format!("cannot have the key {}; {LABEL_RULE}", quote(key)));
        } else if !(value.is_empty() || is_stamped || names::is_label_value(value)) {
            let problem = format!("{} cannot be a label's value; {LABEL_RULE}", quote(value));
            malformed(&format!("labels.{key}"), problem);
        }
    }
    for (key, _) in entries("annotations").filter(|(k, _)| !names::is_label_key(&k.to_lowercase()))
    {
        malformed("annotations", format!("cannot have the key {}; {LABEL_RULE}", quote(key)));
    }
    if text_size(&metadata["annotations"], |_| true) > MAX_ANNOTATION_BYTES {
        malformed(
            "annotations",
            "hold over 256 KiB; remove some, or apply with --server-side".to_owned(),
        );
    }
    errors
}
