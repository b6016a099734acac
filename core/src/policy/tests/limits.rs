//! Each limit, and each way around it.

use std::sync::LazyLock;

use super::*;
use crate::context::Requester;
use crate::context::schedule::Schedule;
use crate::fixtures::{NOW, annotated, ended, later, round, template};
use crate::policy::{self, extensions};
use crate::resources::ChallengeInstance;

fn typed(object: &Value) -> ChallengeInstance {
    serde_json::from_value(object.clone()).unwrap()
}

/// The field that a policy refuses, or `ok`.
fn refused(verdict: &crate::fixtures::webhook::Verdict) -> String {
    errors(verdict).replace("policy_violation ", "")
}

#[test]
fn a_template_keeps_within_the_limits() {
    let webhook = under(&[limit("minTTL", "5m"), limit("maxLifetime", "1h")]);
    for (spec, field) in [
        (json!({"ttl": "5m", "startupTimeout": "1h"}), "ok"),
        (json!({"ttl": "60m", "startupTimeout": "1s"}), "ok"),
        (json!({"ttl": "299s"}), "spec.ttl"),
        (json!({"ttl": "1h1ms"}), "spec.ttl"),
        (json!({"ttl": "0s"}), "spec.ttl"),
        (json!({"startupTimeout": "2h"}), "spec.startupTimeout"),
        (json!({"startupTimeout": "0s"}), "spec.startupTimeout"),
    ] {
        assert_eq!(refused(&webhook.create(&template_json(&spec))), field, "{spec}");
        assert_eq!(refused(&webhook.edit(&template_json(&json!({})), &spec)), field, "{spec}");
        // From before the policy: it can still be edited, and an audit finds it.
        assert_eq!(refused(&webhook.edit(&template_json(&spec), &json!({"points": 1}))), "ok");
        assert_eq!(
            policy::audit_template(&template(&spec), webhook.ctx()).is_empty(),
            field == "ok"
        );
    }
}

#[test]
fn no_field_of_a_new_instance_passes_the_lifetime() {
    let stop = json!({"shutdownTime": at(3600)});
    for (template_ttl, spec, field) in [
        (Some("1h"), json!({}), "ok"),
        (Some("2h"), json!({}), "spec.templateRef"),
        (Some("0s"), json!({}), "spec.templateRef"),
        (Some("2h"), json!({"ttlOverride": "1h"}), "ok"),
        (Some("1h"), json!({"ttlOverride": "61m"}), "spec.ttlOverride"),
        (Some("1h"), json!({"ttlOverride": "0s"}), "spec.ttlOverride"),
        (Some("1h"), json!({"ttlOverride": "0s", "lifecycle": stop}), "ok"),
        (Some("1h"), json!({"expiresAt": at(3600)}), "ok"),
        (Some("1h"), json!({"expiresAt": at(3601)}), "spec.expiresAt"),
        (Some("1h"), json!({"extendedUntil": at(3601)}), "spec.extendedUntil"),
        (None, json!({}), "ok"),
        (None, json!({"extendedUntil": at(3601)}), "spec.extendedUntil"),
    ] {
        let mut webhook = under(&[limit("maxLifetime", "1h")]);
        webhook.template = template_ttl.map(|ttl| template(&json!({"ttl": ttl})));
        // A set can be deleted, so it bounds nothing.
        webhook.schedule = Schedule::of("web", [&round("short", -10, 10)], NOW);
        assert_eq!(refused(&webhook.create(&instance_json(&spec, &Value::Null))), field, "{spec}");
    }
}

#[test]
fn no_update_passes_the_lifetime_and_none_is_kept_from_shortening() {
    let mut webhook = under(&[limit("maxLifetime", "1h")]);
    webhook.template = Some(template(&json!({"ttl": "9h"})));
    let (short, long) = (json!({"ttlOverride": "30m"}), json!({"ttlOverride": "5h"}));
    let shielded = json!({"ttlOverride": "0s", "lifecycle": {"shutdownTime": at(60)}});
    for (old, edit, field) in [
        (&short, json!({"extendedUntil": at(3500)}), "ok"),
        (&short, json!({"extendedUntil": at(3501)}), "spec.extendedUntil"),
        (&short, json!({"ttlOverride": null}), "spec.templateRef"),
        (&shielded, json!({"lifecycle": {"shutdownTime": null}}), "spec.ttlOverride"),
        (&long, json!({"ttlOverride": "4h"}), "ok"),
        (&long, json!({"lifecycle": {"shutdownPolicy": "Retain"}}), "ok"),
        (&long, json!({"ttlOverride": "6h"}), "spec.ttlOverride"),
    ] {
        let stored = merged(running(old), &json!({"status": {"templateTTL": "9h"}}));
        assert_eq!(refused(&webhook.edit(&stored, &edit)), field, "{old} {edit}");
    }
}

