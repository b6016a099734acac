//! KIMO removes all that is an instance's, and touches nothing else.

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use kimo_core::keys::{INSTANCE_LABEL, UID_LABEL};
use kimo_core::{ChallengeInstance, Phase};
use kube::ResourceExt;
use kube::api::DeleteParams;
use serde_json::{Value, json};

use crate::fixture::{Kind, Sandbox, in_phase};

async fn with_template() -> Sandbox {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.template("job", json!({"container": {"restartPolicy": "Never"}})).await;
    sandbox
}

async fn delete(sandbox: &Sandbox, name: &str, params: DeleteParams) {
    sandbox.api::<ChallengeInstance>().delete(name, &params).await.unwrap();
}

async fn set_finalizers<K: Kind>(sandbox: &Sandbox, name: &str, finalizers: &[&str]) {
    sandbox.patch::<K>(name, json!({"metadata": {"finalizers": finalizers}})).await.accepted();
}

#[tokio::test]
async fn a_foreign_deployment_of_the_same_name_is_untouched() {
    let labels = json!({"app": "shop"});
    let pod = json!({"containers": [{"name": "shop", "image": "example.org/shop:1"}]});
    let spec = json!({
        "replicas": 0,
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": pod},
    });
    fails_beside_foreign::<Deployment>(spec).await;
}

#[tokio::test]
async fn a_foreign_service_of_the_same_name_is_untouched() {
    fails_beside_foreign::<Service>(json!({"ports": [{"port": 80}]})).await;
}

async fn fails_beside_foreign<K: Kind>(spec: Value) {
    let (sandbox, kind) = (with_template().await, K::kind(&()));
    // Only the UID label makes an object KIMO's.
    let metadata = json!({"name": "shop", "labels": {INSTANCE_LABEL: "shop"}});
    let foreign = json!({"apiVersion": K::api_version(&()), "kind": kind, "metadata": metadata, "spec": spec});
    sandbox.create(foreign).await.accepted();
    let foreign = json!(sandbox.get::<K>("shop").await);

    sandbox.instance("shop", json!({})).await;

    let failed = sandbox.wait("shop", |i: &ChallengeInstance| i.phase().is_terminal()).await;
    let status = failed.status();
    assert_eq!((failed.phase(), status.reason.as_deref()), (Phase::Failed, Some("NameConflict")));
    let message = status.message.as_deref().unwrap();
    assert!(message.contains(&format!("the {kind} shop exists and is not KIMO's")), "{message}");

    sandbox.wait_no_leftovers(&failed).await;
    delete(&sandbox, "shop", DeleteParams::foreground()).await;
    sandbox.wait_gone::<ChallengeInstance>("shop").await;
    let after = json!(sandbox.get::<K>("shop").await);
    assert_eq!(after["spec"], foreign["spec"]);
    for field in ["uid", "labels", "ownerReferences", "deletionTimestamp"] {
        assert_eq!(after["metadata"][field], foreign["metadata"][field], "{field}");
    }
    let mut writes = sandbox.writes();
    writes.retain(|write| write.resource == K::plural(&()));
    assert!(writes.iter().all(|write| write.verb == "create" && write.code == 409), "{writes:#?}");
}

#[tokio::test]
async fn no_workload_survives_an_orphaning_deletion() {
    let sandbox = with_template().await;
    for template in ["web", "job"] {
        let instance = sandbox.run_instance(template, json!({"templateRef": template})).await;

        let orphan = ["delete", "challengeinstance", template, "--cascade=orphan"];
        sandbox.kubectl().stdout(orphan).await.unwrap();

        sandbox.wait_no_leftovers(&instance).await;
    }
}

#[tokio::test]
async fn no_pod_survives_that_was_cut_loose_from_its_deployment() {
    let sandbox = with_template().await;
    let instance = sandbox.run_instance("alpha", json!({})).await;
    // With no template, no new Deployment comes to adopt the ReplicaSet.
    let kubectl = sandbox.kubectl();
    kubectl.stdout(["delete", "challengetemplate", "web"]).await.unwrap();
    kubectl.stdout(["delete", "deployment", "alpha", "--cascade=orphan"]).await.unwrap();

    delete(&sandbox, "alpha", DeleteParams::background()).await;

    sandbox.wait_no_leftovers(&instance).await;
}

