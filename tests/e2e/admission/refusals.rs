//! A refusal starts with its code, and names the field, the value and the way out.

use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::kubelet::PodState;
use serde_json::json;

use crate::fixture::{Reply, Sandbox, assert_mentions, in_phase, instance, template};

const FUTURE: &str = "2099-03-01T18:00:00Z";
const PAST: &str = "2020-03-01T18:00:00Z";

#[track_caller]
fn assert_refused(reply: &Reply, code: &str, parts: &[&str]) {
    let message = reply.refused(code);
    assert_mentions(&message, parts);
    // On 409, 422 or this word, a forced apply deletes the object and creates it again.
    assert_eq!(reply.status, 400, "{message}");
    assert!(!reply.body.to_string().contains("immutable"), "{}", reply.body);
}

#[tokio::test]
async fn a_bad_instance_is_refused() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    let both = ["spec.ttlOverride", "spec.expiresAt", "remove one"];
    let malformed: &[(_, &[_])] = &[
        (json!({"ttlOverride": "1h", "expiresAt": FUTURE}), &both),
        (json!({"ttlOverride": "0s", "expiresAt": FUTURE}), &both),
        (json!({"team": 42}), &["spec.team", "42", "quote it"]),
        (json!({"team": null}), &["spec.team", "missing"]),
        (json!({"templateRef": null}), &["spec.templateRef", "missing"]),
        (json!({"templateRef": "../web"}), &["spec.templateRef", "../web"]),
        (json!({"lifecycle": "Retain"}), &["spec.lifecycle", "a map"]),
        (json!({"lifecycle": {"shutdownPolicy": "Keep"}}), &["Keep", "DeleteForeground"]),
        (json!({"env": [{"name": "FLAG", "value": "x"}]}), &["spec.env[0].name", "FLAG"]),
    ];
    let ttls: &[(_, &[_])] = &[
        (json!({"ttlOverride": "2days"}), &["spec.ttlOverride", "2days", "48h"]),
        (json!({"ttlOverride": "30"}), &["30m"]),
        (json!({"ttlOverride": 30}), &["30m"]),
        (json!({"ttlOverride": "30 min"}), &["30m"]),
        (json!({"ttlOverride": "-5m"}), &["-5m", "negative"]),
        (json!({"ttlOverride": "immutable"}), &["spec.ttlOverride"]),
        (json!({"lifecycle": {"ttlSecondsAfterFinished": -1}}), &["-1", "negative"]),
    ];
    let times: &[(_, &[_])] = &[
        (json!({"expiresAt": "tomorrow"}), &["spec.expiresAt", "tomorrow", "RFC 3339"]),
        (json!({"expiresAt": "2099-03-01T18:00:00"}), &[FUTURE]),
        (json!({"expiresAt": PAST}), &["spec.expiresAt", PAST]),
        (json!({"extendedUntil": PAST}), &["spec.extendedUntil", PAST]),
        (json!({"lifecycle": {"shutdownTime": PAST}}), &["spec.lifecycle.shutdownTime", PAST]),
    ];
    for (code, rows) in
        [("invalid_request", malformed), ("invalid_ttl", ttls), ("invalid_expires_at", times)]
    {
        for (spec, parts) in rows {
            assert_refused(&sandbox.create(instance("alpha", spec.clone())).await, code, parts);
        }
    }
}

#[tokio::test]
async fn a_bad_template_is_refused() {
    let sandbox = Sandbox::new().await;
    let containers: [(_, &[_]); _] = [
        (json!({"image": null}), &["spec.container.image", "missing"]),
        (json!({"ports": [{"containerPort": 80}, {"containerPort": 80}]}), &["ports[1]", "80"]),
        (json!({"ports": [{"containerPort": 65536}]}), &["ports[0]", "65536"]),
        (json!({"ports": null, "readiness": {"type": "http"}}), &["readiness", "no port"]),
        (json!({"resources": {"limits": {"memory": "1 GB"}}}), &["limits.memory", "1 GB"]),
        (json!({"restartPolicy": "Sometimes"}), &["Sometimes", "OnFailure"]),
    ];
    for (container, parts) in containers {
        let reply = sandbox.create(template("web", json!({"container": container}))).await;
        assert_refused(&reply, "invalid_template", parts);
    }
    for (spec, code, parts) in [
        (json!({"ttl": "2days"}), "invalid_ttl", ["spec.ttl", "48h"]),
        (json!({"startupTimeout": "-1s"}), "invalid_ttl", ["spec.startupTimeout", "negative"]),
        (json!({"instanceMode": "solo"}), "invalid_request", ["solo", "perTeam"]),
        (json!({"points": "many"}), "invalid_request", ["spec.points", "number"]),
    ] {
        assert_refused(&sandbox.create(template("web", spec)).await, code, &parts);
    }

    sandbox.template("web", json!({})).await;
    let reply = sandbox.patch::<ChallengeTemplate>("web", json!({"spec": {"ttl": "2days"}})).await;
    assert_refused(&reply, "invalid_ttl", &["spec.ttl"]);
}

