//! The folders of this crate are layers, and none imports a higher one.

#![allow(clippy::unwrap_used, reason = "all of this is tests")]

use std::fs;
use std::path::{Path, PathBuf};

/// From the lowest to the highest.
const LAYERS: [&str; 14] = [
    "values",
    "resources",
    "validation",
    "lifetime",
    "context",
    "ctf",
    "instance",
    "marks",
    "policy",
    "render",
    "quota",
    "plan",
    "history",
    "admission",
];

/// The source files under `folder`, less those that hold only tests.
fn sources(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let entries = entries.filter(|path| path.file_stem().is_some_and(|stem| stem != "tests"));
    entries.flat_map(|path| if path.is_dir() { sources(&path) } else { vec![path] }).collect()
}

/// What follows each `crate::` in `source` and is neither `layer` nor a lower one. The crate's own
/// re-exports count too, as they would hide where an item comes from.
fn forbidden_imports<'a>(layer: &str, source: &'a str) -> Vec<&'a str> {
    let allowed = &LAYERS[..=LAYERS.iter().position(|it| *it == layer).unwrap()];
    let product = source.split("#[cfg(test)]\nmod tests {").next().unwrap();
    let code = product.lines().filter(|line| !line.trim_start().starts_with("//"));
    code.flat_map(|line| line.split("crate::").skip(1))
        .flat_map(|path| match path.strip_prefix('{') {
            Some(list) => list.split(", ").collect(),
            None => vec![path],
        })
        .map(|path| path.split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap())
        .filter(|first| !allowed.contains(first))
        .collect()
}

#[test]
fn no_layer_imports_a_higher_one() {
    let mut found = Vec::new();
    for entry in fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join("src")).unwrap() {
        let path = entry.unwrap().path();
        let name = path.file_name().unwrap().to_str().unwrap();
        if ["lib.rs", "fixtures"].contains(&name) {
            continue;
        }
        assert!(LAYERS.contains(&name), "{name} is in no layer");
        for file in sources(&path) {
            let source = fs::read_to_string(&file).unwrap();
            let imports = forbidden_imports(name, &source).into_iter();
            found.extend(
                imports.map(|import| format!("{} imports crate::{import}", file.display())),
            );
        }
    }
    assert!(found.is_empty(), "{found:#?}");
}

#[test]
fn the_rules_of_a_lifetime_name_no_kind() {
    for file in sources(&Path::new(env!("CARGO_MANIFEST_DIR")).join("src/lifetime")) {
        let source = fs::read_to_string(&file).unwrap();
        let imports = source.lines().filter_map(|line| line.strip_prefix("use crate::resources::"));
        for import in imports {
            let is_plain = import.starts_with("keys") || import == "PolicyMode;";
            assert!(is_plain, "{} imports {import}", file.display());
        }
    }
}

#[test]
fn a_higher_layer_and_a_re_export_are_both_found() {
    let source =
        "use crate::values::time;\nuse crate::{resources, plan};\nlet _ = crate::Phase::all();";
    assert_eq!(forbidden_imports("resources", source), ["plan", "Phase"]);
}
