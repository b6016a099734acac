//! `doctor --live` where no container runs. `cargo real-cluster` sees it pass and fail.

use serde_json::json;

use super::kimo;
use crate::fixture::{Sandbox, assert_mentions, eventually};

#[tokio::test]
async fn a_trial_that_is_refused_halfway_fails_with_the_cause_and_leaves_nothing() {
    let sandbox = Sandbox::private().await;
    let labels = json!({"app": "kimo"});
    let pod = json!({"containers": [{"name": "controller", "image": "example.org/kimo:1"}]});
    let objects = [
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "kimo-controller", "namespace": "kimo-system"},
            "spec": {"replicas": 0, "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels}, "spec": pod}},
        }),
        json!({
            "apiVersion": "kimo.kimo.io/v1alpha1",
            "kind": "LifecyclePolicy",
            "metadata": {"name": "ours"},
            "spec": {"limits": {"allowedRegistries": ["example.net"]}},
        }),
    ];
    let kubectl = sandbox.cluster.control_plane().kubectl();
    kubectl.apply(&objects).await.unwrap();
    let output = kimo(&sandbox.kubectl(), "doctor --live").await;
    assert_eq!(output.code, 1);
    assert_mentions(
        output.stdout,
        &["the test pods did not run", "example.org/kimo:1", "example.net"],
    );
    eventually(async || {
        let left = sandbox
            .kubectl()
            .stdout(["get", "challengeinstances,challengetemplates,pods", "-oname"])
            .await?;
        anyhow::ensure!(left.is_empty(), "{left}");
        Ok(())
    })
    .await;
}
