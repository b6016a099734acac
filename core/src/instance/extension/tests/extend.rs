//! The four forms of `extend`.

use chrono::TimeDelta;
use proptest::prelude::*;

use super::*;
use crate::fixtures::strategies::expiry_fields;
use crate::fixtures::{ended, managed, manager, seeded};

fn every_change() -> [Change; 7] {
    let hours = || "2h".to_owned();
    let (until, set_at) = (Until(at(7200)), ExpireAt(at(7200)));
    [Ttl(hours()), By(hours()), In(hours()), until, ExpireIn(hours()), set_at, Change::never()]
}

#[test]
fn with_1700_seconds_left_of_1800() {
    let rows = [
        (Ttl("2h".into()), "ttlOverride extendedUntil: 7100"),
        (By("30m".into()), "extendedUntil: 3500"),
        (Ttl("+30m".into()), "extendedUntil: 3500"),
        (In("30m".into()), "extendedUntil: 1800"),
        (Until(at(1701)), "extendedUntil: 1701"),
        (By("1ms".into()), "extendedUntil: 1701"),
        (Ttl("30m".into()), "unchanged"),
        (By("0s".into()), "unchanged"),
        (In("1700s".into()), "unchanged"),
        (Until(at(1700)), "unchanged"),
        (Ttl("1799s".into()), "not_an_extension"),
        (Ttl("0s".into()), "not_an_extension"),
        (In("1699s".into()), "not_an_extension"),
        (Until(at(1699)), "not_an_extension"),
        (Ttl("2days".into()), "invalid_ttl"),
        (By("-1m".into()), "invalid_ttl"),
        (In("30".into()), "invalid_ttl"),
        (Until(at(0)), "invalid_expires_at"),
        (Until("2027-03-01T18:00:00".into()), "invalid_expires_at"),
    ];
    assert_outcomes(&running(&json!({})), &rows);
}

#[test]
fn a_client_can_check_the_spelling_with_the_same_codes() {
    for (change, code) in [
        (By("2days".into()), Some("invalid_ttl")),
        (ExpireAt("18:00".into()), Some("invalid_expires_at")),
        (Ttl("2h".into()), None),
        // Only the cluster's clock says what has passed.
        (Until(at(-5)), None),
    ] {
        assert_eq!(change.check().err().map(|denial| denial.code().as_str()), code);
    }
}

#[test]
fn an_extension_builds_on_the_one_before() {
    let rows = [
        (By("1m".into()), "extendedUntil: 4060"),
        (Ttl("1h".into()), "not_an_extension"),
        (Ttl("2h".into()), "ttlOverride extendedUntil: 7100"),
    ];
    assert_outcomes(&running(&json!({"extendedUntil": at(4000)})), &rows);
}

#[test]
fn a_ttl_goes_to_ttl_override_too_unless_that_would_clash_or_be_undone() {
    let hour = json!({"ttlOverride": "1h"});
    let by = |operation, field| managed(running(&hour), &[manager("kubectl", operation, &[field])]);
    for (old, ttl_override) in [
        (tracked(running(&json!({}))), None),
        (running(&json!({"expiresAt": at(60)})), None),
        (applied(running(&hour), &hour), Some("1h")),
        (by("Apply", "ttlOverride"), Some("1h")),
        (applied(running(&hour), &json!({})), Some("2h")),
        (by("Apply", "team"), Some("2h")),
        (by("Update", "ttlOverride"), Some("2h")),
    ] {
        let spec = typed(&send(&Webhook::new(), &old, "1", Ttl("2h".into())).unwrap().object).spec;
        assert_eq!(
            (spec.ttl_override.as_deref(), spec.extended_until),
            (ttl_override, Some(at(7100)))
        );
    }
}

#[test]
fn before_the_start() {
    let on_a_ttl = [
        (Ttl("2h".into()), "ttlOverride extendedUntil: none"),
        (Ttl("30m".into()), "unchanged"),
        (Ttl("29m".into()), "not_an_extension"),
        (By("30m".into()), "not_started"),
        (In("1h".into()), "extendedUntil: none"),
        (In("29m".into()), "not_an_extension"),
        (Until(at(3600)), "extendedUntil: none"),
    ];
    assert_outcomes(&unstarted(&json!({})), &on_a_ttl);
    let on_a_time = [
        (Ttl("2h".into()), "not_started"),
        (By("1m".into()), "expiresAt extendedUntil: 660"),
        (In("1h".into()), "expiresAt extendedUntil: 3600"),
    ];
    assert_outcomes(&unstarted(&json!({"expiresAt": at(600)})), &on_a_time);
    assert_outcomes(&tracked(unstarted(&json!({}))), &[(Ttl("2h".into()), "not_started")]);
}

