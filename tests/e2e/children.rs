//! What an instance owns, and how the controller keeps it.

use std::collections::BTreeSet;

use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::render::DEFAULT_DENY_POLICY;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use kube::ResourceExt;
use kube::api::{DeleteParams, ListParams};
use serde_json::{Value, json};

use crate::fixture::{Kind, Sandbox, assert_mentions, from_now, in_phase};

async fn running(sandbox: &Sandbox, template: Value) -> (ChallengeInstance, Pod) {
    sandbox.template("web", template).await;
    sandbox.instance("alpha", json!({})).await;
    let alpha = sandbox.wait("alpha", in_phase(Phase::Running)).await;
    (alpha, sandbox.wait_pod("alpha", &[]).await)
}

/// Asserts that `actual` has all that `expected` has. A null stands for a field that is absent.
#[track_caller]
fn assert_includes(actual: &Value, expected: &Value) {
    let mut merged = actual.clone();
    json_patch::merge(&mut merged, expected);
    assert!(merged == *actual, "{actual:#}\nneeds {}", json_patch::diff(actual, &merged));
}

/// Deletes an object, and waits for another of the same name.
async fn comes_back<K: Kind>(sandbox: &Sandbox, name: &str) -> K {
    let uid = sandbox.get::<K>(name).await.uid();
    sandbox.api::<K>().delete(name, &DeleteParams::background()).await.unwrap();
    sandbox.wait(name, |object: &K| object.uid() != uid).await
}

