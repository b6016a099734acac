//! Lifetimes for objects of other kinds.

mod expiry;
mod plugin;
mod policies;
mod safety;

use anyhow::ensure;
use kimo_core::extension::{Change, Request};
use kimo_core::keys::{LIFETIME_ANNOTATION, REQUEST_ANNOTATION};
use kimo_core::time::{self, Time};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, eventually};

/// A ConfigMap, or with another `kind` of the core group that, with this TTL.
pub(crate) fn marked(kind: &str, name: &str, ttl: Option<&str>) -> Value {
    let annotations = ttl.map(|ttl| json!({"kimo.io/ttl": ttl}));
    json!({"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "annotations": annotations}})
}

/// The merge patch that asks for `change`, as the plugin sends it.
fn asking(change: Change) -> Value {
    let request = Request::new(fastrand::u64(..).to_string(), change).to_annotation();
    json!({"metadata": {"annotations": {REQUEST_ANNOTATION: request}}})
}

fn deadline_of(object: &Value) -> Option<Time> {
    let life: Value =
        serde_json::from_str(object["metadata"]["annotations"][LIFETIME_ANNOTATION].as_str()?)
            .unwrap();
    life["deadline"].as_str().map(|text| time::parse(text).unwrap())
}

impl Sandbox {
    async fn read(&self, object: &str) -> Option<Value> {
        let text =
            self.kubectl().stdout(["get", object, "--ignore-not-found", "-ojson"]).await.unwrap();
        serde_json::from_str(&text).ok()
    }

    async fn wait_deleted(&self, object: &str) {
        eventually(async || {
            ensure!(
                self.read(object)
                    .await
                    .is_none_or(|it| it["metadata"]["deletionTimestamp"].is_string())
            );
            Ok(())
        })
        .await;
    }

    /// Waits until an object has so many Events with this reason in `namespace`, and returns their text.
    async fn wait_events(&self, namespace: &str, name: &str, reason: &str, count: usize) -> String {
        let selector = format!("--field-selector=involvedObject.name={name},reason={reason}");
        let query = [
            "get",
            "events",
            "-n",
            namespace,
            &selector,
            r#"-ojsonpath={range .items[*]}{.message}{"\n"}{end}"#,
        ];
        let mut found = String::new();
        eventually(async || {
            found = self.kubectl().stdout(query).await?;
            ensure!(found.lines().count() >= count, "{name} has these {reason} Events: {found}");
            Ok(())
        })
        .await;
        found
    }

    /// Shows that the controller has got past the present moment, by seeing it end something.
    async fn outlive_a_witness(&self) {
        let name = format!("witness-{}", fastrand::u32(..));
        self.create(marked("ConfigMap", &name, Some("2s"))).await.accepted();
        self.wait_deleted(&format!("configmap/{name}")).await;
    }
}
