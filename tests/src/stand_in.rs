//! Stand-ins for the CRDs of other projects.

use serde_json::{Value, json};

/// A definition of `kind` that takes any spec and status, in place of its makers' own.
pub fn stand_in_crd(kind: &str, api_version: &str) -> Value {
    let (group, version) = api_version.split_once('/').unwrap_or_default();
    let plural = match kind.to_lowercase() {
        name if name.ends_with('s') => format!("{name}es"),
        name if name.ends_with("cy") => name.replace("cy", "cies"),
        name => format!("{name}s"),
    };
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in"},
        },
        "spec": {
            "group": group,
            "scope": if kind.ends_with("Class") { "Cluster" } else { "Namespaced" },
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "subresources": {"status": {}},
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