#[test]
fn a_refusal_names_the_strictest_policy_its_limit_and_the_most_it_allows() {
    let webhook = under(&[limit("maxLifetime", "2h"), limit("maxLifetime", "60m")]);
    let denial =
        webhook.edit(&running(&json!({})), &json!({"extendedUntil": at(9000)})).unwrap_err();
    let expected = format!(
        "policy_violation: spec.extendedUntil \"{}\" makes the life too long, as policy \"p1\" \
         sets maxLifetime to 1h; the latest deadline is {}",
        at(9000),
        at(3500),
    );
    assert_eq!((denial.to_string(), denial.admission_status()), (expected, 403));
}

#[test]
fn extensions_are_counted_by_admission_alone() {
    let webhook = under(&[limit("maxExtensions", 2)]);
    let count = |object: &Value| policy::extensions_used(&typed(object));
    let forged = |object: &Value, text| annotated(object.clone(), "kimo.io/extensions", text);

    let unstarted =
        webhook.create(&forged(&instance_json(&json!({}), &Value::Null), "1")).unwrap().object;
    assert_eq!(count(&webhook.edit(&unstarted, &json!({"ttlOverride": "9h"})).unwrap().object), 0);

    let mut stored = running(&json!({}));
    for (edit, expected) in [
        (json!({"ttlOverride": "1h"}), 1),
        (json!({"ttlOverride": "40m"}), 1),
        (json!({"extendedUntil": at(10)}), 1),
        (json!({"extendedUntil": at(4000)}), 2),
    ] {
        stored = webhook.edit(&stored, &edit).unwrap().object;
        assert_eq!(count(&stored), expected, "{edit}");
    }
    for reset in
        [forged(&stored, "0"), merged(stored.clone(), &json!({"metadata": {"annotations": null}}))]
    {
        assert_eq!(count(&webhook.admit(&reset, Some(&stored)).unwrap().object), 2);
        let longer = merged(reset, &json!({"spec": {"ttlOverride": "0s"}}));
        assert_eq!(refused(&webhook.admit(&longer, Some(&stored))), "the deadline");
    }
}

#[test]
fn time_cannot_be_stored_up_behind_a_set() {
    let mut webhook = under(&[limit("maxExtensions", 0)]);
    webhook.schedule = Schedule::of("web", [&round("short", -900, 10)], NOW);
    assert_eq!(
        refused(&webhook.edit(&running(&json!({})), &json!({"ttlOverride": "1h"}))),
        "the deadline"
    );
}

#[test]
fn an_extension_waits_for_its_window() {
    let mut webhook = under(&[limit("extendWindow", "5m")]);
    for (now, edit, field) in [
        (1399, json!({"ttlOverride": "1h"}), "the deadline"),
        (1400, json!({"ttlOverride": "1h"}), "ok"),
        (0, json!({"ttlOverride": "20m"}), "ok"),
    ] {
        webhook.now = later(now);
        assert_eq!(refused(&webhook.edit(&running(&json!({})), &edit)), field, "{now} {edit}");
    }
}

#[test]
fn warn_lets_it_pass_and_an_exemption_lifts_only_its_own_policy() {
    static STAFF: LazyLock<[String; 1]> = LazyLock::new(|| ["staff".to_owned()]);
    let short = instance_json(&json!({"ttlOverride": "1m"}), &Value::Null);
    let strict = |extra: Value| merged(limit("minTTL", "5m"), &extra);
    assert_warns(under(&[strict(json!({"mode": "Warn"}))]).create(&short), &["sets minTTL to 5m"]);

    let exempting = strict(json!({"exempt": {"users": ["root"], "groups": ["staff"]}}));
    for (requester, others, field) in [
        (Requester::new(Some("root"), &[]), json!({}), "ok"),
        (Requester::new(Some("guest"), &*STAFF), json!({}), "ok"),
        (Requester::new(Some("staff"), &[]), json!({}), "spec.ttlOverride"),
        (Requester::new(Some("root"), &[]), strict(json!({})), "spec.ttlOverride"),
    ] {
        let webhook = Webhook { requester, ..under(&[exempting.clone(), others]) };
        assert_eq!(refused(&webhook.create(&short)), field, "{requester:?}");
    }
}

#[test]
fn an_audit_finds_what_is_live_and_over_a_limit() {
    let limits =
        json!({"minTTL": "5m", "maxLifetime": "1h", "maxExtensions": 1, "maxInstancesPerTeam": 1});
    let webhook = under(&[json!({"mode": "Warn", "limits": limits})]);
    for (object, broken) in [
        (running(&json!({})), vec![]),
        (running(&json!({"ttlOverride": "4m"})), vec!["minTTL"]),
        (
            annotated(running(&json!({"ttlOverride": "2h"})), "kimo.io/extensions", "2"),
            vec!["maxLifetime", "maxExtensions"],
        ),
        (ended("Expired", &json!({"ttlOverride": "2h"})), vec![]),
    ] {
        let violations = policy::audit_instance(&typed(&object), webhook.ctx(), NOW);
        assert_eq!(violations.iter().map(|violation| violation.limit).collect::<Vec<_>>(), broken);
    }
    let instances = ["a", "a", "b"].map(|team| typed(&running(&json!({"team": team}))));
    let teams = policy::audit_teams(&instances, webhook.ctx());
    assert_eq!(teams.iter().map(|(team, _)| *team).collect::<Vec<_>>(), ["a"]);
}

