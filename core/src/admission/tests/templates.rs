//! Creating and updating a template.

use super::*;

fn create(spec: &Value) -> String {
    errors(&Webhook::new().create(&template_json(spec)))
}

/// Asserts that each patch to the container is `invalid_template`, for the field beside it.
#[track_caller]
fn assert_no_pod(rows: &[(Value, &str)]) {
    for (container, field) in rows {
        let expected = format!("invalid_template spec.container.{field}");
        assert_eq!(create(&json!({"container": container})), expected, "{container}");
    }
}

#[test]
fn admitted_with_no_warning() {
    for spec in [
        json!({"ttl": "0s", "maxInstances": 0, "instanceMode": "shared"}),
        json!({"flagSecretRef": {"name": ""}, "pow": {"enabled": true}}),
        json!({"container": {"ports": null, "restartPolicy": "Never"}}),
        json!({"container": {"ports": [{"containerPort": 1}, {"containerPort": 65535}]}}),
        json!({"container": {"readiness": {"type": "none", "port": 9}}}),
        json!({"container": {"resources": {"requests": {"cpu": 0.1}, "limits": {"cpu": "100m"}}}}),
        json!({"container": {"resources": {"limits": {"nvidia.com/gpu": 1}}}}),
    ] {
        assert_warns(Webhook::new().create(&template_json(&spec)), &[]);
    }
}

#[test]
fn refusals() {
    let seconds = json!({"lifecycle": {"ttlSecondsAfterFinished": -1}});
    for (spec, code, field) in [
        (json!({"ttl": "30 min"}), "invalid_ttl", "ttl"),
        (json!({"ttl": "-5m"}), "invalid_ttl", "ttl"),
        (json!({"startupTimeout": "30"}), "invalid_ttl", "startupTimeout"),
        (json!({"pow": {"ttl": "1day"}}), "invalid_ttl", "pow.ttl"),
        (seconds, "invalid_ttl", "lifecycle.ttlSecondsAfterFinished"),
        (json!({"instanceMode": "PerTeam"}), "invalid_request", "instanceMode"),
        (json!({"maxInstances": -1}), "invalid_request", "maxInstances"),
        (json!({"flagSecretRef": {"name": "a/b"}}), "invalid_request", "flagSecretRef.name"),
        (json!({"pow": {"difficulty": 257}}), "invalid_request", "pow.difficulty"),
        (json!({"pow": {"algorithm": "md5"}}), "invalid_request", "pow.algorithm"),
        (policy("Keep"), "invalid_request", "lifecycle.shutdownPolicy"),
        (json!({"container": null}), "invalid_template", "container.image"),
    ] {
        assert_eq!(create(&spec), format!("{code} spec.{field}"), "{spec}");
    }
}

#[test]
fn no_pod_without_an_image_or_with_a_bad_probe() {
    assert_no_pod(&[
        (json!({"image": " "}), "image"),
        (json!({"image": "web:1 "}), "image"),
        (json!({"restartPolicy": "always"}), "restartPolicy"),
        (json!({"readiness": {"type": "tcp"}, "ports": null}), "readiness"),
        (json!({"readiness": {"path": "/"}, "ports": null}), "readiness"),
        (json!({"readiness": {"type": "grpc"}}), "readiness.type"),
        (json!({"readiness": {"port": 65536}}), "readiness.port"),
        (json!({"unhealthyThreshold": -1}), "unhealthyThreshold"),
        (json!({"unhealthyThreshold": 1_i64 << 31}), "unhealthyThreshold"),
    ]);
}

#[test]
fn no_pod_with_bad_or_clashing_ports() {
    let ports = |ports: &[(&str, i64)]| {
        let ports = ports.iter().map(|(name, port)| json!({"name": name, "containerPort": port}));
        json!({"ports": ports.collect::<Value>()})
    };
    assert_no_pod(&[
        (ports(&[("a", 0)]), "ports[0].containerPort"),
        (ports(&[("a", 65536)]), "ports[0].containerPort"),
        (ports(&[("a", 80), ("b", 80)]), "ports[1].containerPort"),
        (ports(&[("a", 80), ("a", 81)]), "ports[1].name"),
        (ports(&[("HTTP", 80)]), "ports[0].name"),
        (ports(&[("80", 80)]), "ports[0].name"),
        (ports(&[("a--b", 80)]), "ports[0].name"),
        (ports(&[("sixteen-letters1", 80)]), "ports[0].name"),
    ]);
}

