//! Which policies apply, and what they stamp.

use std::sync::Arc;

use super::*;
use crate::context::Policies;
use crate::fixtures::{object_json, template};

#[test]
fn a_policy_applies_where_its_selector_matches() {
    let labels = [("tier".to_owned(), "finals".to_owned())].into();
    let expression = |operator: &str, values: &[&str]| json!({"matchExpressions": [{"key": "tier", "operator": operator, "values": values}]});
    for (selector, applies) in [
        (Value::Null, true),
        (json!({}), true),
        (json!({"matchLabels": {"tier": "finals"}}), true),
        (json!({"matchLabels": {"tier": "finals", "zone": "a"}}), false),
        (expression("In", &["quals", "finals"]), true),
        (expression("NotIn", &["finals"]), false),
        (expression("DoesNotExist", &[]), false),
        (expression("Unreadable", &[]), true),
    ] {
        let policy = object_json("LifecyclePolicy", "p", &json!({"namespaceSelector": selector}));
        let policies = Policies::of([Arc::new(serde_json::from_value(policy).unwrap())], &labels);
        assert_eq!(policies.iter().count() == 1, applies, "{selector}");
    }
}

#[test]
fn the_first_default_by_name_is_brought_within_every_limit() {
    let default = |ttl| json!({"defaults": {"ttl": ttl}});
    for (specs, ttl, source, startup_timeout) in [
        (vec![], "30m", None, "10m"),
        (vec![json!({}), default("0.75h"), default("1h")], "0.75h", Some("p1"), "10m"),
        (vec![default("3h"), limit("maxLifetime", "2h")], "2h", Some("p1"), "10m"),
        (vec![default("0s"), limit("maxLifetime", "2h")], "2h", Some("p1"), "10m"),
        (vec![default("0s"), limit("minTTL", "2h")], "0s", Some("p0"), "10m"),
        (vec![limit("maxLifetime", "9m"), limit("maxLifetime", "5m")], "5m", Some("p1"), "5m"),
        (vec![limit("minTTL", "1h"), limit("minTTL", "45m")], "1h", Some("p0"), "10m"),
        (
            vec![limit("minTTL", "1h"), json!({"mode": "Warn", "limits": {"maxLifetime": "5m"}})],
            "1h",
            Some("p0"),
            "5m",
        ),
    ] {
        let webhook = under(&specs);
        let stored = webhook.create(&template_json(&json!({}))).unwrap().object;
        assert_eq!(
            [&stored["spec"]["ttl"], &stored["spec"]["startupTimeout"]],
            [ttl, startup_timeout]
        );
        assert_eq!(webhook.policies.default_ttl().1, source, "{specs:?}");
    }
}

#[test]
fn the_lifecycle_of_a_policy_comes_after_the_instances_and_the_templates() {
    let lifecycle = |name, seconds| json!({"lifecycle": {"shutdownPolicy": name, "ttlSecondsAfterFinished": seconds}});
    let mut webhook = under(&[json!({"defaults": lifecycle("Retain", 7)})]);
    let stamped = |webhook: &Webhook, spec: &Value| {
        let stored = webhook.create(&instance_json(spec, &Value::Null)).unwrap().object;
        (
            stored["spec"]["lifecycle"]["shutdownPolicy"].clone(),
            webhook.ctx().seconds_after_finished(),
        )
    };
    assert_eq!(stamped(&webhook, &json!({})), (json!("Retain"), Some(7)));
    webhook.template = Some(template(&lifecycle("DeleteForeground", 8)));
    assert_eq!(stamped(&webhook, &json!({})), (json!("DeleteForeground"), Some(8)));
    assert_eq!(stamped(&webhook, &lifecycle("Delete", 9)).0, "Delete");
}

#[test]
fn a_policy_that_comes_after_the_finish_ends_nothing() {
    let webhook = under(&[json!({"defaults": {"lifecycle": {"ttlSecondsAfterFinished": 1}}})]);
    let finished = json!([{"type": "Finished", "status": "True", "lastTransitionTime": at(-50)}]);
    let status = json!({"startedAt": at(-100), "conditions": finished, "observedGeneration": 1});
    let instance = crate::fixtures::instance(&json!({}), &status);
    assert_eq!(
        crate::instance::deadline::of(&instance, webhook.ctx()),
        Some(crate::fixtures::later(1700))
    );
}