#[test]
fn without_its_template_only_a_started_instance_is_extended() {
    let extend = |old| outcome(&Webhook::without_template(), &old, Ttl("2h".into()));
    assert_eq!(extend(running(&json!({}))), "ttlOverride extendedUntil: 7100");
    assert_eq!(extend(unstarted(&json!({}))), "not_started");
}

#[test]
fn any_deadline_would_shorten_a_life_that_has_none() {
    let rows = [
        (Ttl("9h".into()), "not_an_extension"),
        (By("9h".into()), "not_an_extension"),
        (In("9h".into()), "not_an_extension"),
        (Until(at(9000)), "not_an_extension"),
        (Ttl("0s".into()), "unchanged"),
    ];
    assert_outcomes(&running(&json!({"ttlOverride": "0s"})), &rows);
    assert_outcomes(&unstarted(&json!({"ttlOverride": "0s"})), &rows);
}

#[test]
fn no_extension_passes_a_hard_stop() {
    let finished = json!([{"type": "Finished", "status": "True", "lastTransitionTime": at(-30)}]);
    let finished = json!({"status": {"phase": "Finished", "conditions": finished}});
    for old in [
        running(&json!({"lifecycle": {"shutdownTime": at(2000)}})),
        merged(running(&json!({"lifecycle": {"ttlSecondsAfterFinished": 2030}})), &finished),
    ] {
        let rows = [
            (By("300s".into()), "extendedUntil: 2000"),
            (By("301s".into()), "not_an_extension"),
            (Ttl("2100s".into()), "ttlOverride extendedUntil: 2000"),
            (Ttl("2101s".into()), "not_an_extension"),
        ];
        assert_outcomes(&old, &rows);
        let denial = send(&Webhook::new(), &old, "1", In("9h".into())).unwrap_err().to_string();
        assert!(denial.contains(&format!("the latest possible is {}", at(2000))), "{denial}");
    }
}

#[test]
fn the_last_nanosecond_is_in_time_and_the_deadline_is_not() {
    let old = running(&json!({}));
    let code = |now, change| {
        let verdict = send(&Webhook { now, ..Webhook::new() }, &old, "1", change);
        verdict.err().map(|denial| denial.code().as_str())
    };
    for change in every_change() {
        assert_eq!(code(later(1700) - TimeDelta::nanoseconds(1), change.clone()), None);
        assert_eq!(code(later(1700), change), Some("instance_expired"));
    }
}

#[test]
fn nothing_revives_an_instance_that_has_ended() {
    for old in [
        ended("Expired", &json!({})),
        ended("Failed", &json!({})),
        tracked(ended("Expired", &json!({}))),
        merged(running(&json!({})), &json!({"metadata": {"deletionTimestamp": at(-1)}})),
    ] {
        assert_outcomes(&old, &every_change().map(|change| (change, "instance_expired")));
    }
}

fn any_extension() -> impl Strategy<Value = Change> {
    let span = || (0..9_000_000).prop_map(|millis| format!("{millis}ms"));
    let until = (0..9000_i64).prop_map(|seconds| Until(at(seconds)));
    prop_oneof![span().prop_map(Ttl), span().prop_map(By), span().prop_map(In), until]
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn extend_never_shortens_whenever_the_instance_starts(
        spec in expiry_fields(),
        changes in prop::collection::vec(any_extension(), 1..4),
        start in -1500..1500_i64,
        is_tracked: bool,
    ) {
        let webhook = Webhook::new();
        let started = |old: &Value| merged(old.clone(), &json!({"status": {"startedAt": at(start)}}));
        let life = |object: &Value| left(&webhook, &started(object)).unwrap_or(i64::MAX);
        let old = if start <= 0 { started(&unstarted(&spec)) } else { unstarted(&spec) };
        let mut old = if is_tracked { tracked(old) } else { old };
        for (id, change) in changes.into_iter().enumerate() {
            if let Ok(new) = send(&webhook, &old, &id.to_string(), change) {
                prop_assert!(life(&new.object) >= life(&old), "{old} became {}", new.object);
                old = new.object;
            }
        }
    }
}
