//! A template's sidecars, volumes, privileges, ways in and out, and flag.

use super::*;
use crate::fixtures::merged;

fn sidecar(patch: &Value) -> Value {
    json!({"sidecars": [merged(json!({"name": "db", "image": "db:1"}), patch)]})
}

fn flag(flag: &Value) -> Value {
    json!({"flagSecretRef": {"name": "key"}, "flag": flag})
}

fn peer(peer: &Value) -> Value {
    json!({"egress": {"peers": [peer]}})
}

fn toleration(toleration: &Value) -> Value {
    json!({"pod": {"tolerations": [toleration]}})
}

fn mounts(mounts: &[(&str, &str)]) -> Value {
    let mounts: Value =
        mounts.iter().map(|(name, at)| json!({"name": name, "mountPath": at})).collect();
    json!({"volumes": [{"name": "data"}], "container": {"volumeMounts": mounts}})
}

#[test]
fn admitted_with_no_warning() {
    for spec in [
        sidecar(&json!({"ports": [{"containerPort": 81, "expose": true, "via": "http"}]})),
        sidecar(&json!({"security": {"profile": "docker", "capabilities": ["NET_RAW"]}})),
        mounts(&[("data", "/tmp"), ("data", "/srv/data")]),
        peer(&json!({"cidr": "2001:db8::/32", "ports": [443]})),
        toleration(&json!({"operator": "Exists"})),
        flag(&json!({})),
        flag(&json!({"perTeam": true, "format": "CTF{a_%s}", "file": "/tmp/flag", "env": "F"})),
    ] {
        assert_warns(Webhook::new().create(&template_json(&spec)), &[]);
    }
}

#[test]
fn what_no_pod_or_policy_could_be_made_of_is_refused_by_its_field() {
    let port = |port| json!({"container": {"ports": [port]}});
    let crowd: Value = (0..9).map(|n| json!({"name": format!("s{n}"), "image": "i"})).collect();
    let mut read_only = mounts(&[("data", "/a")]);
    read_only["container"]["volumeMounts"][0]["readOnly"] = json!(true);
    let flag_variable = json!({"container": {"env": [{"name": "FLAG", "value": "x"}]}});
    for (spec, field) in [
        (
            port(json!({"containerPort": 1, "expose": true, "via": "https"})),
            "container.ports[0].via",
        ),
        (port(json!({"containerPort": 1, "via": "http"})), "container.ports[0].via"),
        (sidecar(&json!({"name": null})), "sidecars[0].name"),
        (sidecar(&json!({"name": "challenge"})), "sidecars[0].name"),
        (sidecar(&json!({"image": null})), "sidecars[0].image"),
        (sidecar(&json!({"restartPolicy": "Never"})), "sidecars[0].restartPolicy"),
        (
            sidecar(&json!({"ports": [{"containerPort": 8080}]})),
            "sidecars[0].ports[0].containerPort",
        ),
        (sidecar(&json!({"security": {"runAsUser": -1}})), "sidecars[0].security.runAsUser"),
        (
            sidecar(&json!({"security": {"capabilities": ["CAP_KILL"]}})),
            "sidecars[0].security.capabilities[0]",
        ),
        (json!({"sidecars": crowd}), "sidecars"),
        (json!({"volumes": [{"name": "a"}, {"name": "a"}]}), "volumes[1].name"),
        (json!({"volumes": [{"name": "a", "sizeLimit": "1GB"}]}), "volumes[0].sizeLimit"),
        (mounts(&[("other", "/a")]), "container.volumeMounts[0].name"),
        (mounts(&[("data", "/tmp/")]), "container.volumeMounts[0].mountPath"),
        (mounts(&[("data", "/a"), ("data", "/a")]), "container.volumeMounts[1].mountPath"),
        (json!({"pod": {"runtimeClassName": "gVisor"}}), "pod.runtimeClassName"),
        (json!({"pod": {"nodeSelector": {"pool": "a b"}}}), "pod.nodeSelector"),
        (toleration(&json!({})), "pod.tolerations[0]"),
        (toleration(&json!({"key": "a", "effect": "Never"})), "pod.tolerations[0]"),
        (peer(&json!({"ports": [80]})), "egress.peers[0]"),
        (peer(&json!({"cidr": "192.0.2.0/24", "namespace": "a"})), "egress.peers[0]"),
        (peer(&json!({"cidr": "example.org"})), "egress.peers[0].cidr"),
        (peer(&json!({"namespace": "a", "ports": [0]})), "egress.peers[0].ports[0]"),
        (json!({"flag": {}}), "flag"),
        (flag(&json!({"format": "a{%s}"})), "flag.format"),
        (flag(&json!({"perTeam": true, "format": "%s%s"})), "flag.format"),
        (flag(&json!({"file": "flag.txt"})), "flag.file"),
        (flag(&json!({"file": "/tmp"})), "flag.file"),
        (merged(flag(&json!({"file": "/a"})), &mounts(&[("data", "/a/b")])), "flag.file"),
        (merged(flag(&json!({"file": "/a/flag"})), &read_only), "flag.file"),
        (flag(&json!({"containers": ["db"]})), "flag.containers[0]"),
        (merged(flag(&json!({})), &flag_variable), "flag.env"),
        (
            merged(flag(&json!({"perTeam": true})), &json!({"instanceMode": "shared"})),
            "flag.perTeam",
        ),
    ] {
        let verdict = Webhook::new().create(&template_json(&spec));
        assert_eq!(errors(&verdict), format!("invalid_template spec.{field}"), "{spec}");
    }
}

#[test]
fn a_format_that_may_be_the_flag_itself_is_not_repeated() {
    let spec = flag(&json!({"perTeam": true, "format": "ctf{hush}"}));
    let message = Webhook::new().create(&template_json(&spec)).unwrap_err().to_string();
    assert!(message.contains("%s exactly once") && !message.contains("hush"), "{message}");
}
