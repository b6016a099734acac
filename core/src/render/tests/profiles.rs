//! What profiles, files and probes make of a pod.

use k8s_openapi::api::core::v1::PodSpec;
use serde_json::{Value, json};

use super::workload;
use crate::fixtures::{instance, template};

fn pod(spec: &Value) -> Value {
    let made = workload(&instance(&json!({}), &Value::Null), &template(spec).spec).object;
    let spec = made.pointer("/spec/template/spec").unwrap_or(&made["spec"]);
    json!(serde_json::from_value::<PodSpec>(spec.clone()).unwrap())
}

fn container(patch: &Value) -> Value {
    pod(&json!({"container": patch}))["containers"][0].take()
}

#[test]
fn each_profile_adds_to_the_one_before() {
    for (profile, is_docker, is_jail, capabilities) in [
        ("restricted", false, false, 0),
        ("docker", true, false, 13),
        ("jail", true, true, 14),
        ("privileged", true, true, 14),
    ] {
        let pod = pod(&json!({"container": {"security": {"profile": profile}}}));
        let (container, context) =
            (&pod["containers"][0], &pod["containers"][0]["securityContext"]);
        let flags = ["runAsNonRoot", "readOnlyRootFilesystem", "allowPrivilegeEscalation"];
        assert_eq!(json!(flags.map(|it| &context[it])), json!([!is_docker, !is_docker, is_docker]));
        assert_eq!(context["capabilities"]["add"].as_array().map_or(0, Vec::len), capabilities);
        for confinement in ["seccompProfile", "appArmorProfile"] {
            assert_eq!(context[confinement]["type"] == "Unconfined", is_jail, "{profile}");
        }
        assert_eq!(context["privileged"] == true, profile == "privileged");
        assert_eq!(container["volumeMounts"].to_string().contains("/tmp"), !is_docker);
        assert_eq!(pod["securityContext"]["sysctls"][0]["value"] == "0", is_docker);
    }
    let user =
        container(&json!({"security": {"profile": "docker", "runAsUser": 7, "runAsGroup": 8}}));
    let context = &user["securityContext"];
    assert_eq!(json!([context["runAsNonRoot"], context["runAsGroup"]]), json!([true, 8]));
}

#[test]
fn files_and_the_flag_have_their_modes() {
    let files = json!([
        {"configMap": "site", "key": "nginx.conf", "mountPath": "/etc/nginx.conf"},
        {"configMap": "site", "mountPath": "/opt", "mode": "0600", "items": [{"key": "run", "path": "bin/run", "mode": "755"}]},
    ]);
    let flag = json!({"perTeam": true, "file": "/flag", "mode": "0400"});
    let pod = pod(&json!({"flag": flag, "container": {"files": files}}));
    let (volumes, mounts) = (&pod["volumes"], &pod["containers"][0]["volumeMounts"]);
    assert_eq!(volumes[1]["configMap"]["items"][0]["path"], mounts[1]["subPath"]);
    let items = json!([{"key": "run", "path": "bin/run", "mode": 0o755}]);
    assert_eq!(
        volumes[2]["configMap"],
        json!({"name": "site", "defaultMode": 0o600, "items": items})
    );
    assert_eq!(
        mounts[2],
        json!({"name": volumes[2]["name"], "mountPath": "/opt", "readOnly": true})
    );
    assert_eq!(volumes[3]["secret"]["items"][0]["mode"], 0o400);
}

#[test]
fn no_default_probe_connects_to_what_runs_once_or_speaks_udp() {
    let udp = json!([{"containerPort": 53, "protocol": "UDP", "expose": true}]);
    for (patch, handler) in [
        (json!({}), Some("tcpSocket")),
        (json!({"restartPolicy": "Never"}), None),
        (json!({"restartPolicy": "Never", "readiness": {"type": "tcp"}}), Some("tcpSocket")),
        (json!({"ports": udp}), None),
        (json!({"ports": udp, "readiness": {"command": ["true"]}}), Some("exec")),
    ] {
        let probe = &container(&patch)["readinessProbe"];
        assert_eq!(
            ["tcpSocket", "exec"].into_iter().find(|it| probe[it].is_object()),
            handler,
            "{patch}"
        );
    }
}

#[test]
fn liveness_kills_nothing_that_is_still_starting() {
    let container = container(&json!({"liveness": {"path": "/up", "periodSeconds": 30}}));
    assert_eq!(container["livenessProbe"]["periodSeconds"], 30);
    assert_eq!(container["startupProbe"]["httpGet"], container["livenessProbe"]["httpGet"]);
    assert_eq!(container["startupProbe"]["failureThreshold"], i32::MAX);
}

#[test]
fn a_sidecars_names_resolve_without_dns() {
    let pod = pod(&json!({"sidecars": [{"name": "db", "image": "db", "aliases": ["mysql"]}]}));
    assert_eq!(
        pod["hostAliases"],
        json!([{"ip": "127.0.0.1", "hostnames": ["challenge", "db", "mysql"]}])
    );
    assert_eq!(pod["dnsConfig"], Value::Null);
}
