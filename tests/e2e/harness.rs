//! The harness does what the other tests rely on.

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Service};
use kimo_tests::Rights;
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use serde_json::{Value, json};

use crate::fixture::{Sandbox, instance};

/// A pod that the stand-in takes for KIMO's, though no instance owns it.
fn pod(name: &str) -> Value {
    json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "labels": {"kimo.io/uid": "none"}},
        "spec": {"restartPolicy": "Never", "containers": [{"name": "main", "image": "none"}]},
    })
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
}

#[tokio::test]
async fn an_instance_gets_a_ready_pod_and_the_garbage_collector_takes_it() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.instance("alpha", json!({})).await;

    let pod = sandbox.wait_pod("alpha", &[]).await.name_any();
    sandbox.wait(&pod, is_ready).await;
    sandbox.wait("alpha", |_: &Service| true).await;
    sandbox.kubectl().stdout(["delete", "challengeinstance", "alpha"]).await.unwrap();
    sandbox.wait_gone::<Pod>(&pod).await;

    let writes = sandbox.writes();
    let created = writes.iter().find(|write| write.resource == "deployments").unwrap();
    assert_eq!((created.account.as_str(), created.code), ("kimo-controller", 201));
    assert!(writes.iter().all(|write| write.account.starts_with("kimo-")), "{writes:#?}");
}

#[tokio::test]
async fn kubectl_reads_each_state_of_a_pod_as_it_would_from_a_kubelet() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let waiting = |reason| PodState::Waiting { reason, message: "back-off" };
    let lives = [
        vec![
            (PodState::Unschedulable, "0/1 Pending 0"),
            (waiting("ImagePullBackOff"), "0/1 ImagePullBackOff 0"),
            (PodState::Ready, "1/1 Running 0"),
            (PodState::NotReady, "0/1 Running 0"),
            (waiting("CrashLoopBackOff"), "0/1 CrashLoopBackOff 1"),
            (PodState::Succeeded, "0/1 Completed 1"),
        ],
        vec![(PodState::Failed { exit_code: 3 }, "0/1 Error 0")],
        vec![(PodState::Evicted, "0/1 Error 0")],
    ];
    for (number, life) in lives.into_iter().enumerate() {
        let name = format!("pod-{number}");
        sandbox.create(pod(&name)).await.accepted();
        let pod = sandbox.get(&name).await;
        for (state, expected) in life {
            sandbox.set_pod(&pod, state).await;
            let row = sandbox.kubectl().stdout(["get", "pod", &name, "--no-headers"]).await;
            let row = row.unwrap();
            assert_eq!(row.split_whitespace().collect::<Vec<_>>()[1..4].join(" "), expected);
        }
    }
    // An eviction kills the containers, so only the pod's own reason tells it from a failure.
    let reason = |pod: Pod| pod.status.unwrap().reason;
    assert_eq!(reason(sandbox.get("pod-1").await), None);
    assert_eq!(reason(sandbox.get("pod-2").await).as_deref(), Some("Evicted"));
}

#[tokio::test]
async fn a_recording_holds_every_version() {
    let sandbox = Sandbox::new().await;
    let mut recording = sandbox.record::<ConfigMap>("counter").await;
    let kubectl = sandbox.kubectl();
    kubectl.stdout(["create", "configmap", "counter", "--from-literal=n=0"]).await.unwrap();
    for n in ["1", "2"] {
        sandbox.patch::<ConfigMap>("counter", json!({"data": {"n": n}})).await.accepted();
    }
    kubectl.stdout(["delete", "configmap", "counter"]).await.unwrap();

    let n = |map: &ConfigMap| map.data.as_ref().unwrap()["n"].clone();
    assert_eq!(n(&recording.until(|map| n(map) != "0").await), "1");
    assert_eq!(n(&recording.until(|map| n(map) != "0").await), "2");
    recording.until_deleted().await;
    assert_eq!(recording.versions().iter().map(n).collect::<Vec<_>>(), ["0", "1", "2"]);
}

#[tokio::test]
async fn a_reply_carries_its_warnings() {
    let sandbox = Sandbox::new().await;
    let reply = sandbox.create(json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "map"}, "colour": "red"})).await;
    reply.accepted();
    assert_eq!(reply.warnings, [r#"unknown field "colour""#]);
}

#[tokio::test]
async fn an_account_has_only_the_rights_it_was_given() {
    let sandbox = Sandbox::new().await;
    let rules = json!([{"apiGroups": [""], "resources": ["pods"], "verbs": ["list"]}]);
    let local = sandbox.account("local", Rights::Namespace(rules.clone())).await;
    let global = sandbox.account("global", Rights::Cluster(rules)).await;
    let [local, global] = [local, global].map(|file| sandbox.kubectl().kubeconfig(file));

    local.stdout(["get", "pods"]).await.unwrap();
    global.stdout(["get", "pods", "-A"]).await.unwrap();
    for refused in [local.run(["get", "pods", "-A"]).await, global.run(["get", "secrets"]).await] {
        let refused = refused.unwrap();
        assert_eq!(refused.code, 1);
        assert!(refused.stderr.contains("Forbidden"), "{refused:?}");
    }
}

#[tokio::test]
async fn the_servers_and_admission_of_a_private_cluster_go_and_come_back() {
    let sandbox = Sandbox::private().await;
    let cluster = &sandbox.cluster;
    let bad = |name| instance(name, json!({"ttlOverride": "2days"}));

    for server in [cluster.controller(), cluster.webhook()] {
        let before = server.pid().unwrap();
        server.kill();
        assert_eq!(server.pid(), None);
        server.start().await.unwrap();
        assert_ne!(server.pid().unwrap(), before);
    }
    sandbox.create(bad("first")).await.refused("invalid_ttl");

    cluster.remove_admission().await.unwrap();
    sandbox.create(bad("second")).await.accepted();
    cluster.restore_admission().await.unwrap();
    sandbox.create(bad("third")).await.refused("invalid_ttl");
}
