use serde_json::json;

use super::*;
use crate::fixtures::{NOW, at, later, object_json, round};
use crate::resources::Condition;

fn set(spec: &serde_json::Value) -> ChallengeSet {
    serde_json::from_value(object_json("ChallengeSet", "round", spec)).unwrap()
}

#[test]
fn a_challenge_is_open_in_the_union_of_its_rounds() {
    let sets = [round("c", 40, 50), round("a", 10, 20), round("b", 20, 30), round("d", 12, 15)];
    for (now, is_open, opens) in [
        (9, false, Some(10)),
        (10, true, None),
        (20, true, None),
        (30, false, Some(40)),
        (49, true, None),
        (50, false, None),
    ] {
        let schedule = Schedule::of("web", &sets, later(now));
        assert_eq!(
            (schedule.is_open(), schedule.next_opening()),
            (is_open, opens.map(later)),
            "{now}"
        );
        assert!(Schedule::of("unlisted", &sets, later(now)).is_open());
    }
}

#[test]
fn a_bound_that_is_missing_or_unreadable_ends_nothing() {
    for schedule in [
        json!({}),
        json!({"startAt": at(-10), "endAt": ""}),
        json!({"startAt": at(-10), "endAt": "tomorrow"}),
        json!({"startAt": at(-10), "endAt": at(-20)}),
    ] {
        let sets = [set(&json!({"challenges": ["web"], "schedule": schedule}))];
        let schedule = Schedule::of("web", &sets, NOW);
        assert!(schedule.is_open());
        assert_eq!(schedule.window_of(&InstanceStatus::default()).unwrap().end_at, None);
    }
}

#[test]
fn the_status_of_a_set_follows_the_clock() {
    for (now, active, message, next_change) in [
        (0, false, format!("starts at {}", at(10)), Some(10)),
        (10, true, format!("ends at {}", at(20)), Some(20)),
        (20, false, format!("ended at {}", at(20)), None),
    ] {
        let (status, next) = crate::plan::set_status(&round("one", 10, 20), |_| true, later(now));
        assert_eq!(
            (status.active, status.message, next),
            (active, Some(message), next_change.map(later))
        );
        // A round that is not on must not block a sync.
        assert!(Condition::true_since(&status.conditions, Condition::READY).is_some());
    }
}

#[test]
fn the_status_of_a_set_names_what_is_wrong() {
    let (misspelt, _) = crate::plan::set_status(
        &set(&json!({"challenges": ["web", "wbe"]})),
        |name| name == "web",
        NOW,
    );
    assert_eq!(misspelt.message.unwrap(), "has no end; there is no template \"wbe\"");

    let (invalid, _) =
        crate::plan::set_status(&set(&json!({"schedule": {"endAt": "soon"}})), |_| true, NOW);
    assert!(invalid.message.unwrap().starts_with("invalid_expires_at: spec.schedule.endAt"));
    assert_eq!(Condition::true_since(&invalid.conditions, Condition::READY), None);
}