#[tokio::test]
async fn a_pod_is_hardened_and_passes_the_restricted_level() {
    for (restart, owner) in [("Always", "ReplicaSet"), ("Never", "ChallengeInstance")] {
        let sandbox = Sandbox::new().await;
        let restricted = "pod-security.kubernetes.io/enforce=restricted";
        let label = ["label", "namespace", &sandbox.namespace, restricted];
        sandbox.kubectl().stdout(label).await.unwrap();
        let given = json!({
            "command": ["serve"],
            "args": ["--verbose"],
            "env": [{"name": "LEVEL", "value": "1"}],
            "resources": {"limits": {"cpu": "1"}, "requests": {"cpu": "50m"}},
        });
        let mut container = given.clone();
        let readiness = json!({"type": "http", "path": "/up"});
        let rest =
            json!({"restartPolicy": restart, "readiness": readiness, "unhealthyThreshold": 5});
        json_patch::merge(&mut container, &rest);
        let (_, pod) = running(&sandbox, json!({"container": container})).await;

        assert_eq!(pod.owner_references()[0].kind, owner);
        let spec = json!(pod.spec);
        let hardened = json!({
            "restartPolicy": restart,
            "automountServiceAccountToken": false,
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": 1,
            "securityContext": {"runAsNonRoot": true},
            "volumes": [{"name": "tmp", "emptyDir": {}}],
        });
        assert_includes(&spec, &hardened);
        let hardened = json!({
            "image": "example.org/web:1",
            "securityContext": {"readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}},
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
            "readinessProbe": {"httpGet": {"port": 8080, "path": "/up"}, "failureThreshold": 5},
        });
        assert_includes(&spec["containers"][0], &hardened);
        assert_includes(&spec["containers"][0], &given);

        let plain = sandbox.kubectl().run(["run", "plain", "--image=none"]).await.unwrap();
        assert_mentions(plain.stderr, &["violates PodSecurity"]);
    }
}

#[tokio::test]
async fn both_policies_come_before_the_pod_and_open_only_the_exposed_ports() {
    let sandbox = Sandbox::new().await;
    let ports = json!([{"containerPort": 9000}, {"containerPort": 1337, "expose": true}]);
    let (alpha, pod) = running(&sandbox, json!({"container": {"ports": ports}})).await;
    assert_eq!(alpha.status().endpoint, Some(format!("alpha.{}.svc:1337", sandbox.namespace)));
    assert_eq!(json!(pod.spec)["containers"][0]["readinessProbe"]["tcpSocket"]["port"], 1337);

    let writes = sandbox.writes();
    let created = |resource: &str, name: &str| {
        let mut creates = writes.iter().filter(|write| write.code == 201);
        creates.find(|write| write.resource == resource && write.name == name).unwrap().at
    };
    for policy in [DEFAULT_DENY_POLICY, "alpha"] {
        assert!(created("networkpolicies", policy) < created("deployments", "alpha"));
    }

    let kimo =
        |operator| json!({"matchExpressions": [{"key": "kimo.io/uid", "operator": operator}]});
    let (own, both) = (json!({"kimo.io/uid": alpha.uid()}), ["Ingress", "Egress"]);
    let standing: NetworkPolicy = sandbox.get(DEFAULT_DENY_POLICY).await;
    assert_eq!(json!(standing.spec), json!({"podSelector": kimo("Exists"), "policyTypes": both}));
    assert_eq!(standing.owner_references(), []);
    let ingress = json!([{
        "from": [{"namespaceSelector": {}, "podSelector": kimo("DoesNotExist")}],
        "ports": [{"port": 1337, "protocol": "TCP"}],
    }]);
    assert_eq!(
        json!(sandbox.get::<NetworkPolicy>("alpha").await.spec),
        json!({"podSelector": {"matchLabels": own}, "policyTypes": both, "ingress": ingress}),
    );
    let service = sandbox.get::<Service>("alpha").await.spec.unwrap();
    assert_includes(
        &json!(service),
        &json!({"type": "ClusterIP", "clusterIP": "None", "selector": own}),
    );
    assert_eq!(service.ports.unwrap().iter().map(|port| port.port).collect::<Vec<_>>(), [1337]);
}

#[tokio::test]
async fn with_no_exposed_port_there_is_no_way_in() {
    let sandbox = Sandbox::new().await;
    let (alpha, _) =
        running(&sandbox, json!({"container": {"ports": [{"containerPort": 9000}]}})).await;
    assert_eq!(alpha.status().endpoint, None);
    assert_eq!(sandbox.api::<Service>().get_opt("alpha").await.unwrap(), None);
    assert_eq!(sandbox.get::<NetworkPolicy>("alpha").await.spec.unwrap().ingress, None);
}

#[tokio::test]
async fn children_carry_the_labels_and_belong_to_their_instance() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let uid = sandbox.instance("alpha", json!({"team": "red"})).await["metadata"]["uid"].take();
    let pod = sandbox.wait_pod("alpha", &[]).await;
    let deployment: Deployment = sandbox.get("alpha").await;
    assert_eq!(json!(deployment.spec)["selector"], json!({"matchLabels": {"kimo.io/uid": uid}}));

    let labels = json!({
        "kimo.io/challenge": "web",
        "kimo.io/team": "red",
        "kimo.io/instance": "alpha",
        "kimo.io/uid": uid,
    });
    assert_includes(&json!(pod.labels()), &labels);
    for child in [
        deployment.metadata,
        sandbox.get::<Service>("alpha").await.metadata,
        sandbox.get::<NetworkPolicy>("alpha").await.metadata,
    ] {
        assert_includes(&json!(child.labels), &labels);
        assert_includes(
            &json!(child.owner_references)[0],
            &json!({"uid": uid, "controller": true}),
        );
    }
}

#[tokio::test]
async fn awkward_names_run_and_never_collide() {
    let sandbox = Sandbox::new().await;
    let (template, long) = ("t".repeat(253), "n".repeat(252));
    sandbox.template(&template, json!({})).await;
    let rows = [
        ("7up", "Équipe 7"),
        ("a.b", "equipe 7"),
        ("a-b", "equipe-7"),
        (DEFAULT_DENY_POLICY, "战队"),
        (&format!("{long}1"), "a,b!=c\n\u{1b}[2J"),
        (&format!("{long}2"), &"T".repeat(256)),
    ];
    for (name, team) in rows {
        sandbox.instance(name, json!({"templateRef": template, "team": team})).await;
    }
    let (mut teams, mut endpoints) = (BTreeSet::new(), BTreeSet::new());
    for (name, _) in rows {
        let instance = sandbox.wait(name, in_phase(Phase::Running)).await;
        let team = instance.labels()["kimo.io/team"].clone();
        let of_team = ListParams::default().labels(&format!("kimo.io/team={team}"));
        let services = sandbox.api::<Service>().list(&of_team).await.unwrap().items;
        assert_eq!(services.len(), 1, "{team}");
        let endpoint = format!("{}.{}.svc:8080", services[0].name_any(), sandbox.namespace);
        assert_eq!(instance.status().endpoint.as_ref(), Some(&endpoint));
        teams.insert(team);
        endpoints.insert(endpoint);
    }
    assert_eq!((teams.len(), endpoints.len()), (rows.len(), rows.len()));
    assert_eq!(teams.iter().filter(|team| team.starts_with("equipe-7")).count(), 3, "{teams:?}");
}

