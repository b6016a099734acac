//! The generated reference pages. `UPDATE_MANIFESTS=1 cargo test --workspace drift` rewrites them.

mod chart_values;
mod commands;
mod resources;

use std::collections::BTreeMap;
use std::fs;

use kimo_tests::workspace;
use serde_json::Value;

use crate::chart::assert_holds;

#[tokio::test]
async fn the_reference_pages_match_their_sources() {
    for (file, source, blocks) in [
        ("resources.md", "manifests/crds", resources::page()),
        ("commands.md", "the plugin's --help", commands::page().await),
        ("chart-values.md", "the chart's values and their schema", chart_values::page()),
    ] {
        let page = format!(
            "<!-- Generated from {source} by `UPDATE_MANIFESTS=1 cargo test --workspace drift`. -->\
             \n\n{}\n",
            blocks.join("\n\n"),
        );
        assert_holds(&workspace::root().join("docs/reference").join(file), &page);
    }
}

/// Reads a YAML or JSON file of the repository.
fn read(path: &str) -> Value {
    serde_saphyr::from_str(&fs::read_to_string(workspace::root().join(path)).unwrap()).unwrap()
}

/// The properties of an object's schema, sorted by name.
fn properties(schema: &Value) -> BTreeMap<&str, &Value> {
    let all = schema["properties"].as_object().into_iter().flatten();
    all.map(|(name, property)| (name.as_str(), property)).collect()
}

fn table<const N: usize>(headings: [&str; N], rows: &[[String; N]]) -> String {
    let mut lines = vec![format!("| {} |", headings.join(" | ")), "|---".repeat(N) + "|"];
    for row in rows {
        let cells = row.each_ref().map(|cell| cell.replace('|', "\\|").replace('\n', " "));
        lines.push(format!("| {} |", cells.join(" | ")));
    }
    lines.join("\n")
}
