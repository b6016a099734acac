//! What sets and policies must themselves be like.

use serde_json::json;

use crate::fixtures::webhook::{Webhook, assert_warns, errors};
use crate::fixtures::{at, object_json};

#[test]
fn a_set_has_readable_times_in_order() {
    let create = |spec| Webhook::new().create(&object_json("ChallengeSet", "round", &spec));
    let schedule = |start, end| json!({"schedule": {"startAt": start, "endAt": end}});
    for (spec, expected) in [
        (json!({"challenges": ["web"]}), "ok"),
        (schedule(at(-10), String::new()), "ok"),
        (schedule(at(10), at(10)), "invalid_request spec.schedule.endAt"),
        (schedule("2027-03-01 10:00".into(), at(10)), "invalid_expires_at spec.schedule.startAt"),
        (json!({"challenges": ["web", "Web 2"]}), "invalid_request spec.challenges[1]"),
        (json!({"challenges": "web"}), "invalid_request spec.challenges"),
    ] {
        assert_eq!(errors(&create(spec.clone())), expected, "{spec}");
    }
    assert_warns(create(schedule(at(-20), at(-10))), &["has passed"]);
}

#[test]
fn a_policy_is_well_formed_and_agrees_with_itself() {
    let both =
        |ttl, limit: &str, value| json!({"defaults": {"ttl": ttl}, "limits": {limit: value}});
    let selector = |expression| json!({"namespaceSelector": {"matchExpressions": [expression]}});
    let (default, select) =
        ("invalid_request spec.defaults.ttl", "invalid_request spec.namespaceSelector");
    for (spec, expected) in [
        (json!({}), "ok"),
        (both("60m", "maxLifetime", "1h"), "ok"),
        (both("0s", "minTTL", "1h"), "ok"),
        (both("61m", "maxLifetime", "1h"), default),
        (both("0s", "maxLifetime", "1h"), default),
        (both("59m", "minTTL", "1h"), default),
        (
            json!({"limits": {"minTTL": "2h", "maxLifetime": "1h"}}),
            "invalid_request spec.limits.minTTL",
        ),
        (json!({"limits": {"maxLifetime": "0s"}}), "invalid_request spec.limits.maxLifetime"),
        (json!({"limits": {"maxLifetime": 4}}), "invalid_ttl spec.limits.maxLifetime"),
        (json!({"limits": {"extendWindow": "1day"}}), "invalid_ttl spec.limits.extendWindow"),
        (json!({"limits": {"maxExtensions": 0}}), "ok"),
        (json!({"limits": {"maxExtensions": -1}}), "invalid_request spec.limits.maxExtensions"),
        (
            json!({"limits": {"maxInstancesPerTeam": 0}}),
            "invalid_request spec.limits.maxInstancesPerTeam",
        ),
        (json!({"mode": "Audit"}), "invalid_request spec.mode"),
        (selector(json!({"key": "ctf.example/tier", "operator": "Exists"})), "ok"),
        (selector(json!({"key": "tier", "operator": "Is", "values": ["a"]})), select),
        (selector(json!({"key": "tier", "operator": "In", "values": []})), select),
        (selector(json!({"key": "tier", "operator": "In", "values": ["a b"]})), select),
        (json!({"namespaceSelector": {"matchLabels": {"a=b": "c"}}}), select),
    ] {
        let verdict = Webhook::new().create(&object_json("LifecyclePolicy", "limits", &spec));
        assert_eq!(errors(&verdict), expected, "{spec}");
    }
}

#[test]
fn a_round_that_names_no_template_is_a_warning_with_the_near_miss() {
    let set = |challenges: &[&str]| {
        crate::fixtures::object_json("ChallengeSet", "finals", &json!({"challenges": challenges}))
    };
    let names = ["heap-note".to_owned(), "web".to_owned()].into();
    let ctx = crate::RuleContext::status_only().with_template_names(&names);
    let warnings = |new: &serde_json::Value, old| {
        crate::admission::Write::new(new, old).validate(ctx, crate::fixtures::NOW).unwrap()
    };
    let misspelt = set(&["web", "heap-nose", "crypto"]);
    assert_eq!(
        warnings(&misspelt, None),
        [
            r#"spec.challenges[1] "heap-nose" has no template; did you mean "heap-note"?"#,
            r#"spec.challenges[2] "crypto" has no template; check its spelling"#,
        ]
    );
    assert_eq!(warnings(&misspelt, Some(&set(&["heap-nose", "crypto"]))), [""; 0]);
}

#[test]
fn a_launch_after_the_last_round_is_refused_but_a_manifest_is_not() {
    use crate::fixtures::{NOW, round};

    let (over, next) = (round("over", -900, 0), round("next", 100, 900));
    for (sets, client, expected) in [
        (vec![&over], "kimo", "round_over the challenge"),
        (vec![&over, &next], "kimo", "ok"),
        (vec![], "kimo", "ok"),
        (vec![&over], "kubectl-create", "ok"),
    ] {
        let schedule = crate::context::schedule::Schedule::of("web", sets, NOW);
        let webhook = Webhook { schedule, manager: Some(client), ..Webhook::new() };
        assert_eq!(errors(&webhook.create(&super::manifest(&json!({})))), expected, "{client}");
    }
}
