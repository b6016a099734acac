//! The objects that an instance gets.

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::{Value, json};

use super::workload;
use crate::fixtures::{instance, network, template};
use crate::render::{self, Desired, DesiredObject, NetworkSpec, default_deny_policy, revision};
use crate::resources::{ChallengeInstance, ChildKind, TemplateSpec};

fn alpha(spec: &Value) -> ChallengeInstance {
    instance(spec, &Value::Null)
}

fn container(patch: &Value) -> TemplateSpec {
    template(&json!({"container": patch})).spec
}

/// The Deployment's pod, read as the API server would: with no nulls and no unknown fields.
fn pod(spec: &Value, patch: &Value) -> Value {
    let mut deployment = workload(&alpha(spec), &container(patch)).object;
    let pod = deployment["spec"]["template"]["spec"].take();
    json!(serde_json::from_value::<PodSpec>(pod).unwrap())
}

fn service(instance: &ChallengeInstance, network_spec: &NetworkSpec) -> Option<DesiredObject> {
    match render::entry_points(instance, network_spec, &network(), &[]).into_iter().next()? {
        Desired::Object(service) => Some(service),
        Desired::Existing(_) => None,
    }
}

fn instance_policy(instance: &ChallengeInstance, network_spec: &NetworkSpec) -> DesiredObject {
    super::instance_policy(instance, network_spec, &network())
}

fn three_ports() -> TemplateSpec {
    container(&json!({"ports": [
        {"name": "admin", "containerPort": 9000},
        {"name": "http", "containerPort": 8080, "expose": true},
        {"containerPort": 22, "expose": true},
    ]}))
}

#[test]
fn the_restart_policy_picks_the_workload() {
    for (policy, kind, pod) in [
        ("Always", ChildKind::Deployment, "/spec/template/spec"),
        ("OnFailure", ChildKind::Pod, "/spec"),
        ("Never", ChildKind::Pod, "/spec"),
    ] {
        let made = workload(&alpha(&json!({})), &container(&json!({"restartPolicy": policy})));
        assert_eq!((made.kind, made.object["kind"].as_str()), (kind, Some(kind.as_str())));
        assert_eq!(made.object.pointer(pod).unwrap()["restartPolicy"], policy);
    }
}

