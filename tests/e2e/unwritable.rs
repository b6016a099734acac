//! Instances whose status cannot be written still end, and never before an accepted extension.

use anyhow::ensure;
use chrono::Utc;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::extension::Change;
use kimo_core::{ChallengeInstance, Phase, time};
use kube::ResourceExt;
use kube::api::{Patch, PatchParams, PostParams};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, eventually, in_phase, instance};

/// Has the cluster refuse every write of an instance's status in the sandbox. `probe` must exist.
async fn refuse_status_writes(sandbox: &Sandbox, probe: &str) {
    let name = &sandbox.namespace;
    let object = |kind: &str, spec: Value| {
        let version = "admissionregistration.k8s.io/v1";
        json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec})
    };
    let rules = json!([{
        "apiGroups": ["kimo.kimo.io"],
        "apiVersions": ["*"],
        "resources": ["challengeinstances/status"],
        "operations": ["UPDATE"],
    }]);
    let selector = json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
    let policy = json!({
        "matchConstraints": {"resourceRules": rules, "namespaceSelector": selector},
        "validations": [{"expression": "false"}],
    });
    let binding = json!({"policyName": name, "validationActions": ["Deny"]});
    let objects = [
        object("ValidatingAdmissionPolicy", policy),
        object("ValidatingAdmissionPolicyBinding", binding),
    ];
    sandbox.kubectl().apply(&objects).await.unwrap();

    let (api, dry_run) = (sandbox.api::<ChallengeInstance>(), PatchParams::default().dry_run());
    let patch = Patch::Merge(json!({"status": {"message": "probe"}}));
    eventually(async || {
        ensure!(api.patch_status(probe, &dry_run, &patch).await.is_err(), "it is still accepted");
        Ok(())
    })
    .await;
}

#[tokio::test]
async fn a_refused_status_keeps_no_pod_alive_and_loses_no_extension() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"ttl": "2h"})).await;
    let retain = json!({"lifecycle": {"shutdownPolicy": "Retain"}});
    let (deleted, retained, extended) = tokio::join!(
        sandbox.run_instance("deleted", json!({})),
        sandbox.run_instance("retained", retain),
        sandbox.run_instance("extended", json!({})),
    );
    let pod = sandbox.wait_pod("extended", &[]).await;
    refuse_status_writes(&sandbox, "deleted").await;

    // Its first deadline passes while the retained one is waited for.
    sandbox.expire_in("extended", 30).await;
    sandbox.move_deadline("extended", Change::By("1h".to_owned())).await.accepted();
    sandbox.expire_in("retained", 1).await;
    sandbox.expire_in("deleted", 1).await;
    sandbox.instance("unrecorded", json!({"ttlOverride": "1s"})).await;

    sandbox.wait_gone::<ChallengeInstance>("deleted").await;
    sandbox.wait_gone::<ChallengeInstance>("unrecorded").await;
    sandbox.wait_no_leftovers(&deleted).await;
    sandbox.wait_no_leftovers(&retained).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("extended").await.uid(), extended.uid());
    assert_eq!(sandbox.get::<Pod>(&pod.name_any()).await.metadata.deletion_timestamp, None);

    let binding = ["delete", "validatingadmissionpolicybinding", &sandbox.namespace];
    sandbox.kubectl().stdout(binding).await.unwrap();
    sandbox.wait("retained", in_phase(Phase::Expired)).await;
}

#[tokio::test]
async fn an_instance_that_was_stored_too_large_can_be_extended_and_ends() {
    let sandbox = Sandbox::private().await;
    let env = |size: usize| json!([{"name": "A", "value": "x".repeat(size)}]);
    sandbox.template("web", json!({"container": {"env": env(1)}})).await;
    let large = instance("large", json!({"env": env(1_000_000)}));
    sandbox.create(large.clone()).await.refused("invalid_request");
    sandbox.cluster.remove_admission().await.unwrap();
    sandbox.create(large).await.accepted();

    // The largest instance that etcd takes, to within 50 bytes. The template has no use for the
    // variable, so the pod stays small.
    sandbox.cluster.controller().kill();
    let (api, mut size) = (sandbox.api::<ChallengeInstance>(), 1536 * 1024);
    let full = loop {
        let env = json!([{"name": "UNUSED", "value": "x".repeat(size)}]);
        let object = instance("full", json!({"ttlOverride": "1s", "env": env}));
        match api.create(&PostParams::default(), &serde_json::from_value(object).unwrap()).await {
            Ok(full) => break full,
            Err(error) => assert!(error.to_string().contains("too large"), "{error}"),
        }
        size -= 50;
    };
    sandbox.cluster.restore_admission().await.unwrap();
    let mut life = sandbox.record::<ChallengeInstance>("full").await;
    sandbox.cluster.controller().start().await.unwrap();

    life.until_deleted().await;
    assert!(life.versions().iter().all(|version| version.status().started_at.is_none()));
    sandbox.wait_no_leftovers(&full).await;

    sandbox.wait("large", in_phase(Phase::Running)).await;
    let stored = sandbox.move_deadline("large", Change::By("1h".to_owned())).await.accepted();
    assert!(time::parse(stored["spec"]["extendedUntil"].as_str().unwrap()).unwrap() > Utc::now());
    sandbox.kubectl().stdout(["delete", "challengeinstance", "large"]).await.unwrap();
}