#[tokio::test]
async fn a_template_edit_restarts_nothing_but_a_deleted_child_comes_back_with_it() {
    let sandbox = Sandbox::new().await;
    let (_, pod) = running(&sandbox, json!({})).await;
    let before: Deployment = sandbox.get("alpha").await;
    let edit = json!({"spec": {"ttl": "1h", "container": {"image": "example.org/web:2"}}});
    sandbox.patch::<ChallengeTemplate>("web", edit).await.accepted();
    // The controller sees to an instance's children before its status.
    sandbox.wait("alpha", |i: &ChallengeInstance| i.status().ttl.as_deref() == Some("1h")).await;

    comes_back::<Service>(&sandbox, "alpha").await;
    comes_back::<NetworkPolicy>(&sandbox, "alpha").await;
    comes_back::<NetworkPolicy>(&sandbox, DEFAULT_DENY_POLICY).await;
    let after: Deployment = sandbox.get("alpha").await;
    assert_eq!((after.uid(), after.spec), (before.uid(), before.spec));
    assert_eq!(sandbox.wait_pod("alpha", &[]).await.uid(), pod.uid());

    comes_back::<Deployment>(&sandbox, "alpha").await;
    let pod = sandbox.wait_pod("alpha", &[&pod]).await;
    assert_eq!(json!(pod.spec)["containers"][0]["image"], "example.org/web:2");
}

#[tokio::test]
async fn the_pod_of_a_finished_instance_does_not_come_back() {
    let sandbox = Sandbox::new().await;
    let (_, pod) = running(&sandbox, json!({"container": {"restartPolicy": "Never"}})).await;
    sandbox.set_pod(&pod, PodState::Succeeded).await;
    sandbox.wait("alpha", in_phase(Phase::Finished)).await;
    sandbox.kubectl().stdout(["delete", "pod", "alpha"]).await.unwrap();

    let alpha = sandbox.wait("alpha", |i: &ChallengeInstance| i.status().pod_name.is_none()).await;
    assert_eq!(alpha.phase(), Phase::Finished);
    assert_eq!(sandbox.api::<Pod>().get_opt("alpha").await.unwrap(), None);
}

#[tokio::test]
async fn an_env_override_restarts_the_pod_and_keeps_the_deadline() {
    for restart in ["Always", "Never"] {
        let sandbox = Sandbox::new().await;
        let level = |value| json!([{"name": "LEVEL", "value": value}]);
        let container = json!({"restartPolicy": restart, "env": level("1")});
        let (_, old) = running(&sandbox, json!({"container": container})).await;
        let start = from_now(-300);
        sandbox.backdate("alpha", json!({"startedAt": start})).await;

        sandbox.edit("alpha", json!({"env": level("$(FLAG)")})).await;
        let new = sandbox.wait_pod("alpha", &[&old]).await;
        assert_eq!(json!(new.spec)["containers"][0]["env"], level("$$(FLAG)"), "{restart}");
        let serves = |i: &ChallengeInstance| {
            i.phase() == Phase::Running && i.status().pod_name == new.metadata.name
        };
        let status = sandbox.wait("alpha", serves).await.status.unwrap();
        assert_eq!(status.started_at, Some(start), "{restart}");
        assert_eq!((status.expires_at.unwrap() - start).num_seconds(), 30 * 60, "{restart}");
        if restart == "Always" {
            sandbox.wait_gone::<Pod>(&old.name_any()).await;
        }
    }
}
