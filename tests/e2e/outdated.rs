//! Mending a challenge while its instances run: what is outdated, and how a restart is recorded.

use k8s_openapi::api::core::v1::{ConfigMap, Pod, Secret};
use k8s_openapi::api::events::v1::Event;
use kimo_core::render::is_restarting;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use kube::runtime::watcher::Config;
use serde_json::json;

use crate::fixture::{Sandbox, assert_mentions, in_phase};

/// Restarts `alpha`, and returns it as the request stored it.
async fn restart(sandbox: &Sandbox, id: &str) -> ChallengeInstance {
    let patch = json!({"metadata": {"annotations": {"kimo.io/restart": id}}});
    let stored = sandbox.patch::<ChallengeInstance>("alpha", patch).await.accepted();
    serde_json::from_value(stored).unwrap()
}

async fn wait_outdated(sandbox: &Sandbox, paths: &[&str]) {
    sandbox.wait("alpha", |it: &ChallengeInstance| it.status().outdated == paths).await;
    let count = i64::from(!paths.is_empty());
    let is_counted = |it: &ChallengeTemplate| it.status.iter().any(|s| s.outdated_count == count);
    sandbox.wait("web", is_counted).await;
}

#[tokio::test]
async fn an_instance_is_outdated_from_an_edit_until_its_restart() {
    let sandbox = Sandbox::new().await;
    for line in [
        "create configmap site --from-literal=page=old",
        "create secret generic flag --from-literal=flag=old",
    ] {
        sandbox.kubectl().stdout(line.split(' ')).await.unwrap();
    }
    let container = json!({"files": [{"configMap": "site", "mountPath": "/srv"}]});
    let spec = json!({"container": container, "flagSecretRef": {"name": "flag"}, "flag": {}});
    sandbox.template("web", spec).await;
    sandbox.run_instance("alpha", json!({})).await;
    let pod = sandbox.wait_pod("alpha", &[]).await;

    sandbox.set_template_ttl("web", "1h").await;
    let has_seen = |it: &ChallengeInstance| it.status().ttl.as_deref() == Some("1h");
    assert!(!sandbox.wait("alpha", has_seen).await.is_outdated());

    let image = json!({"spec": {"container": {"image": "example.org/web:2"}}});
    sandbox.patch::<ChallengeTemplate>("web", image).await.accepted();
    wait_outdated(&sandbox, &["container.image"]).await;
    sandbox.patch::<ConfigMap>("site", json!({"data": {"page": "new"}})).await.accepted();
    sandbox.patch::<Secret>("flag", json!({"stringData": {"flag": "new"}})).await.accepted();
    wait_outdated(&sandbox, &["container.image", "files: site", "flag"]).await;
    assert_eq!(sandbox.get::<Pod>(&pod.name_any()).await.metadata.deletion_timestamp, None);

    assert!(is_restarting(&restart(&sandbox, "1").await));
    let renewed = sandbox.wait("alpha", |it: &ChallengeInstance| !is_restarting(it)).await;
    assert_eq!((renewed.phase(), renewed.is_outdated()), (Phase::Running, false));
    assert_ne!(renewed.status().pod_name, pod.metadata.name);
    wait_outdated(&sandbox, &[]).await;
}

#[tokio::test]
async fn a_restart_gets_a_warning_only_if_its_new_pod_is_in_trouble() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    sandbox.template("web", json!({})).await;
    let own = Config::default().fields("reportingController=kimo-controller");
    let mut events = sandbox.record_all::<Event>(own).await;
    let is = |reason: &'static str| move |event: &Event| event.reason.as_deref() == Some(reason);
    let because = |reason: &'static str| {
        move |it: &ChallengeInstance| it.status().reason.as_deref() == Some(reason)
    };
    sandbox.instance("alpha", json!({})).await;
    let first = sandbox.set_pod(&sandbox.wait_pod("alpha", &[]).await, PodState::Ready).await;
    events.until(is("Running")).await;

    restart(&sandbox, "1").await;
    let restarted = events.until(is("Restarted")).await;
    let user =
        sandbox.get::<ChallengeInstance>("alpha").await.annotations()["kimo.io/restarted-by"]
            .clone();
    assert_mentions(restarted.note.unwrap(), &[&format!("{user} restarted the instance")]);
    let second = sandbox.wait_pod("alpha", &[&first]).await;
    let second = sandbox.set_pod(&second, PodState::NotReady).await;
    sandbox.wait("alpha", because("Restarting")).await;
    sandbox.set_pod(&second, PodState::Ready).await;
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
    events.until(is("Running")).await;

    restart(&sandbox, "2").await;
    events.until(is("Restarted")).await;
    assert!(events.versions().iter().all(|event| event.type_.as_deref() == Some("Normal")));
    let mistyped = PodState::Waiting { reason: "ErrImagePull", message: "no such tag" };
    sandbox.set_pod(&sandbox.wait_pod("alpha", &[&first, &second]).await, mistyped).await;
    assert!(is_restarting(&sandbox.wait("alpha", because("ErrImagePull")).await));
    let warning = events.until(is("Unhealthy")).await;
    assert_eq!(warning.type_.as_deref(), Some("Warning"));
    assert_mentions(warning.note.unwrap(), &["no such tag"]);
}
