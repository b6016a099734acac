//! Sidecars, volumes, limits, privileges and flags in a pod.

use k8s_openapi::api::core::v1::{Pod, PodSpec};
use serde_json::{Value, json};

use super::workload;
use crate::fixtures::{instance, kubelet, template};
use crate::render::{Child, Health};

fn pod(spec: &Value) -> Value {
    let alpha = instance(&json!({"env": [{"name": "LEVEL", "value": "2"}]}), &Value::Null);
    let mut deployment = workload(&alpha, &template(spec).spec).object;
    let pod = deployment["spec"]["template"]["spec"].take();
    json!(serde_json::from_value::<PodSpec>(pod).unwrap())
}

#[test]
fn a_sidecar_has_its_own_settings_and_shares_only_what_it_mounts() {
    let level = json!([{"name": "LEVEL", "value": "1"}]);
    let pod = pod(&json!({
        "volumes": [{"name": "tmp", "sizeLimit": "8Mi"}],
        "container": {"env": level, "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}]},
        "sidecars": [{
            "name": "db",
            "image": "db:1",
            "env": level,
            "readiness": {"port": 5432},
            "security": {"runAsUser": 999},
            "volumeMounts": [{"name": "tmp", "mountPath": "/in", "readOnly": true}],
        }],
    }));
    for (field, expected) in [
        ("/volumes/0", json!({"name": "tmp-db", "emptyDir": {}})),
        ("/volumes/1", json!({"name": "shared-tmp", "emptyDir": {"sizeLimit": "8Mi"}})),
        ("/containers/0/resources/limits/ephemeral-storage", json!("1056768Ki")),
        ("/containers/0/env/0/value", json!("2")),
        ("/containers/0/volumeMounts/0/name", json!("shared-tmp")),
        ("/initContainers/0/restartPolicy", json!("Always")),
        ("/initContainers/0/env/0/value", json!("1")),
        ("/initContainers/0/readinessProbe/tcpSocket/port", json!(5432)),
        ("/initContainers/0/securityContext/runAsUser", json!(999)),
        ("/initContainers/0/securityContext/runAsNonRoot", json!(true)),
        ("/initContainers/0/volumeMounts/0/name", json!("tmp-db")),
        ("/initContainers/0/volumeMounts/1/readOnly", json!(true)),
        ("/initContainers/0/resources/limits/memory", json!("512Mi")),
    ] {
        assert_eq!(pod.pointer(field), Some(&expected), "{field}");
    }
}

#[test]
fn a_sidecar_in_trouble_is_named() {
    let mut status = kubelet::unready();
    let mut sidecar = kubelet::crash_looping("10s")["containerStatuses"][0].take();
    sidecar["name"] = json!("db");
    status["initContainerStatuses"] = json!([sidecar]);
    let child = Child::from(&serde_json::from_value::<Pod>(json!({"status": status})).unwrap());
    let Some(Health::Troubled(cause)) = child.health() else { panic!("{child:?}") };
    assert!(cause.message.starts_with("sidecar db: the container keeps crashing"), "{cause:?}");
}

#[test]
fn default_limits_never_replace_or_contradict_the_templates() {
    for (own, request, limit) in [
        (json!({}), json!("32Mi"), "512Mi"),
        (json!({"requests": {"memory": "100Mi"}}), json!("100Mi"), "512Mi"),
        (json!({"requests": {"memory": "2Gi"}}), json!("2Gi"), "2Gi"),
        (json!({"limits": {"memory": "16Mi"}}), Value::Null, "16Mi"),
    ] {
        let resources =
            pod(&json!({"container": {"resources": own}}))["containers"][0]["resources"].take();
        assert_eq!(resources["requests"]["memory"], request, "{own}");
        assert_eq!(
            resources["limits"],
            json!({"cpu": "1", "memory": limit, "ephemeral-storage": "1Gi"})
        );
    }
}

#[test]
fn each_privilege_loosens_one_thing() {
    let context = |security| {
        pod(&json!({"container": {"security": security}}))["containers"][0]["securityContext"]
            .take()
    };
    for (security, change) in [
        (json!({"runAsUser": 0}), json!({"runAsUser": 0, "runAsNonRoot": false})),
        (json!({"writableRoot": true}), json!({"readOnlyRootFilesystem": false})),
        (json!({"allowPrivilegeEscalation": true}), json!({"allowPrivilegeEscalation": true})),
        (json!({"capabilities": ["SYS_CHROOT"]}), json!({"capabilities": {"add": ["SYS_CHROOT"]}})),
    ] {
        assert_eq!(context(security), crate::fixtures::merged(context(json!({})), &change));
    }
    let placement = json!({
        "runtimeClassName": "gvisor",
        "imagePullSecrets": [{"name": "pull"}],
        "nodeSelector": {"pool": "ctf"},
        "tolerations": [{"key": "ctf", "operator": "Exists"}],
    });
    let pod = pod(&json!({"pod": placement}));
    assert!(
        placement.as_object().unwrap().iter().all(|(field, value)| pod[field] == *value),
        "{pod}"
    );
}

#[test]
fn only_the_chosen_containers_get_the_flag_and_never_the_key() {
    let with = |flag| {
        pod(
            &json!({"flagSecretRef": {"name": "source"}, "flag": flag, "sidecars": [{"name": "bot", "image": "bot"}]}),
        )
    };
    let variable = |name, secret, key| json!([{"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}]);

    let fixed = with(json!({"key": "text"}));
    assert_eq!(fixed["containers"][0]["env"], variable("FLAG", "web-alpha.flag", "flag"));
    assert_eq!(fixed["initContainers"][0]["env"], json!([]));

    let both = with(
        json!({"perTeam": true, "key": "text", "env": "F", "file": "/f", "containers": ["bot"]}),
    );
    assert_eq!(both["initContainers"][0]["env"], variable("F", "web-alpha.flag", "flag"));
    assert_eq!(both["initContainers"][0]["volumeMounts"][1]["mountPath"], "/f");
    assert_eq!(both["volumes"][2]["secret"]["secretName"], "web-alpha.flag");
    assert!(
        !both["containers"].to_string().contains("flag")
            && !both.to_string().contains("\"source\"")
    );

    assert_eq!(with(json!({"file": "/f"}))["containers"][0]["env"], json!([]));
}

#[test]
fn a_variable_that_reads_the_static_flag_reads_the_instances_copy() {
    let env = |secret, key| json!([{"name": "A", "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}]);
    let own = env("web-alpha.flag", "flag");
    for (flag, written, expected) in [
        (json!(null), env("source", "flag"), Some(&own)),
        (json!({"key": "text", "file": "/f"}), env("source", "text"), Some(&own)),
        (json!(null), env("source", "password"), None),
        (json!(null), env("other", "flag"), None),
        (json!({"perTeam": true, "file": "/f"}), env("source", "key"), None),
    ] {
        let container = json!({"env": written});
        let pod = pod(
            &json!({"flagSecretRef": {"name": "source"}, "flag": flag, "container": container}),
        );
        assert_eq!(&pod["containers"][0]["env"], expected.unwrap_or(&written), "{flag}");
    }
}
