//! Policies bind whatever came first, and whoever edits the template.

use super::*;
use crate::fixtures::{NOW, annotated, instance_json, policies};
use crate::instance::extension::Change;
use crate::plan;
use crate::resources::keys::RESTART_ANNOTATION;
use crate::values::error::Code;

fn limits(limits: &Value) -> crate::context::Policies {
    policies(&[json!({"exempt": {"users": ["organiser"]}, "limits": limits})])
}

fn as_root() -> Value {
    json!({"container": {"security": {"runAsUser": 0}}})
}

fn template_reason(sim: &Simulator) -> String {
    let status =
        plan::template_status(sim.template.as_ref().unwrap(), sim.ctx(), true, None, 0, 0, NOW);
    status.conditions[0].reason.clone()
}

#[test]
fn a_template_that_is_older_than_a_policy_launches_nothing() {
    for restriction in [json!({"forbid": ["root"]}), json!({"allowedRegistries": ["example.net"]})]
    {
        let mut sim = Simulator::new(&json!({}), &as_root());
        sim.policies = limits(&restriction);
        assert_eq!((sim.settle().as_str(), sim.reason()), ("Pending", "TemplateNotReady"));
        assert!(sim.message().contains(r#"policy "p0""#), "{}", sim.message());
        assert_eq!(template_reason(&sim), "PolicyViolation");

        sim.policies = policies(&[json!({"mode": "Warn", "limits": restriction})]);
        assert_eq!(sim.settle(), LAUNCH);
    }
}

#[test]
fn what_already_runs_runs_on_and_gets_no_new_pod() {
    let mut sim = Simulator::running(&json!({}), &as_root());
    sim.policies = limits(&json!({"forbid": ["root"]}));
    assert_eq!(sim.settle(), "");
    assert_eq!(sim.delete("Service"), "+Service");

    let restart = annotated(json!(sim.instance), RESTART_ANNOTATION, "1");
    assert_eq!(sim.update_as("organiser", &restart).unwrap_err().code(), Code::PolicyViolation);
    assert_eq!(sim.edit(&json!({"env": [{"name": "A"}]})), "Running");
    assert_eq!(
        (sim.delete("Deployment").as_str(), sim.reason()),
        ("Unhealthy", "TemplateNotReady")
    );
}

#[test]
fn a_template_is_as_exempt_as_whoever_last_chose_what_it_runs() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.template_as("author", &as_root()).unwrap();
    sim.policies = limits(&json!({"forbid": ["root"]}));
    let (points, image) = (json!({"points": 5}), json!({"container": {"image": "example.org/b"}}));
    for (user, edit, reason) in [
        ("author", &points, "PolicyViolation"),
        ("organiser", &points, "Available"),
        ("author", &json!({"points": 7}), "Available"),
        ("author", &image, "PolicyViolation"),
    ] {
        sim.template_as(user, &merged(as_root(), edit)).unwrap();
        assert_eq!(template_reason(&sim), reason, "{user} {edit}");
    }
}

#[test]
fn a_template_with_no_author_is_exempt_only_if_nothing_else_could_have_let_it_in() {
    let created = |seconds| json!({"metadata": {"creationTimestamp": at(seconds)}});
    for (policy_created, generation, exempt, reason) in [
        (-10, 1, json!(["organiser"]), "Available"),
        (10, 1, json!(["organiser"]), "PolicyViolation"),
        (-10, 2, json!(["organiser"]), "PolicyViolation"),
        (-10, 1, json!([]), "PolicyViolation"),
    ] {
        let spec = json!({"exempt": {"users": exempt}, "limits": {"forbid": ["root"]}});
        let policy = json!({"metadata": {"name": "p", "generation": generation}, "spec": spec});
        let policy = serde_json::from_value(merged(policy, &created(policy_created))).unwrap();
        let mut sim = Simulator::new(&json!({}), &as_root());
        sim.policies = crate::context::Policies::of([std::sync::Arc::new(policy)], &[].into());
        sim.template = serde_json::from_value(merged(json!(sim.template), &created(0))).unwrap();
        assert_eq!(template_reason(&sim), reason, "{policy_created} {generation} {exempt}");

        sim.template_as("organiser", &as_root()).unwrap();
        let author = &json!(sim.template)["metadata"]["annotations"]["kimo.io/author"];
        assert_eq!(author.is_string(), exempt != json!([]), "an exempt user's write is remembered");
    }
}

#[test]
fn a_started_instance_follows_a_longer_template_only_as_far_as_policies_allow() {
    for (limit, ttl, deadline) in [
        (json!({}), "8976h", Some(8976 * 3600)),
        (json!({"maxExtensions": 0}), "8976h", Some(1800)),
        (json!({"maxExtensions": 9}), "0s", Some(1800)),
        (json!({"extendWindow": "5m"}), "31m", Some(1800)),
        (json!({"maxLifetime": "1h"}), "45m", Some(2700)),
        (json!({"maxLifetime": "1h"}), "8976h", Some(3600)),
        (json!({"maxLifetime": "1h"}), "0s", Some(3600)),
        (json!({"maxLifetime": "10m"}), "0s", Some(1800)),
    ] {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        sim.policies = limits(&limit);
        sim.template_as("organiser", &json!({"ttl": ttl})).unwrap();
        sim.at(5);
        assert_eq!(sim.status().expires_at, deadline.map(later), "{limit} {ttl}");
    }
}

#[test]
fn a_longer_ttl_from_a_manifest_waits_for_its_policy_unless_the_deadline_comes_first() {
    for (applied_at, limit, deadline) in
        [(100, json!({}), 7200), (100, json!({"maxExtensions": 0}), 1800), (1796, json!({}), 7200)]
    {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        sim.at(applied_at);
        sim.template_as("team", &json!({"ttl": "2h"})).unwrap();
        sim.settle();
        sim.policies = limits(&limit);
        sim.at(sim.timer.unwrap().min(applied_at + 5));
        assert_eq!(sim.status().expires_at, Some(later(deadline)), "{applied_at} {limit}");
    }
}

#[test]
fn a_waiting_instance_with_no_author_follows_its_template_only_up_to_the_limit() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.slot = Slot::Denied(Full::Template(1));
    sim.settle();
    sim.policies = limits(&json!({"maxLifetime": "1h"}));
    sim.template_as("organiser", &json!({"ttl": "0s"})).unwrap();
    sim.settle();
    assert_eq!(sim.status().ttl.as_deref(), Some("1h"));
}