#[tokio::test]
async fn no_workload_survives_behind_a_foreign_finalizer() {
    let sandbox = with_template().await;
    let (deleted, expired) = tokio::join!(
        sandbox.run_instance("deleted", json!({})),
        sandbox.run_instance("expired", json!({})),
    );
    for name in ["deleted", "expired"] {
        set_finalizers::<ChallengeInstance>(&sandbox, name, &["example.org/hold"]).await;
    }

    delete(&sandbox, "deleted", DeleteParams::background()).await;
    sandbox.expire_in("expired", 1).await;

    for instance in [deleted, expired] {
        let name = instance.name_any();
        sandbox.wait_no_leftovers(&instance).await;
        let is_released = |i: &ChallengeInstance| i.is_deleted() && i.status().endpoint.is_none();
        assert_eq!(sandbox.wait(&name, is_released).await.finalizers(), ["example.org/hold"]);
        set_finalizers::<ChallengeInstance>(&sandbox, &name, &[]).await;
        sandbox.wait_gone::<ChallengeInstance>(&name).await;
    }
}

#[tokio::test]
async fn an_instance_can_be_relaunched_at_once_again_and_again() {
    let sandbox = with_template().await;
    let mut predecessors = Vec::new();
    for template in ["web", "web", "web", "job", "job", "web"] {
        if !predecessors.is_empty() {
            delete(&sandbox, "alpha", DeleteParams::background()).await;
        }
        let instance = sandbox.run_instance("alpha", json!({"templateRef": template})).await;

        let pod: Pod = sandbox.get(instance.status().pod_name.as_ref().unwrap()).await;
        let service: Service = sandbox.get("alpha").await;
        for labels in [pod.labels(), service.labels()] {
            assert_eq!(labels.get(UID_LABEL), instance.metadata.uid.as_ref());
        }
        predecessors.push(instance);
    }

    let last = predecessors.pop().unwrap();
    for predecessor in &predecessors {
        sandbox.wait_no_leftovers(predecessor).await;
    }
    assert_eq!(sandbox.get::<ChallengeInstance>("alpha").await, last);
}

#[tokio::test]
async fn a_finalizer_on_the_deployment_keeps_no_pod_and_holds_up_no_relaunch() {
    let sandbox = with_template().await;
    let first = sandbox.run_instance("alpha", json!({})).await;
    set_finalizers::<Deployment>(&sandbox, "alpha", &["example.org/hold"]).await;

    delete(&sandbox, "alpha", DeleteParams::background()).await;
    sandbox.wait_gone::<Pod>(first.status().pod_name.as_ref().unwrap()).await;

    let second = sandbox.run_instance("alpha", json!({})).await;
    let held: Deployment = sandbox.get("alpha").await;
    assert_eq!(held.labels().get(UID_LABEL), first.metadata.uid.as_ref());
    set_finalizers::<Deployment>(&sandbox, "alpha", &[]).await;
    sandbox.wait_no_leftovers(&first).await;
    assert_eq!(sandbox.get::<ChallengeInstance>("alpha").await.status, second.status);
}

#[tokio::test]
async fn a_relaunch_waits_while_its_predecessors_service_holds_the_address() {
    let sandbox = with_template().await;
    sandbox.run_instance("alpha", json!({})).await;
    set_finalizers::<Service>(&sandbox, "alpha", &["example.org/hold"]).await;
    delete(&sandbox, "alpha", DeleteParams::background()).await;

    sandbox.instance("alpha", json!({})).await;

    let waits_for_service = |instance: &ChallengeInstance| {
        instance.status().message.as_ref().is_some_and(|text| text.contains("Service alpha"))
    };
    let waiting = sandbox.wait("alpha", waits_for_service).await;
    assert_eq!(waiting.phase(), Phase::Pending);
    assert_eq!(waiting.status().reason.as_deref(), Some("NameInUse"));

    set_finalizers::<Service>(&sandbox, "alpha", &[]).await;
    sandbox.wait("alpha", in_phase(Phase::Running)).await;
}

#[tokio::test]
async fn a_namespace_with_instances_can_be_deleted() {
    let sandbox = with_template().await;
    tokio::join!(
        sandbox.run_instance("served", json!({})),
        sandbox.run_instance("job", json!({"templateRef": "job"})),
        sandbox.run_instance("retained", json!({"lifecycle": {"shutdownPolicy": "Retain"}})),
        sandbox.instance("pending", json!({"templateRef": "missing"})),
    );
    sandbox.expire_in("retained", 1).await;
    sandbox.wait("retained", in_phase(Phase::Expired)).await;

    // kubectl returns when the namespace is gone, which it cannot be while anything is in it.
    sandbox.kubectl().stdout(["delete", "namespace", &sandbox.namespace]).await.unwrap();

    let log = sandbox.cluster.controller().log();
    let complaints: Vec<_> =
        log.lines().filter(|l| l.contains(&sandbox.namespace) && l.contains("WARN")).collect();
    assert!(complaints.is_empty(), "{complaints:#?}");
}
