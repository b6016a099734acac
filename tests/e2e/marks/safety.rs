//! What KIMO must never delete, and never block.

use std::collections::BTreeMap;

use chrono::{TimeDelta, Utc};
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kimo_core::context::{Policies, Requester};
use kimo_core::extension::Change;
use kimo_core::marks::{KEY_SECRET, SigningKey, Write};
use kimo_tests::Rights;
use kube::Api;
use serde_json::{Value, json};

use super::{asking, marked};
use crate::fixture::{Sandbox, assert_mentions, eventually, tracked, wait_metric};

fn mark(ttl: &str) -> Value {
    json!({"metadata": {"annotations": {"kimo.io/ttl": ttl}}})
}

#[tokio::test]
async fn whoever_may_only_annotate_may_extend_but_neither_mark_nor_shorten() {
    let sandbox = Sandbox::with_expiry().await;
    let rules =
        json!([{"apiGroups": [""], "resources": ["configmaps"], "verbs": ["get", "patch"]}]);
    let editor =
        sandbox.kubectl().kubeconfig(sandbox.account("editor", Rights::Namespace(rules)).await);
    sandbox.create(marked("ConfigMap", "plain", None)).await.accepted();
    sandbox.create(marked("ConfigMap", "timed", Some("1h"))).await.accepted();
    for (name, patch, is_allowed) in [
        ("plain", mark("1s"), false),
        ("plain", asking(Change::ExpireIn("1s".into())), false),
        ("timed", asking(Change::ExpireIn("1s".into())), false),
        ("timed", asking(Change::By("1h".into())), true),
    ] {
        let output = editor
            .run(["patch", "configmap", name, "--type=merge", "-p", &patch.to_string()])
            .await
            .unwrap();
        assert_eq!(output.code == 0, is_allowed, "{output:?}");
        assert_eq!(output.stderr.contains("which you may not do"), !is_allowed, "{output:?}");
    }
}

#[tokio::test]
async fn the_clusters_own_namespaces_and_what_instances_own_cannot_be_marked_or_go_with_a_namespace()
 {
    let sandbox = Sandbox::with_expiry().await;
    sandbox.template("web", json!({})).await;
    sandbox.run_instance("alpha", json!({})).await;
    for object in
        ["namespace/default", "namespace/kube-public", "namespace/kimo-system", "deployment/alpha"]
    {
        let output = sandbox.kubectl().run(["annotate", object, "kimo.io/ttl=1s"]).await.unwrap();
        assert_mentions(output.stderr, &["invalid_request", "cannot be set"]);
    }
    let namespace = format!("namespace/{}", sandbox.namespace);
    sandbox.kubectl().stdout(["annotate", &namespace, "kimo.io/ttl=1s"]).await.unwrap();
    assert_mentions(
        sandbox.wait_events("default", &sandbox.namespace, "ExpiryHeld", 1).await,
        &["live instances"],
    );
    sandbox.cut_short("alpha").await;
    sandbox.wait_deleted(&namespace).await;
}

