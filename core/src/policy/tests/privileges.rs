//! `forbid` and `allowedRegistries`.

use super::*;
use crate::context::Requester;
use crate::fixtures::{object_json, template};
use crate::policy::audit_template;
use crate::resources::Privilege;
use crate::values::keyword::Keyword;

fn sidecar(security: &Value) -> Value {
    json!({"sidecars": [{"name": "db", "image": "example.org/db", "security": security}]})
}

#[test]
fn each_word_forbids_its_own_privilege_and_no_other() {
    let node_port = json!([{"containerPort": 1, "expose": true, "via": "nodePort"}]);
    let uses = [
        ("root", sidecar(&json!({"runAsUser": 0})), "sidecars[0].security.runAsUser"),
        (
            "writableRoot",
            sidecar(&json!({"writableRoot": true})),
            "sidecars[0].security.writableRoot",
        ),
        (
            "privilegeEscalation",
            sidecar(&json!({"allowPrivilegeEscalation": true})),
            "sidecars[0].security.allowPrivilegeEscalation",
        ),
        (
            "capabilities",
            json!({"container": {"security": {"capabilities": ["KILL"]}}}),
            "container.security.capabilities",
        ),
        ("runtimeClassName", json!({"pod": {"runtimeClassName": "a"}}), "pod.runtimeClassName"),
        (
            "imagePullSecrets",
            json!({"pod": {"imagePullSecrets": [{"name": "a"}]}}),
            "pod.imagePullSecrets",
        ),
        ("nodeSelector", json!({"pod": {"nodeSelector": {"a": "b"}}}), "pod.nodeSelector"),
        (
            "tolerations",
            json!({"pod": {"tolerations": [{"operator": "Exists"}]}}),
            "pod.tolerations",
        ),
        ("priorityClassName", json!({"pod": {"priorityClassName": "a"}}), "pod.priorityClassName"),
        ("labels", json!({"pod": {"labels": {"a": "b"}}}), "pod.labels"),
        ("annotations", json!({"pod": {"annotations": {"a": "b"}}}), "pod.annotations"),
        (
            "secrets",
            json!({"flagSecretRef": {"name": "a"}, "flag": {"key": "tls.key"}}),
            "flag.key",
        ),
        ("nodePort", json!({"container": {"ports": node_port}}), "container.ports[0].via"),
        ("internet", json!({"egress": {"internet": true, "dns": true}}), "egress.internet"),
        ("peers", json!({"egress": {"peers": [{"namespace": "a"}]}}), "egress.peers"),
    ];
    for (forbidden, _) in
        Privilege::SPELLINGS.iter().filter(|(word, _)| !["unconfined", "privileged"].contains(word))
    {
        let webhook = under(&[limit("forbid", [*forbidden])]);
        assert!(uses.iter().any(|(word, ..)| word == forbidden), "{forbidden} is not tested");
        for (word, spec, field) in &uses {
            let expected = if word == forbidden {
                format!("policy_violation spec.{field}")
            } else {
                "ok".into()
            };
            assert_eq!(
                errors(&webhook.create(&template_json(spec))),
                expected,
                "{forbidden}: {spec}"
            );
        }
        assert_warns(webhook.create(&template_json(&sidecar(&json!({"runAsUser": 1})))), &[]);
    }
}

#[test]
fn a_peer_is_no_way_around_a_forbidden_internet() {
    let webhook = under(&[limit("forbid", ["internet"])]);
    for (cidr, is_public) in [
        ("0.0.0.0/0", true),
        ("203.0.113.9/32", true),
        ("::/0", true),
        ("10.1.0.0/16", false),
        ("fd00::/8", false),
    ] {
        let verdict =
            webhook.create(&template_json(&json!({"egress": {"peers": [{"cidr": cidr}]}})));
        let expected = if is_public { "policy_violation spec.egress.peers[0].cidr" } else { "ok" };
        assert_eq!(errors(&verdict), expected, "{cidr}");
    }
}

#[test]
fn an_image_must_come_from_a_listed_place() {
    for (place, image, is_allowed) in [
        ("example.org", "example.org/web:1", true),
        ("example.org/", "example.org/a/web@sha256:00", true),
        ("example.org", "example.org.example.net/web", false),
        ("example.org", "example.org:5000/web", false),
        ("example.org", "example.org", false),
        ("example.org:5000", "example.org:5000/web", true),
        ("example.org/ctf", "example.org/ctf/web", true),
        ("example.org/ctf", "example.org/ctf:1", true),
        ("example.org/ctf", "example.org/ctf-other/web", false),
        ("example.org", "someone/example.org/web", false),
        ("docker.io/library", "busybox:1", true),
        ("docker.io/library", "someone/busybox", false),
        ("docker.io", "localhost/web", false),
    ] {
        let webhook = under(&[limit("allowedRegistries", [place])]);
        let verdict = webhook.create(&template_json(&json!({"container": {"image": image}})));
        let expected = if is_allowed { "ok" } else { "policy_violation spec.container.image" };
        assert_eq!(errors(&verdict), expected, "{image} from {place}");
    }
}

#[test]
fn a_profile_is_judged_as_all_that_it_stands_for() {
    let docker = "writableRoot privilegeEscalation capabilities";
    for (security, words) in [
        (json!({"profile": "restricted"}), String::new()),
        (json!({"profile": "docker", "runAsUser": 1000}), docker.to_owned()),
        (json!({"profile": "docker"}), format!("root {docker}")),
        (json!({"profile": "jail"}), format!("root {docker} unconfined")),
        (json!({"profile": "privileged"}), format!("root {docker} unconfined privileged")),
    ] {
        let object = template_json(&sidecar(&security));
        let all = Privilege::SPELLINGS.iter().map(|(word, _)| *word);
        let refusing: Vec<_> = all
            .filter(|word| under(&[limit("forbid", [*word])]).create(&object).is_err())
            .collect();
        assert_eq!(refusing.join(" "), words, "{security}");
    }
}

#[test]
fn modes_exemptions_updates_and_audits_treat_these_as_any_limit() {
    let spec = sidecar(&json!({"allowPrivilegeEscalation": true, "capabilities": ["KILL"]}));
    let (object, forbid) = (template_json(&spec), limit("forbid", ["capabilities"]));
    let warning = under(&[merged(forbid.clone(), &json!({"mode": "Warn"}))]);
    assert_warns(warning.create(&object), &["forbids capabilities"]);

    let mut webhook = under(&[merged(forbid, &json!({"exempt": {"users": ["admin"]}}))]);
    assert_eq!(errors(&webhook.edit(&object, &json!({"ttl": "1h"}))), "ok");
    let more = sidecar(&json!({"capabilities": ["KILL", "SYS_ADMIN"]}));
    assert!(webhook.edit(&object, &more).unwrap_err().to_string().contains("SYS_ADMIN"));
    assert_eq!(audit_template(&template(&spec), webhook.ctx())[0].limit, "forbid");
    webhook.requester = Requester::new(Some("admin"), &[]);
    assert_warns(webhook.create(&object), &[]);
}

#[test]
fn a_slip_that_would_lift_a_restriction_is_refused() {
    for (name, word) in [
        ("forbid", "Root"),
        ("allowedRegistries", "https://example.org"),
        ("allowedRegistries", "ctf"),
        ("allowedRegistries", "*.example.org"),
    ] {
        let policy = object_json("LifecyclePolicy", "p", &limit(name, [word]));
        assert_eq!(
            errors(&Webhook::new().create(&policy)),
            format!("invalid_request spec.limits.{name}[0]")
        );
    }
}