#[tokio::test]
async fn all_faults_come_in_one_reply() {
    let sandbox = Sandbox::new().await;
    let spec = json!({"team": 42, "ttlOverride": "2days", "lifecycle": {"shutdownTime": "noon"}});
    let reply = sandbox.create(instance("alpha", spec)).await;
    let rest = ["invalid_ttl: spec.ttlOverride", "invalid_expires_at: spec.lifecycle.shutdownTime"];
    assert_refused(&reply, "invalid_request: spec.team", &rest);

    let spec = json!({"ttl": "2days", "container": {"image": null, "restartPolicy": "Sometimes"}});
    let reply = sandbox.create(template("web", spec)).await;
    let rest = ["invalid_template: spec.container.image", "spec.container.restartPolicy"];
    assert_refused(&reply, "invalid_ttl: spec.ttl", &rest);
}

#[tokio::test]
async fn a_bad_update_is_refused() {
    let sandbox = Sandbox::new().await;
    sandbox.template("web", json!({})).await;
    sandbox.instance("alpha", json!({"player": "alice", "ttlOverride": "1h"})).await;
    for (spec, code, parts) in [
        (json!({"templateRef": "pwn"}), "fixed_field", ["spec.templateRef", "pwn"]),
        (json!({"team": "beta"}), "fixed_field", ["spec.team", "beta"]),
        (json!({"team": "immutable"}), "fixed_field", ["spec.team", "alpha"]),
        (json!({"player": "bob"}), "fixed_field", ["spec.player", "bob"]),
        (json!({"player": null}), "fixed_field", ["spec.player", "alice"]),
        (json!({"expiresAt": FUTURE}), "invalid_request", ["spec.ttlOverride", FUTURE]),
    ] {
        let reply = sandbox.patch::<ChallengeInstance>("alpha", json!({"spec": spec})).await;
        assert_refused(&reply, code, &parts);
    }
}

#[tokio::test]
async fn an_ended_instance_keeps_its_expiry_but_not_its_finalizer() {
    let sandbox = Sandbox::new().await;
    sandbox.drive_pods_by_hand().await;
    let once = json!({"restartPolicy": "Never"});
    let spec = json!({"ttl": "1s", "lifecycle": {"shutdownPolicy": "Retain"}, "container": once});
    sandbox.template("web", spec).await;
    for (name, state, phase) in [
        ("expired", PodState::Ready, Phase::Expired),
        ("failed", PodState::Failed { exit_code: 1 }, Phase::Failed),
    ] {
        sandbox.instance(name, json!({})).await;
        sandbox.set_pod(&sandbox.wait_pod(name, &[]).await, state).await;
        sandbox.wait(name, in_phase(phase)).await;
        for (spec, field) in [
            (json!({"ttlOverride": "2h"}), "spec.ttlOverride"),
            (json!({"expiresAt": FUTURE}), "spec.expiresAt"),
            (json!({"extendedUntil": FUTURE}), "spec.extendedUntil"),
            (json!({"lifecycle": {"shutdownTime": FUTURE}}), "spec.lifecycle.shutdownTime"),
        ] {
            let reply = sandbox.patch::<ChallengeInstance>(name, json!({"spec": spec})).await;
            assert_refused(&reply, "instance_expired", &[field]);
        }
        for finalizers in [json!(["example.org/hold"]), json!(null)] {
            let patch = json!({"metadata": {"finalizers": finalizers}});
            let stored = sandbox.patch::<ChallengeInstance>(name, patch).await.accepted();
            assert_eq!(stored["metadata"]["finalizers"], finalizers);
        }
    }
}
