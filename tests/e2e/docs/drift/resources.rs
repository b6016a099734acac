//! The fields of each kind, from the descriptions in the CRDs.

use serde_json::Value;

use super::{properties, read, table};

const PLURALS: [&str; 4] =
    ["challengetemplates", "challengeinstances", "challengesets", "lifecyclepolicies"];

/// Fields of Kubernetes' own types, whose parts Kubernetes documents.
const KUBERNETES_TYPES: [&str; 4] =
    ["spec.container.env", "spec.namespaceSelector", "spec.pod.tolerations", "status.conditions"];

const INTRODUCTION: &str = "\
# Resources

The fields of KIMO's kinds, as `kubectl explain` shows them. Their `apiVersion` is
`kimo.kimo.io/v1alpha1`, and [`manifests/examples`](../../manifests/examples) has each kind.";

pub(super) fn page() -> Vec<String> {
    let mut blocks = vec![INTRODUCTION.to_owned()];
    for plural in PLURALS {
        let crd = read(&format!("manifests/crds/{plural}.yaml"));
        let schema = &crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"];
        blocks.push(format!("## {}", text(&crd["spec"]["names"]["kind"])));
        blocks.push(format!("{} Scope: {}.", description(schema), text(&crd["spec"]["scope"])));
        for (name, part) in properties(schema) {
            blocks.push(table(["Field", "Type", "Meaning"], &rows(name, part)));
        }
    }
    blocks
}

/// A row for each field below `parent`, at any depth.
fn rows(parent: &str, schema: &Value) -> Vec<[String; 3]> {
    let (parent, object) = match schema.get("items") {
        Some(item) => (format!("{parent}[]"), item),
        None => (parent.to_owned(), schema),
    };
    let mut all = Vec::new();
    for (name, field) in properties(object) {
        let path = format!("{parent}.{name}");
        all.push([format!("`{path}`"), type_name(field), description(field).to_owned()]);
        if path == "spec.sidecars" || path == "spec.services" {
            let rest = "Every field of `spec.container` but `restartPolicy`.";
            let shared = &object["properties"]["container"]["properties"];
            for (name, own) in
                properties(&field["items"]).into_iter().filter(|(it, _)| shared[it].is_null())
            {
                let about = description(own).to_owned();
                all.push([format!("`{path}[].{name}`"), type_name(own), about]);
            }
            all.push([format!("`{path}[].*`"), String::new(), rest.to_owned()]);
        } else if !KUBERNETES_TYPES.contains(&path.as_str()) {
            all.extend(rows(&path, field));
        }
    }
    all
}

fn type_name(schema: &Value) -> String {
    match schema["type"].as_str() {
        Some("array") => format!("list of {}s", type_name(&schema["items"])),
        Some("object") if schema.get("additionalProperties").is_some() => "map".to_owned(),
        Some(name) => name.to_owned(),
        // A quantity is a number or a string, so its schema names no type.
        None => "quantity".to_owned(),
    }
}

fn description(schema: &Value) -> &str {
    schema["description"].as_str().unwrap_or_else(|| panic!("no description in {schema}"))
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}
