//! Creating an instance.

use super::*;

fn create(spec: &Value) -> String {
    errors(&Webhook::new().create(&manifest(spec)))
}

#[test]
fn admitted_with_no_warning() {
    for spec in [
        json!({}),
        json!({"team": "Équipe 7 / 战队", "player": "a b"}),
        json!({"team": "é".repeat(256)}),
        json!({"ttlOverride": "0s"}),
        json!({"ttlOverride": "1.5h", "extendedUntil": at(1)}),
        json!({"expiresAt": at(1)}),
        json!({"expiresAt": "2027-03-01t18:00:00+05:30"}),
        json!({"lifecycle": {"shutdownTime": at(1), "ttlSecondsAfterFinished": 0}}),
        policy("DeleteForeground"),
    ] {
        assert_warns(Webhook::new().create(&manifest(&spec)), &[]);
    }
}

#[test]
fn refusals() {
    for (spec, code, field) in [
        (json!({"ttlOverride": "1h", "expiresAt": at(60)}), "invalid_request", "ttlOverride"),
        (json!({"ttlOverride": "0s", "expiresAt": at(60)}), "invalid_request", "ttlOverride"),
        (json!({"templateRef": null}), "invalid_request", "templateRef"),
        (json!({"templateRef": "../Web"}), "invalid_request", "templateRef"),
        (json!({"team": null}), "invalid_request", "team"),
        (json!({"team": " "}), "invalid_request", "team"),
        (json!({"team": "a".repeat(257)}), "invalid_request", "team"),
        (json!({"player": "a".repeat(257)}), "invalid_request", "player"),
        (policy("delete"), "invalid_request", "lifecycle.shutdownPolicy"),
        (json!({"ttlOverride": "2days"}), "invalid_ttl", "ttlOverride"),
        (json!({"ttlOverride": "-1s"}), "invalid_ttl", "ttlOverride"),
        (json!({"ttlOverride": ""}), "invalid_ttl", "ttlOverride"),
    ] {
        assert_eq!(create(&spec), format!("{code} spec.{field}"), "{spec}");
    }
    let negative = json!({"lifecycle": {"ttlSecondsAfterFinished": -1}});
    assert_eq!(create(&negative), "invalid_ttl spec.lifecycle.ttlSecondsAfterFinished");
}

#[test]
fn every_time_must_be_a_time_and_in_the_future() {
    for time in [&at(0), &at(-1), "2027-03-01T18:00:00", "tomorrow", ""] {
        for (spec, field) in [
            (json!({"expiresAt": time}), "expiresAt"),
            (json!({"extendedUntil": time}), "extendedUntil"),
            (json!({"lifecycle": {"shutdownTime": time}}), "lifecycle.shutdownTime"),
        ] {
            assert_eq!(create(&spec), format!("invalid_expires_at spec.{field}"), "{spec}");
        }
    }
}

#[test]
fn a_message_has_the_code_the_field_the_value_and_the_way_out() {
    let denial = Webhook::new().create(&manifest(&json!({"ttlOverride": "2days"}))).unwrap_err();
    let expected = r#"invalid_ttl: spec.ttlOverride "2days" is not a duration; write "48h""#;
    assert_eq!((denial.to_string().as_str(), denial.admission_status()), (expected, 400));
}

#[test]
fn all_errors_come_in_one_reply() {
    let spec =
        json!({"team": 42, "ttlOverride": "2days", "expiresAt": at(-1), "env": [{"name": "X"}]});
    assert_eq!(
        create(&spec),
        "invalid_request spec.team, invalid_request spec.ttlOverride, \
         invalid_ttl spec.ttlOverride, invalid_expires_at spec.expiresAt, \
         invalid_request spec.env[0].name"
    );
}

#[test]
fn env_overrides_only_what_the_template_gives_a_literal_value() {
    let secret = json!({"secretKeyRef": {"name": "flag", "key": "flag"}});
    let webhook = Webhook::with_template(&json!({"container": {"env": [
        {"name": "LEVEL", "value": "1"},
        {"name": "FLAG", "valueFrom": secret},
        {"name": "BOTH", "value": "1"},
        {"name": "BOTH", "valueFrom": secret},
    ]}}));
    for (names, expected) in [
        (&["LEVEL"][..], "ok"),
        (&["FLAG"], "invalid_request spec.env[0].name"),
        (&["BOTH"], "invalid_request spec.env[0].name"),
        (&["LEVEL", "LD_PRELOAD"], "invalid_request spec.env[1].name"),
        (&["LEVEL", "LEVEL"], "invalid_request spec.env[1].name"),
    ] {
        let env: Value = names.iter().map(|name| json!({"name": name, "value": "2"})).collect();
        assert_eq!(errors(&webhook.create(&manifest(&json!({"env": env})))), expected, "{names:?}");
    }
}

#[test]
fn a_missing_template_is_a_warning() {
    let verdict = Webhook::without_template().create(&manifest(&json!({})));
    assert_warns(verdict, &[r#"template "web" does not exist"#]);
}

#[test]
fn a_tracked_instance_may_be_born_expired() {
    for spec in [json!({"expiresAt": at(-9)}), json!({"lifecycle": {"shutdownTime": at(-9)}})] {
        assert_warns(Webhook::new().create(&tracked(manifest(&spec))), &["has passed"]);
    }
}

#[test]
fn a_tracked_instance_that_asks_to_be_deleted_is_warned() {
    for (name, warnings) in [
        ("Delete", &["Delete is treated as Retain"][..]),
        ("DeleteForeground", &["DeleteForeground is treated as Retain"]),
        ("Retain", &[]),
    ] {
        assert_warns(Webhook::new().create(&tracked(manifest(&policy(name)))), warnings);
    }
}

#[test]
fn the_status_in_a_write_counts_for_nothing() {
    let old = running(&json!({"ttlOverride": "1m"}));
    let forged = json!({"spec": {"ttlOverride": "2m"}, "status": {"startedAt": at(0)}});
    let verdict = Webhook::new().admit(&merged(old.clone(), &forged), Some(&old));
    assert_eq!(errors(&verdict), "instance_expired spec.ttlOverride");
}
