//! Children are kept as they should be, and what others do to them is left alone.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::render::DEFAULT_DENY_POLICY;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use kube::api::{Patch, PatchParams};
use serde_json::{Value, json};

use crate::fixture::{Sandbox, assert_mentions, in_phase, signal};

#[tokio::test]
async fn edited_children_are_repaired_and_keep_what_kimo_does_not_set() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.run_instance("alpha", json!({})).await;
    let note = json!({"annotations": {"example.org/note": "kept"}});

    for name in [DEFAULT_DENY_POLICY, "alpha"] {
        let before: NetworkPolicy = sandbox.get(name).await;
        let open = json!({"metadata": note, "spec": {"egress": [{}]}});
        sandbox.patch::<NetworkPolicy>(name, open).await.accepted();
        let after = sandbox.wait(name, |it: &NetworkPolicy| it.spec == before.spec).await;
        assert_eq!(
            (after.uid(), &*after.annotations()["example.org/note"]),
            (before.uid(), "kept")
        );
    }

    // A headless Service cannot get a node port. By way of another type it gets a cluster IP, and can.
    let alias = json!({"spec": {"type": "ExternalName", "externalName": "example.org"}});
    sandbox.patch::<Service>("alpha", alias).await.accepted();
    let before = sandbox.wait("alpha", |it: &Service| json!(it.spec)["type"] == "ClusterIP").await;
    sandbox.patch::<Service>("alpha", json!({"spec": {"type": "NodePort"}})).await.accepted();
    sandbox.wait("alpha", |it: &Service| it.spec == before.spec).await;

    for replicas in [0, 2] {
        let scale = json!({"spec": {"replicas": replicas, "minReadySeconds": 1}});
        sandbox.patch::<Deployment>("alpha", scale).await.accepted();
        let after = sandbox.wait("alpha", |it: &Deployment| json!(it.spec)["replicas"] == 1).await;
        assert_eq!(after.spec.unwrap().min_ready_seconds, Some(1));
    }
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
}

#[tokio::test]
async fn a_restart_with_other_egress_keeps_the_node_port() {
    let sandbox = Sandbox::new().await;
    let ports = json!([{"containerPort": 1337, "expose": true, "via": "nodePort"}]);
    sandbox.template("web", json!({"container": {"ports": ports}})).await;
    let before = sandbox.run_instance("alpha", json!({})).await;
    let dns = r#"--patch={"spec": {"egress": {"dns": true}}}"#;
    sandbox
        .kubectl()
        .stdout(["patch", "challengetemplate", "web", "--type=merge", dns])
        .await
        .unwrap();
    let is_seen = |it: &kimo_core::ChallengeTemplate| json!(it.status)["observedGeneration"] == 2;
    sandbox.wait("web", is_seen).await;

    sandbox.kubectl().stdout(["kimo", "restart", "alpha"]).await.unwrap();

    sandbox.wait("alpha", |it: &NetworkPolicy| json!(it.spec)["egress"].is_array()).await;
    let after = wait_for_new_pod(&sandbox, &before).await;
    assert_eq!(after.status().endpoints, before.status().endpoints);
}

async fn wait_for_new_pod(sandbox: &Sandbox, before: &ChallengeInstance) -> ChallengeInstance {
    let is_new = |it: &ChallengeInstance| {
        it.phase() == Phase::Running && it.status().pod_name != before.status().pod_name
    };
    sandbox.wait(&before.name_any(), is_new).await
}

#[tokio::test]
async fn new_cluster_ranges_reach_running_instances_and_restart_no_pod() {
    let sandbox = Sandbox::private().await;
    sandbox.template("web", json!({"egress": {"internet": true}})).await;
    let before = sandbox.run_instance("alpha", json!({})).await;

    let _rival =
        sandbox.cluster.start_rival(&[("cluster-ranges", "34.118.224.0/20")]).await.unwrap();
    signal(sandbox.cluster.controller(), "TERM");

    let is_closed = |it: &NetworkPolicy| json!(it.spec).to_string().contains("34.118.224.0/20");
    sandbox.wait("alpha", is_closed).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("alpha").await.status, before.status);
}

#[tokio::test]
async fn a_pod_that_is_stuck_in_terminating_blocks_no_restart_and_no_relaunch() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({"container": {"restartPolicy": "Never"}})).await;
    let first = sandbox.run_instance("alpha", json!({})).await;
    // With a node and no kubelet, nothing confirms the pod's deletion.
    let binding = json!({"metadata": {"name": "alpha"}, "target": {"name": "dead"}});
    let path = format!("--raw=/api/v1/namespaces/{}/pods/alpha/binding", sandbox.namespace);
    let hold = json!({"metadata": {"finalizers": ["example.org/hold"]}});
    sandbox.patch::<Pod>("alpha", hold).await.accepted();
    sandbox
        .kubectl()
        .stdin(binding.to_string())
        .stdout(["create", &path, "-f", "-"])
        .await
        .unwrap();

    sandbox.kubectl().stdout(["kimo", "restart", "alpha"]).await.unwrap();
    wait_for_new_pod(&sandbox, &first).await;

    sandbox.kubectl().stdout(["kimo", "stop", "alpha"]).await.unwrap();
    sandbox.run_instance("alpha", json!({})).await;
    assert!(sandbox.get::<Pod>("alpha").await.metadata.deletion_timestamp.is_some());
}

