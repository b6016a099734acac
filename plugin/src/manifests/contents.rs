//! From the bytes of a file to its objects.

use serde_json::Value;

use super::problem::Problem;
use super::tree::Node;
use super::yaml;

const SAVE_AS_UTF8: &str = "save the file as UTF-8";

/// All that one file holds.
#[derive(Debug)]
pub(crate) struct Contents {
    /// Each document that is not empty, with the items of a `List` in its place.
    pub(crate) manifests: Vec<Manifest>,
    /// What kubectl accepts in silence, and the author is unlikely to have meant.
    pub(crate) warnings: Vec<Problem>,
}

/// One document, which need not be a Kubernetes object.
#[derive(Debug)]
pub(crate) struct Manifest {
    /// The JSON that kubectl makes of it.
    pub(crate) object: Value,
    root: Node,
}

impl Manifest {
    /// The line of a field such as `spec.env[0].name`, or else of its nearest parent.
    pub(crate) fn line_of(&self, field: &str) -> usize {
        self.root.line_of(field)
    }
}

/// Reads a whole file, or says why kubectl could not.
pub(crate) fn parse(bytes: &[u8]) -> Result<Contents, Problem> {
    // As for kubectl, it is UTF-8 unless a byte order mark says UTF-16.
    let (text, encoding, is_lossy) = encoding_rs::UTF_8.decode(bytes);
    let line_at = |offset| 1 + text[..offset].matches('\n').count();
    if let Some(offset) = text.find(|c: char| c < ' ' && !matches!(c, '\t' | '\n' | '\r')) {
        let message = format!("there is a control character; remove it, or {SAVE_AS_UTF8}");
        return Err(Problem::at(line_at(offset), message));
    }
    let (mut manifests, mut warnings) = (Vec::new(), Vec::new());
    if is_lossy && let Some(offset) = text.find(char::REPLACEMENT_CHARACTER) {
        let loss = format!("a character is not {}, so kubectl cannot read it", encoding.name());
        warnings.push(Problem::at(line_at(offset), format!("{loss}; {SAVE_AS_UTF8}")));
    }
    // Files that `cat` has joined keep their byte order marks.
    for root in yaml::documents(&text.replace("\n\u{feff}", "\n"))? {
        root.warn_of_duplicates(&mut warnings);
        match (Manifest { object: root.to_json(), root }) {
            Manifest { object: Value::Null, .. } => {}
            list if is_list(&list.object) => manifests.extend(items(list)?),
            single => manifests.push(single),
        }
    }
    Ok(Contents { manifests, warnings })
}

fn is_list(object: &Value) -> bool {
    let kind = object["kind"].as_str().unwrap_or_default();
    kind == "List" || (kind.ends_with("List") && object.get("items").is_some())
}

fn items(mut list: Manifest) -> Result<Vec<Manifest>, Problem> {
    let line = list.line_of("items");
    let objects = match list.object.get_mut("items").map(Value::take) {
        Some(Value::Array(objects)) => objects,
        Some(Value::Null) => Vec::new(),
        _ => return Err(Problem::at(line, "a List needs a list of objects under \"items\"")),
    };
    let (Some(version), Some(kind)) =
        (list.object["apiVersion"].as_str(), list.object["kind"].as_str())
    else {
        return Err(Problem::at(list.line_of(""), "a List needs \"apiVersion: v1\""));
    };
    let item = |(mut object, root): (Value, Node)| {
        if !object.is_object() || is_list(&object) {
            return Err(Problem::at(root.line, "each item of a List must be a single object"));
        }
        // The API server leaves these out of the items of a list of one kind.
        if object["apiVersion"].is_null() && object["kind"].is_null() && kind != "List" {
            object["apiVersion"] = version.into();
            object["kind"] = kind.strip_suffix("List").into();
        }
        Ok(Manifest { object, root })
    };
    objects.into_iter().zip(list.root.into_items("items")).map(item).collect()
}
