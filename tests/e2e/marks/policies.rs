//! Policies for other kinds, and seeing that a policy works.

use anyhow::ensure;
use k8s_openapi::api::core::v1::ConfigMap;
use kimo_core::extension::Change;
use serde_json::{Value, json};

use super::{asking, deadline_of, marked};
use crate::fixture::{Sandbox, assert_mentions, eventually, template, wait_metric};

impl Sandbox {
    /// Writes a policy for this namespace, and returns its warnings.
    async fn write_policy(&self, mut spec: Value) -> String {
        if spec["namespaceSelector"].is_null() {
            spec["namespaceSelector"] =
                json!({"matchLabels": {"kubernetes.io/metadata.name": self.namespace}});
        }
        let policy = json!({"apiVersion": "kimo.kimo.io/v1alpha1", "kind": "LifecyclePolicy", "metadata": {"name": self.namespace}, "spec": spec});
        let output = self.kubectl().stdin(policy.to_string()).run(["apply", "-f-"]).await.unwrap();
        assert_eq!(output.code, 0, "{output:?}");
        output.stderr
    }

    async fn wait_policy_status(&self, namespaces: u32, violations: u32) -> Value {
        let mut status = Value::Null;
        eventually(async || {
            let mut policy =
                self.read(&format!("lifecyclepolicy/{}", self.namespace)).await.unwrap();
            status = policy["status"].take();
            ensure!(status["observedGeneration"] == policy["metadata"]["generation"], "{status}");
            ensure!(
                status["namespaceCount"] == namespaces && status["violations"] == violations,
                "{status}"
            );
            Ok(())
        })
        .await;
        status
    }
}

#[tokio::test]
async fn a_policy_stamps_and_binds_new_objects_and_gives_no_old_one_a_deadline() {
    let sandbox = Sandbox::with_expiry().await;
    sandbox.create(marked("ConfigMap", "old", None)).await.accepted();
    sandbox.create(marked("ConfigMap", "long", Some("9d"))).await.accepted();
    let spec = json!({"kinds": ["configmaps"], "defaults": {"ttl": "1h"}, "limits": {"maxLifetime": "1d"}});
    assert_mentions(sandbox.write_policy(spec).await, &["already broken by configmaps", "/long"]);
    let status = sandbox.wait_policy_status(1, 1).await;
    assert_eq!(status["namespaces"], json!([sandbox.namespace]));

    let stamped = sandbox.create(marked("ConfigMap", "new", None)).await.accepted();
    assert!(
        stamped["metadata"]["annotations"]["kimo.io/ttl"] == "1h"
            && deadline_of(&stamped).is_some()
    );
    let unmark = json!({"metadata": {"annotations": {"kimo.io/ttl": null}}});
    for patch in [unmark, asking(Change::By("1d".into()))] {
        sandbox.patch::<ConfigMap>("new", patch).await.refused("policy_violation");
    }
    let edited = sandbox.patch::<ConfigMap>("old", json!({"data": {"a": "b"}})).await.accepted();
    assert_eq!(deadline_of(&edited), None);
    // It is not about instances.
    sandbox.template("web", json!({"ttl": "9d"})).await;
}

#[tokio::test]
async fn a_policy_says_what_it_selects_and_what_breaks_it_and_warn_mode_leaves_an_event() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "3h"})).await;
    sandbox.run_instance("alpha", json!({})).await;
    let nowhere = json!({"namespaceSelector": {"matchLabels": {"tier": "misspelt"}}});
    assert_mentions(sandbox.write_policy(nowhere).await, &["selects no namespace"]);
    assert_mentions(&sandbox.wait_policy_status(0, 0).await["message"], &["selects no namespace"]);
    assert_mentions(
        sandbox.write_policy(json!({"kinds": ["secrets"]})).await,
        &["expiry.kinds lacks"],
    );

    let warnings =
        sandbox.write_policy(json!({"mode": "Warn", "limits": {"maxLifetime": "2h"}})).await;
    assert_mentions(
        warnings,
        &["already broken by instance", "/alpha", "already broken by template"],
    );
    sandbox.wait_policy_status(1, 2).await;
    let series = format!(r#"kimo_policy_violations{{policy="{}"}}"#, sandbox.namespace);
    wait_metric(&sandbox.cluster.controller_admin_url(), &series, |count| count == Some(2)).await;
    sandbox.instance("beta", json!({"ttlOverride": "5h"})).await;
    assert_mentions(
        sandbox.wait_events(&sandbox.namespace, "beta", "PolicyViolation", 1).await,
        &["maxLifetime"],
    );
}

#[tokio::test]
async fn forbidding_secrets_leaves_a_template_only_its_flag() {
    let sandbox = Sandbox::new().await;
    sandbox.write_policy(json!({"limits": {"forbid": ["secrets"]}})).await;
    sandbox.wait_policy_status(1, 0).await;
    let reading = |name, key| {
        let env = json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": name, "key": key}}}]);
        json!({"flagSecretRef": {"name": "own"}, "container": {"env": env}})
    };
    sandbox.template("good", reading("own", "flag")).await;
    let disguised = json!({"flagSecretRef": {"name": "wildcard"}, "flag": {"key": "tls.key"}});
    for spec in [reading("wildcard", "flag"), reading("own", "key"), disguised] {
        sandbox.create(template("bad", spec)).await.refused("policy_violation");
    }
}
