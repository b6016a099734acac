//! The chart's values, with defaults from `values.yaml` and descriptions from its schema.

use serde_json::Value;

use super::{properties, read, table};

const HEADINGS: [&str; 3] = ["Value", "Default", "Meaning"];
const SERVERS: [&str; 3] = ["controller", "webhook", "api"];

const INTRODUCTION: &str = "\
# Chart values

The chart refuses any other value. [Installing](../tasks/install.md) shows how to set them.";

pub(super) fn page() -> Vec<String> {
    let values = read("manifests/chart/values.yaml");
    let schema = read("manifests/chart/values.schema.json");
    let shared = properties(&schema["properties"]["controller"]);

    let mut rows = Vec::new();
    for (name, property) in properties(&schema) {
        let mut property = property.clone();
        if SERVERS.contains(&name) {
            let own = property["properties"].as_object_mut().unwrap();
            own.retain(|key, _| !shared.contains_key(key.as_str()));
        }
        rows.extend(rows_of(name, &property, &values[name]));
    }
    let shared_rows: Vec<_> = (shared.keys())
        .map(|name| {
            let description = schema["definitions"][name]["description"].as_str();
            let description = description.unwrap_or_else(|| panic!("{name} has no description"));
            [format!("`{name}`"), server_defaults(&values, name), description.to_owned()]
        })
        .collect();
    vec![
        INTRODUCTION.to_owned(),
        table(HEADINGS, &rows),
        "## Each server\n\n`controller`, `webhook` and `api` each take these.".to_owned(),
        table(HEADINGS, &shared_rows),
    ]
}

/// One row for a value that has a description, and otherwise the rows of its properties.
fn rows_of(path: &str, schema: &Value, default: &Value) -> Vec<[String; 3]> {
    if let Some(description) = schema["description"].as_str() {
        return vec![[format!("`{path}`"), format_default(default), description.to_owned()]];
    }
    assert!(schema["properties"].is_object(), "{path} has no description in values.schema.json");
    let all = properties(schema).into_iter();
    all.flat_map(|(name, inner)| rows_of(&format!("{path}.{name}"), inner, &default[name]))
        .collect()
}

/// The default that all servers have for `name`, or each server's if they differ.
fn server_defaults(values: &Value, name: &str) -> String {
    let default = |server: &str| format_default(&values[server][name]);
    if SERVERS.iter().all(|server| default(server) == default("controller")) {
        default("controller")
    } else {
        SERVERS.map(|server| format!("{server}: {}", default(server))).join(", ")
    }
}

fn format_default(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if !text.is_empty() => format!("`{text}`"),
        other => format!("`{other}`"),
    }
}