#[tokio::test]
async fn an_injected_sidecar_does_not_hide_that_the_challenge_has_exited() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let inject = |pod: &mut Value| {
        if let Some(containers) = pod.pointer_mut("/spec/containers").and_then(Value::as_array_mut)
            && containers.len() == 1
        {
            containers.insert(0, json!({"name": "proxy", "image": "example.org/proxy:1"}));
        }
    };
    sandbox.mutate_writes(&["pods"], inject).await;
    sandbox.template("web", json!({"container": {"restartPolicy": "Never"}})).await;

    for (name, code, phase) in [("solved", 0, Phase::Finished), ("crashed", 3, Phase::Failed)] {
        sandbox.instance(name, json!({})).await;
        let pod = sandbox.set_pod(&sandbox.wait(name, |_: &Pod| true).await, PodState::Ready).await;
        sandbox.wait(name, in_phase(Phase::Running)).await;

        let mut status = json!(pod.status);
        status["containerStatuses"][1]["state"] = json!({"terminated": {"exitCode": code}});
        status["containerStatuses"][1]["ready"] = json!(false);
        let patch = Patch::Merge(json!({"status": status}));
        sandbox.api::<Pod>().patch_status(name, &PatchParams::default(), &patch).await.unwrap();

        sandbox.wait(name, in_phase(phase)).await;
    }
}

#[tokio::test]
async fn what_a_webhook_makes_of_a_child_is_not_fought() {
    let sandbox = Sandbox::new().await;
    let admit_mesh = |policy: &mut Value| {
        if policy["kind"] == "NetworkPolicy" {
            policy["spec"]["egress"] = json!([{"ports": [{"port": 15012, "protocol": "TCP"}]}]);
        }
    };
    sandbox.mutate_writes(&["networkpolicies"], admit_mesh).await;
    sandbox.template("web", json!({})).await;
    let running = sandbox.run_instance("alpha", json!({})).await;
    let admitted: NetworkPolicy = sandbox.get("alpha").await;
    assert_mentions(json!(admitted.spec), &["15012"]);

    sandbox.edit("alpha", json!({"ttlOverride": "1h"})).await;
    assert_eq!(sandbox.get::<NetworkPolicy>("alpha").await, admitted);
    let writes = sandbox.writes().into_iter().filter(|write| write.resource == "networkpolicies");
    // For each of the two policies: the create, and the record of what became of it.
    assert_eq!(writes.count(), 4);

    sandbox.patch::<NetworkPolicy>("alpha", json!({"spec": {"ingress": [{}]}})).await.accepted();
    sandbox.wait("alpha", |it: &NetworkPolicy| it.spec == admitted.spec).await;
    let after: ChallengeInstance = sandbox.get("alpha").await;
    assert_eq!(after.status().pod_name, running.status().pod_name);
}

#[tokio::test]
async fn status_lists_routes_and_the_flag_secret_even_for_one_who_may_not_list_secrets() {
    let sandbox = Sandbox::new().await;
    let kubectl = sandbox.kubectl();
    kubectl.stdout(["create", "secret", "generic", "flag", "--from-literal=flag=x"]).await.unwrap();
    let ports = json!([{"containerPort": 80, "expose": true, "via": "http"}]);
    let spec =
        json!({"flagSecretRef": {"name": "flag"}, "flag": {}, "container": {"ports": ports}});
    sandbox.template("web", spec).await;
    sandbox.run_instance("alpha", json!({})).await;
    let bind = ["create", "rolebinding", "viewer", "--clusterrole=kimo-viewer", "--user=viewer"];
    kubectl.stdout(bind).await.unwrap();

    for user in ["--as=", "--as=viewer"] {
        crate::fixture::eventually(async || {
            let text = kubectl.stdout(["kimo", "status", "alpha", user]).await?;
            let rows: Vec<Vec<_>> =
                text.lines().map(|row| row.split_whitespace().collect()).collect();
            for owned in [["Ingress", "alpha.80", "-"], ["Secret", "alpha.flag", "-"]] {
                anyhow::ensure!(rows.contains(&owned.into()), "{text}");
            }
            Ok(())
        })
        .await;
    }
}