#[tokio::test]
async fn an_inherited_mark_and_one_that_gitops_would_undo_are_reported_and_delete_nothing() {
    let sandbox = Sandbox::with_expiry().await;
    let reply = sandbox.create(tracked(marked("ConfigMap", "synced", Some("1s")))).await;
    assert_mentions(reply.warnings.join(""), &["Argo CD", r#"mark the Application "ctf" instead"#]);
    sandbox.wait_events(&sandbox.namespace, "synced", "MarkIgnored", 1).await;

    let (labels, mut deployment) = (json!({"app": "a"}), marked("Deployment", "a", Some("1h")));
    let pod = json!({"metadata": {"labels": labels}, "spec": {"containers": [{"name": "a", "image": "a"}]}});
    deployment["apiVersion"] = json!("apps/v1");
    deployment["spec"] =
        json!({"replicas": 0, "selector": {"matchLabels": labels}, "template": pod});
    sandbox.create(deployment).await.accepted();
    let mut child = String::new();
    eventually(async || {
        child = sandbox
            .kubectl()
            .stdout(["get", "replicasets", "-ojsonpath={.items[0].metadata.name}"])
            .await?;
        Ok(())
    })
    .await;
    let report = sandbox.wait_events(&sandbox.namespace, &child, "MarkIgnored", 1).await;
    assert_mentions(report, &[r#"belongs to the Deployment "a""#]);
    sandbox.outlive_a_witness().await;
    assert!(sandbox.read("configmap/synced").await.is_some());
}

#[tokio::test]
async fn a_dead_webhook_blocks_only_marks_and_what_was_written_without_it_has_no_effect() {
    let sandbox = Sandbox::private_with_expiry().await;
    let genuine = sandbox.create(marked("ConfigMap", "genuine", Some("1h"))).await.accepted();
    sandbox.cluster.webhook().kill();
    sandbox.create(marked("ConfigMap", "plain", None)).await.accepted();
    sandbox.patch::<ConfigMap>("genuine", json!({"data": {"a": "b"}})).await.accepted();
    assert_eq!(sandbox.patch::<ConfigMap>("plain", mark("1s")).await.status, 500);

    sandbox.cluster.remove_admission().await.unwrap();
    sandbox.patch::<ConfigMap>("plain", mark("1s")).await.accepted();
    let mut life: Value = serde_json::from_str(
        genuine["metadata"]["annotations"]["kimo.io/lifetime"].as_str().unwrap(),
    )
    .unwrap();
    life["deadline"] = json!("2020-01-01T00:00:00Z");
    let forgery = json!({"metadata": {"annotations": {"kimo.io/lifetime": life.to_string()}}});
    sandbox.patch::<ConfigMap>("genuine", forgery).await.accepted();
    for name in ["plain", "genuine"] {
        assert_mentions(
            sandbox.wait_events(&sandbox.namespace, name, "MarkIgnored", 1).await,
            &["not accepted"],
        );
    }
    let series = r#"kimo_marked_objects{kind="configmaps",state="ignored"}"#;
    wait_metric(&sandbox.cluster.controller_admin_url(), series, |count| count == Some(2)).await;
}

#[tokio::test]
async fn a_controller_that_finds_many_objects_long_overdue_deletes_none_until_it_is_told_to() {
    let sandbox = Sandbox::private_with_expiry().await;
    let secret = Api::<Secret>::namespaced(sandbox.client.clone(), "kimo-system")
        .get(KEY_SECRET)
        .await
        .unwrap();
    sandbox.cluster.controller().kill();
    sandbox.cluster.remove_admission().await.unwrap();
    // These are what admission would have signed yesterday, so to the controller its clock has jumped.
    let (key, yesterday) =
        (SigningKey::in_secret(&secret).unwrap(), Utc::now() - TimeDelta::days(1));
    for number in 0..11 {
        let name = format!("c{number}");
        let old = serde_json::from_value(
            sandbox.create(marked("ConfigMap", &name, None)).await.accepted()["metadata"].take(),
        )
        .unwrap();
        let meta = kube::api::ObjectMeta {
            annotations: Some([("kimo.io/ttl".into(), "1h".into())].into()),
            ..Clone::clone(&old)
        };
        let write = Write {
            kind: "configmaps",
            home: "kimo-system",
            meta: &meta,
            old: Some(&old),
            requester: Requester::default(),
            manager: None,
        };
        let verdict = write.admit(&Policies::of([], &BTreeMap::new()), &key, yesterday).unwrap();
        sandbox.patch::<ConfigMap>(&name, json!({"metadata": verdict.meta})).await.accepted();
    }
    sandbox.cluster.controller().start().await.unwrap();
    let held = sandbox.wait_events(&sandbox.namespace, "c0", "ExpiryHeld", 1).await;
    wait_metric(&sandbox.cluster.controller_admin_url(), "kimo_expiry_brake", |it| it == Some(1))
        .await;
    assert!(sandbox.read("configmap/c10").await.is_some());

    let (_, command) = held.trim().split_once("run: kubectl ").unwrap();
    sandbox.kubectl().stdout(command.split(' ')).await.unwrap();
    sandbox.wait_deleted("configmap/c10").await;
}