#[test]
fn every_child_is_labelled_and_owned_and_selects_by_uid() {
    let (instance, container) = (alpha(&json!({"team": "Équipe 7"})), three_ports());
    let labels = json!({
        "app.kubernetes.io/managed-by": "kimo",
        "kimo.io/challenge": "web",
        "kimo.io/team": "equipe-7-22f5123e00d70051",
        "kimo.io/instance": "web-alpha",
        "kimo.io/uid": "uid-1",
    });
    let owners = json!([{
        "apiVersion": "kimo.kimo.io/v1alpha1",
        "kind": "ChallengeInstance",
        "name": "web-alpha",
        "uid": "uid-1",
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
    let deployment = workload(&instance, &container);
    assert_eq!(deployment.object["spec"]["template"]["metadata"]["labels"], labels);
    for (child, selector) in [
        (deployment, "/spec/selector/matchLabels"),
        (service(&instance, &NetworkSpec::of(&container)).unwrap(), "/spec/selector"),
        (instance_policy(&instance, &NetworkSpec::of(&container)), "/spec/podSelector/matchLabels"),
    ] {
        let meta = &child.object["metadata"];
        assert_eq!((&meta["name"], &meta["namespace"]), (&json!("web-alpha"), &json!("ctf")));
        assert_eq!((&meta["labels"], &meta["ownerReferences"]), (&labels, &owners));
        assert_eq!(child.object.pointer(selector), Some(&json!({"kimo.io/uid": "uid-1"})));
    }
}

#[test]
fn a_pod_is_hardened() {
    let pod = pod(&json!({}), &json!({}));
    for (field, expected) in [
        ("/automountServiceAccountToken", json!(false)),
        ("/enableServiceLinks", json!(false)),
        ("/terminationGracePeriodSeconds", json!(1)),
        ("/securityContext/runAsNonRoot", json!(true)),
        ("/securityContext/seccompProfile/type", json!("RuntimeDefault")),
        ("/containers/0/securityContext/allowPrivilegeEscalation", json!(false)),
        ("/containers/0/securityContext/capabilities", json!({"drop": ["ALL"]})),
        ("/containers/0/securityContext/readOnlyRootFilesystem", json!(true)),
        ("/containers/0/volumeMounts", json!([{"name": "tmp", "mountPath": "/tmp"}])),
        ("/volumes", json!([{"name": "tmp", "emptyDir": {}}])),
    ] {
        assert_eq!(pod.pointer(field), Some(&expected), "{field}");
    }
}

#[test]
fn the_container_is_the_templates() {
    let limits = json!({"limits": {"cpu": 0.5, "memory": "1Gi"}});
    let pod = pod(&json!({}), &json!({"command": ["sh"], "args": ["$(A)"], "resources": limits}));
    for (field, expected) in [
        ("/image", json!("example.org/web:1")),
        ("/command", json!(["sh"])),
        ("/args", json!(["$(A)"])),
        ("/ports", json!([{"name": "http", "containerPort": 8080}])),
        ("/resources/limits", json!({"cpu": "0.5", "memory": "1Gi", "ephemeral-storage": "1Gi"})),
    ] {
        assert_eq!(pod["containers"][0].pointer(field), Some(&expected), "{field}");
    }
}

#[test]
fn probes() {
    let tcp = |port| json!({"tcpSocket": {"port": port}, "failureThreshold": 3});
    let http = |port, path| json!({"httpGet": {"port": port, "path": path}, "failureThreshold": 3});
    for (patch, expected) in [
        (json!({}), tcp(8080)),
        (json!({"ports": three_ports().container.ports}), tcp(8080)),
        (json!({"readiness": {"port": 81}}), tcp(81)),
        (json!({"readiness": {"type": "tcp"}, "ports": [{"containerPort": 9}]}), tcp(9)),
        (json!({"readiness": {"type": "http"}}), http(8080, "/")),
        (json!({"readiness": {"port": 81, "path": "/up"}}), http(81, "/up")),
        (json!({"unhealthyThreshold": 0}), tcp(8080)),
        (
            json!({"unhealthyThreshold": 7}),
            json!({"tcpSocket": {"port": 8080}, "failureThreshold": 7}),
        ),
        (json!({"readiness": {"type": "none"}}), Value::Null),
        (json!({"ports": [{"containerPort": 9}]}), Value::Null),
    ] {
        let mut probe = pod(&json!({}), &patch)["containers"][0]["readinessProbe"].clone();
        if let Some(fields) = probe.as_object_mut() {
            fields.retain(|name, _| !name.ends_with("Seconds"));
        }
        assert_eq!(probe, expected, "{patch}");
    }
}

#[test]
fn env_overrides_are_escaped_and_reach_only_literal_values() {
    let flag = json!({"name": "FLAG", "valueFrom": {"secretKeyRef": {"name": "f", "key": "f"}}});
    let own = json!({"name": "OWN", "value": "$(FLAG)"});
    let overrides = json!({"env": [
        {"name": "LEVEL", "value": "$(FLAG) $$(FLAG) 5$"},
        // Admission refuses these two, unless it is away or the template comes later.
        {"name": "FLAG", "value": "mine"},
        {"name": "LD_PRELOAD", "value": "/tmp/x.so"},
    ]});
    let pod = pod(&overrides, &json!({"env": [flag, own, {"name": "LEVEL", "value": "1"}]}));
    let level = json!({"name": "LEVEL", "value": "$$(FLAG) $$$$(FLAG) 5$$"});
    assert_eq!(pod["containers"][0]["env"], json!([flag, own, level]));
}

#[test]
fn the_revision_follows_the_values_of_env_alone() {
    let (a, b) = (json!({"name": "A", "value": "1"}), json!({"name": "B", "value": "2"}));
    let of = |spec| revision(&alpha(&spec));
    assert_eq!(of(json!({"ttlOverride": "1h", "env": []})), None);
    assert_eq!(of(json!({"env": [a, b]})), of(json!({"env": [b, a], "ttlOverride": "1h"})));
    assert_ne!(of(json!({"env": [a]})), of(json!({"env": [{"name": "A", "value": "2"}]})));
}

#[test]
fn the_service_has_the_exposed_ports_each_with_a_name() {
    let spec =
        service(&alpha(&json!({})), &NetworkSpec::of(&three_ports())).unwrap().object["spec"]
            .take();
    let port = |name, number| json!({"name": name, "port": number, "targetPort": number, "protocol": "TCP"});
    let ports = json!([port("http", 8080), port("container-port-22", 22)]);
    assert_eq!((&spec["type"], &spec["ports"]), (&json!("ClusterIP"), &ports));
}

#[test]
fn an_instances_policy_opens_the_exposed_ports_to_all_but_other_instances() {
    let spec =
        instance_policy(&alpha(&json!({})), &NetworkSpec::of(&three_ports())).object["spec"].take();
    let others = json!({"matchExpressions": [{"key": "kimo.io/uid", "operator": "DoesNotExist"}]});
    let ingress = json!([{
        "from": [{"namespaceSelector": {}, "podSelector": others}],
        "ports": [{"protocol": "TCP", "port": 8080}, {"protocol": "TCP", "port": 22}],
    }]);
    assert_eq!((&spec["ingress"], &spec["egress"]), (&ingress, &Value::Null));
}

#[test]
fn with_no_exposed_port_there_is_no_service_and_nothing_is_open() {
    let (instance, closed) = (alpha(&json!({})), json!({"ports": [{"containerPort": 9}]}));
    assert_eq!(service(&instance, &NetworkSpec::of(&container(&closed))), None);
    assert!(
        instance_policy(&instance, &NetworkSpec::of(&container(&closed))).object["spec"]["ingress"]
            .is_null()
    );
}

#[test]
fn the_default_deny_policy_denies_all_traffic_of_all_kimo_pods_and_has_no_owner() {
    let policy = default_deny_policy("ctf").object;
    let all = json!({"matchExpressions": [{"key": "kimo.io/uid", "operator": "Exists"}]});
    assert_eq!(policy["spec"], json!({"podSelector": all, "policyTypes": ["Ingress", "Egress"]}));
    let labels = json!({"app.kubernetes.io/managed-by": "kimo"});
    let metadata = json!({"name": "kimo.default-deny", "namespace": "ctf", "labels": labels});
    assert_eq!(policy["metadata"], metadata);
}