#[test]
fn the_allowance_is_what_admission_would_grant() {
    let limits = json!({"maxLifetime": "1h", "maxExtensions": 3, "extendWindow": "5m"});
    let webhook = under(&[
        json!({"limits": limits}),
        merged(limit("maxExtensions", 0), &json!({"mode": "Warn"})),
    ]);
    let instance = typed(&annotated(running(&json!({})), "kimo.io/extensions", "1"));
    let allowance = policy::Allowance::of(&instance, webhook.ctx(), NOW);
    assert_eq!(allowance.extensions_left.map(|left| (left.value, left.policy)), Some((2, "p0")));
    assert_eq!(
        [allowance.latest.unwrap().at, allowance.opens_at.unwrap().value],
        [later(3500), later(1400)]
    );
    assert_eq!(policy::Allowance::of(&instance, webhook.ctx(), later(1400)).opens_at, None);
}

#[test]
fn the_latest_deadline_is_the_earliest_of_all_limits_and_hard_stops() {
    let stop = |seconds| json!({"lifecycle": {"shutdownTime": at(seconds)}});
    let (hour, none) = (vec![limit("maxLifetime", "1h")], vec![]);
    for (policies, spec, round_end, expected) in [
        (&none, json!({}), None, None),
        (&none, json!({}), Some(2900), Some((2900, "the end of its ChallengeSet"))),
        (&none, stop(2000), Some(2900), Some((2000, "spec.lifecycle.shutdownTime"))),
        (&hour, json!({}), Some(2900), Some((2900, "the end of its ChallengeSet"))),
        (&hour, stop(9000), Some(8000), Some((3500, "policy p0"))),
    ] {
        let rounds = round_end.map(|end| round("finals", -900, end));
        let webhook = Webhook { schedule: Schedule::of("web", &rounds, NOW), ..under(policies) };
        let instance = merged(running(&spec), &json!({"status": {"launchedAt": at(-100)}}));
        let latest = policy::Allowance::of(&typed(&instance), webhook.ctx(), NOW).latest;
        let found = latest.as_ref().map(|it| ((it.at - NOW).num_seconds(), it.source.as_str()));
        assert_eq!(found, expected, "{spec} {round_end:?}");

        let extend = |seconds| webhook.edit(&instance, &json!({"extendedUntil": at(seconds)}));
        assert_eq!(errors(&extend(expected.map_or(9000, |(seconds, _)| seconds))), "ok");
    }
}

#[test]
fn shortening_a_life_does_not_open_the_window() {
    let mut webhook = under(&[limit("extendWindow", "5m")]);
    let shortened = webhook.edit(&running(&json!({})), &json!({"expiresAt": at(1600)})).unwrap();
    let shortened =
        webhook.edit(&shortened.object, &json!({"expiresAt": at(1500)})).unwrap().object;
    let extend = json!({"extendedUntil": at(9000)});
    for (now, field) in [(1300, "the deadline"), (1399, "the deadline"), (1400, "ok")] {
        webhook.now = later(now);
        assert_eq!(refused(&webhook.edit(&shortened, &extend)), field, "{now}");
    }

    webhook.now = NOW;
    let brief = webhook.edit(&shortened, &json!({"expiresAt": at(240)})).unwrap().object;
    let denial = webhook.edit(&brief, &extend).unwrap_err().to_string();
    assert!(denial.ends_with(&format!("ends before the window opens at {}", at(1400))), "{denial}");
}

#[test]
fn an_exempt_user_s_extension_uses_up_none_under_the_policy_that_exempts_them() {
    let event = merged(limit("maxExtensions", 1), &json!({"exempt": {"users": ["organiser"]}}));
    // Besides the event's policy: the count after two of an organiser's, and what the team has left.
    for (other, count, left) in [
        (json!({}), 0, (1, "p0")),
        (limit("maxExtensions", 9), 2, (1, "p0")),
        (limit("maxExtensions", 2), 2, (0, "p1")),
    ] {
        let team = under(&[event.clone(), other.clone()]);
        let requester = Requester::new(Some("organiser"), &[]);
        let organiser = Webhook { requester, ..under(&[event.clone(), other.clone()]) };
        let until = |seconds| json!({"extendedUntil": at(seconds)});
        let mut stored = running(&json!({}));
        for seconds in [2000, 3000] {
            stored = organiser.edit(&stored, &until(seconds)).unwrap().object;
        }
        let instance = typed(&stored);
        let allowed = policy::Allowance::of(&instance, team.ctx(), NOW).extensions_left.unwrap();
        assert_eq!((extensions::count(&instance), (allowed.value, allowed.policy)), (count, left));
        let extended = team.edit(&stored, &until(4000));
        assert_eq!(extended.is_ok(), left.0 > 0, "{other}");
        assert!(extended.and_then(|once| team.edit(&once.object, &until(5000))).is_err());
    }
}
