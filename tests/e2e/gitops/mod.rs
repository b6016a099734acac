//! Manifests that stay true under Helm, Argo CD and Flux. Where the tool itself cannot run, the real
//! kubectl plays its part.

mod applying;
mod expiry;
mod flux;
mod health;
mod helm;
mod mistakes;
mod tool;

use serde_json::{Value, json};

use crate::fixture::Sandbox;

const LONG_AGO: &str = "2020-01-01T00:00:00Z";
const FAR_AHEAD: &str = "2999-01-01T00:00:00Z";

/// A round of one challenge.
fn set(name: &str, challenge: &str, schedule: &Value) -> Value {
    manifest("ChallengeSet", name, &json!({"challenges": [challenge], "schedule": schedule}))
}

/// A policy for this sandbox alone.
fn policy(sandbox: &Sandbox, mut spec: Value) -> Value {
    let labels = json!({"kubernetes.io/metadata.name": sandbox.namespace});
    spec["namespaceSelector"] = json!({"matchLabels": labels});
    manifest("LifecyclePolicy", &sandbox.namespace, &spec)
}

fn manifest(kind: &str, name: &str, spec: &Value) -> Value {
    let version = "kimo.kimo.io/v1alpha1";
    json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}