#[test]
fn no_pod_with_bad_resources() {
    let of = |requests, limits| json!({"resources": {"requests": requests, "limits": limits}});
    assert_no_pod(&[
        (of(json!({}), json!({"memory": "1GB"})), "resources.limits.memory"),
        (of(json!({"cpu": -1}), json!({})), "resources.requests.cpu"),
        (of(json!({"cpu": [1]}), json!({})), "resources.requests.cpu"),
        (of(json!({"ram": "1Gi"}), json!({})), "resources.requests"),
        (of(json!({"memory": "1Gi"}), json!({"memory": "1G"})), "resources.requests.memory"),
    ]);
}

#[test]
fn no_pod_with_a_bad_variable() {
    let from = |source| json!({"env": [{"name": "A", "valueFrom": source}]});
    let key = json!({"name": "flag", "key": "flag"});
    let both = json!({"name": "A", "value": "1", "valueFrom": {"secretKeyRef": key}});
    assert_no_pod(&[
        (json!({"env": [{"value": "1"}]}), "env[0].name"),
        (json!({"env": [both]}), "env[0]"),
        (from(json!({})), "env[0].valueFrom"),
        (from(json!({"secretKeyRef": {"name": "flag"}})), "env[0].valueFrom"),
        (from(json!({"secretKeyRef": key, "configMapKeyRef": key})), "env[0].valueFrom"),
    ]);
}

#[test]
fn no_refusal_repeats_a_flag() {
    let env = json!([{"name": "FLAG=s3cret"}, {"name": "A", "value": "s3cret", "valueFrom": {}}]);
    let verdict = Webhook::new().create(&template_json(&json!({"container": {"env": env}})));
    let denial = verdict.unwrap_err();
    assert!(denial.errors().len() == 3 && !denial.to_string().contains("s3cret"), "{denial}");
}

#[test]
fn a_probe_on_an_unlisted_port_is_a_warning_once() {
    let template = template_json(&json!({"container": {"readiness": {"port": 80}}}));
    let stored = Webhook::new().create(&template).unwrap();
    assert_warns(Ok(stored.clone()), &["port 80 is not one of"]);
    assert_warns(Webhook::new().edit(&stored.object, &json!({"points": 5})), &[]);
}

#[test]
fn a_shorter_ttl_is_a_warning_while_instances_are_live() {
    for (from, to, live, warnings) in [
        (Some("1h"), Some("59m"), 2, &["from 1h to 59m"][..]),
        (Some("0s"), Some("9h"), 2, &["from 0s to 9h"]),
        (Some("1h"), None, 2, &["from 1h to 30m"]),
        (Some("1h"), Some("59m"), 0, &[]),
        (Some("1h"), Some("60m"), 2, &[]),
        (Some("1h"), Some("0s"), 2, &[]),
        (None, Some("1h"), 2, &[]),
    ] {
        let mut old = template_json(&json!({"ttl": from}));
        old["status"] = json!({"instanceCount": live});
        assert_warns(Webhook::new().edit(&old, &json!({"ttl": to})), warnings);
    }
}

#[test]
fn an_update_is_judged_only_on_what_changed() {
    let old = template_json(&json!({"ttl": "2days"}));
    for (edit, expected) in [
        (json!({"points": 5}), "ok"),
        (json!({"ttl": "48h"}), "ok"),
        (json!({"ttl": "3days"}), "invalid_ttl spec.ttl"),
        (json!({"maxInstances": -1}), "invalid_request spec.maxInstances"),
    ] {
        assert_eq!(errors(&Webhook::new().edit(&old, &edit)), expected, "{edit}");
    }
}