#[test]
fn a_template_that_grows_before_the_start_passes_no_limit_either() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    sim.policies = limits(&json!({"maxLifetime": "1h", "maxExtensions": 0}));
    sim.template_as("organiser", &json!({"ttl": "0s"})).unwrap();
    sim.pod(&ready());
    assert_eq!(sim.status().expires_at, Some(later(3600)));
}

#[test]
fn an_instance_that_came_just_before_its_policy_is_not_launched_until_it_fits() {
    for spec in [
        json!({"ttlOverride": "0s"}),
        json!({"ttlOverride": "1m"}),
        json!({"expiresAt": at(9000)}),
        json!({"extendedUntil": at(9000)}),
    ] {
        let mut sim = Simulator::new(&json!({}), &json!({}));
        sim.create_as("team", &instance_json(&spec, &Value::Null)).unwrap();
        assert_eq!((sim.settle().as_str(), sim.reason()), ("Pending", "AwaitingApply"));
        assert_eq!(sim.timer, Some(5));

        sim.policies = limits(&json!({"minTTL": "5m", "maxLifetime": "1h"}));
        assert_eq!((sim.at(5).as_str(), sim.reason()), ("Pending", "PolicyViolation"), "{spec}");
        assert_eq!((sim.at(60).as_str(), sim.conditions()), ("", vec!["Stalled"]), "{spec}");

        sim.request_as("team", Change::ExpireIn("30m".into())).unwrap();
        assert_eq!(sim.settle(), LAUNCH, "{spec}");
    }
}

#[test]
fn an_exempt_user_s_instance_is_launched_whichever_came_first() {
    let endless = instance_json(&json!({"ttlOverride": "0s"}), &Value::Null);
    for creator in ["organiser", "team"] {
        let mut sim = Simulator::new(&json!({}), &json!({}));
        sim.create_as(creator, &endless).unwrap();
        sim.policies = limits(&json!({"maxLifetime": "1h"}));
        if creator == "team" {
            assert_eq!(sim.at(5), "Pending");
            sim.update_as("organiser", &json!(sim.instance)).unwrap();
        }
        sim.update_as("team", &json!(sim.instance)).unwrap();
        assert_eq!(sim.at(5), LAUNCH, "{creator}");
    }
}
