use serde_json::{Value, json};

use super::{template::errors, warnings};
use crate::fixtures::template;

#[test]
fn each_slip_in_a_container_is_refused_at_its_field() {
    let first = |patch: Value| json!({"container": patch});
    let file = |patch: Value| {
        let base = json!({"configMap": "site", "mountPath": "/srv"});
        first(json!({"files": [crate::fixtures::merged(base, &patch)]}))
    };
    let port = |protocol, via| json!({"containerPort": 8080, "protocol": protocol, "expose": true, "via": via});
    let db =
        json!({"name": "db", "image": "db", "volumeMounts": [{"name": "a", "mountPath": "/a"}]});
    let mounts = db["volumeMounts"].clone();
    for (spec, field) in [
        (first(json!({"security": {"profile": "Docker"}})), "container.security.profile"),
        (first(json!({"security": {"runAsGroup": 1}})), "container.security.runAsGroup"),
        (first(json!({"imagePullPolicy": "always"})), "container.imagePullPolicy"),
        (first(json!({"workingDir": "srv"})), "container.workingDir"),
        (first(json!({"ports": [port("UDP", "tls")]})), "container.ports[0].via"),
        (first(json!({"ports": [port("UDP", "nodePort"), port("TCP", "tls")]})), ""),
        (first(json!({"readiness": {"type": "exec"}})), "container.readiness.command"),
        (first(json!({"readiness": {"periodSeconds": 0}})), "container.readiness.periodSeconds"),
        (first(json!({"ports": [], "liveness": {}})), "container.liveness"),
        (first(json!({"aliases": ["my_app"]})), "container.aliases[0]"),
        (file(json!({"mode": "0999"})), "container.files[0].mode"),
        (file(json!({"mode": "4755"})), "container.files[0].mode"),
        (file(json!({"key": "a/b"})), "container.files[0].key"),
        (file(json!({"key": ".."})), "container.files[0].key"),
        (
            file(json!({"items": [{"key": "a", "path": "a/b"}, {"key": "b", "path": "a"}]})),
            "container.files[0].items[0].path",
        ),
        (
            file(json!({"items": [{"key": "a", "path": "../a"}]})),
            "container.files[0].items[0].path",
        ),
        (json!({"flag": {"perTeam": true}}), ""),
        (json!({"flag": {}}), "flag"),
        (json!({"pod": {"labels": {"kimo.io/uid": "other"}}}), "pod.labels"),
        (
            json!({"pod": {"annotations": {"container.apparmor.security.beta.kubernetes.io/challenge": "unconfined"}}}),
            "pod.annotations",
        ),
        (json!({"pod": {"priorityClassName": "system-node-critical"}}), "pod.priorityClassName"),
        (json!({"flag": {"perTeam": true, "key": "own"}}), "flag.key"),
        (json!({"flag": {"perTeam": true, "mode": "0400"}}), "flag.mode"),
        (json!({"services": [{"name": "db", "image": "db", "ports": [port("TCP", "tls")]}]}), ""),
        (json!({"services": [{"name": "challenge", "image": "db"}]}), "services[0].name"),
        (
            json!({"volumes": [{"name": "a"}], "services": [db], "container": {"aliases": ["db"]}}),
            "container.aliases[0]",
        ),
        (
            json!({"volumes": [{"name": "a"}], "services": [db], "container": {"volumeMounts": mounts}}),
            "services[0].volumeMounts[0].name",
        ),
    ] {
        let errors = errors(&template(&spec).spec);
        let fields: String = errors.iter().map(|error| &error.field["spec.".len()..]).collect();
        assert_eq!(fields, field, "{spec}");
    }
}

#[test]
fn rights_that_do_nothing_get_a_warning() {
    for (security, part) in [
        (json!({"profile": "docker", "capabilities": ["ALL"]}), "adds none"),
        (json!({"capabilities": ["SYS_CHROOT"]}), "no user but root"),
        (json!({"runAsUser": 0}), "no right to change user"),
        (json!({"runAsUser": 0, "capabilities": ["SETUID", "SETGID"]}), ""),
        (json!({"profile": "docker", "capabilities": ["SYS_PTRACE"]}), ""),
    ] {
        let container = template(&json!({"container": {"security": security}})).spec.container;
        let found = warnings::of_container("spec.container", &container).concat();
        assert!(found.contains(part) && found.is_empty() == part.is_empty(), "{security}: {found}");
    }
}
