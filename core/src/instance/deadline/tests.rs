use proptest::option;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::fixtures::strategies::expiry_fields;
use crate::fixtures::{NOW, at, instance, later, merged, seeded, template};

/// Seconds from now to the deadline, under a template with a TTL of 30 minutes.
fn left(spec: &Value, status: &Value) -> Option<i64> {
    let template = template(&json!({}));
    let ctx = RuleContext::status_only().with_template(Some(&template));
    of(&instance(spec, status), ctx).map(|deadline| (deadline - NOW).num_seconds())
}

#[test]
fn the_base_its_extension_and_a_hard_stop() {
    let stop = |seconds| json!({"shutdownTime": at(seconds)});
    // The spec, then the seconds left if it started 100 s ago, and if it has not started.
    for (spec, started, unstarted) in [
        (json!({}), Some(1700), None),
        (json!({"ttlOverride": "1h"}), Some(3500), None),
        (json!({"ttlOverride": "1m"}), Some(-40), None),
        (json!({"ttlOverride": "100.001s"}), Some(1), None),
        (json!({"ttlOverride": "0s"}), None, None),
        (json!({"expiresAt": at(50)}), Some(50), Some(50)),
        (json!({"extendedUntil": at(2000)}), Some(2000), None),
        (json!({"extendedUntil": at(10)}), Some(1700), None),
        (json!({"extendedUntil": at(60), "expiresAt": at(50)}), Some(60), Some(60)),
        (json!({"extendedUntil": at(60), "ttlOverride": "0s"}), None, None),
        (json!({"lifecycle": stop(5)}), Some(5), Some(5)),
        (json!({"lifecycle": stop(9000)}), Some(1700), Some(9000)),
        (json!({"lifecycle": stop(1800), "extendedUntil": at(2000)}), Some(1800), Some(1800)),
        (json!({"lifecycle": {"ttlSecondsAfterFinished": 0}}), Some(1700), None),
    ] {
        assert_eq!(left(&spec, &json!({"startedAt": at(-100)})), started, "{spec}");
        assert_eq!(left(&spec, &json!({})), unstarted, "unstarted {spec}");
    }
}

#[test]
fn a_deadline_is_its_own_only_if_no_template_could_move_it() {
    let status = json!({"startedAt": at(-100), "ttl": "30m", "expiresAt": at(1700)});
    for (spec, expected) in [
        (json!({}), None),
        (json!({"extendedUntil": at(2000)}), None),
        (json!({"ttlOverride": "0s"}), None),
        (json!({"ttlOverride": "2days"}), None),
        (json!({"ttlOverride": "1h"}), Some(3500)),
        (json!({"expiresAt": at(50), "extendedUntil": at(60)}), Some(60)),
        (json!({"lifecycle": {"shutdownTime": at(9000)}}), Some(9000)),
    ] {
        assert_eq!(own(&instance(&spec, &status)), None, "with no policy, {spec}");
        let spec = merged(spec, &json!({"lifecycle": {"shutdownPolicy": "Delete"}}));
        assert_eq!(own(&instance(&spec, &status)), expected.map(later), "{spec}");
    }
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_template_keeps_an_instance_past_its_own_deadline(
        spec in expiry_fields(),
        start in option::of(-7200..0_i64),
        ttl in option::of(prop_oneof![Just(0), 1..20_000]),
    ) {
        let instance = instance(&spec, &json!({"startedAt": start.map(at), "ttl": "1m"}));
        let template = ttl.map(|ttl| template(&json!({"ttl": format!("{ttl}s")})));
        let deadline = of(&instance, RuleContext::status_only().with_template(template.as_ref()));
        prop_assert!(own(&instance).is_none_or(|own| deadline.is_some_and(|at| at <= own)));
    }
}

#[test]
fn the_candidates_are_all_listed_with_the_winner() {
    let spec = json!({"extendedUntil": at(2000), "lifecycle": {"shutdownTime": at(9000)}});
    let window = json!({"set": "finals", "endAt": at(3000)});
    let status = json!({"startedAt": at(-100), "ttl": "30m", "window": window});
    let (all, winner) = candidates(&instance(&spec, &status), RuleContext::status_only());
    let sources: Vec<_> = all.iter().map(|candidate| candidate.source).collect();
    assert_eq!(sources, [Source::Ttl, Source::ExtendedUntil, Source::ShutdownTime, Source::Round]);
    assert_eq!(winner, Some(all[1]));
}

#[test]
fn with_no_ttl_and_finished_30_seconds_ago() {
    let status = json!({
        "startedAt": at(-100),
        "conditions": [{"type": "Finished", "status": "True", "lastTransitionTime": at(-30)}],
    });
    for (shutdown, after_finished, expected) in [
        (None, None, None),
        (None, Some(120), Some(90)),
        (None, Some(0), Some(-30)),
        (Some(5), Some(120), Some(5)),
        (Some(300), Some(120), Some(90)),
        (Some(300), Some(i64::MAX), Some(300)),
    ] {
        let lifecycle =
            json!({"shutdownTime": shutdown.map(at), "ttlSecondsAfterFinished": after_finished});
        let spec = json!({"ttlOverride": "0s", "lifecycle": lifecycle});
        assert_eq!(left(&spec, &status), expected, "{spec}");
    }
}

#[test]
fn a_spec_that_got_past_admission_keeps_the_last_good_deadline() {
    let status = json!({"startedAt": at(-100), "expiresAt": at(77), "ttl": "177s"});
    for spec in [
        json!({"ttlOverride": "2days"}),
        json!({"ttlOverride": "1s", "expiresAt": at(-5)}),
        json!({"expiresAt": "soon"}),
        json!({"lifecycle": {"shutdownTime": "soon"}}),
    ] {
        assert_eq!(left(&spec, &status), Some(77), "{spec}");
    }
}

#[test]
fn without_a_usable_template_the_recorded_ttl_holds() {
    let running = instance(&json!({}), &json!({"startedAt": at(-100), "ttl": "5m"}));
    let broken = template(&json!({"ttl": "1 day"}));
    for template in [None, Some(&broken)] {
        let ctx = RuleContext::status_only().with_template(template);
        assert_eq!(of(&running, ctx), Some(NOW + TimeDelta::seconds(200)));
    }
}

#[test]
fn nothing_moves_the_deadline_of_an_instance_that_has_ended() {
    for phase in ["Expired", "Failed"] {
        let status = json!({"phase": phase, "startedAt": at(-100), "expiresAt": at(-7)});
        assert_eq!(left(&json!({"ttlOverride": "9h"}), &status), Some(-7));
    }
}
