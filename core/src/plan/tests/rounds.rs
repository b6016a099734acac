//! Instances of a challenge that sets list.

use super::*;
use crate::fixtures::round;
use crate::resources::ChallengeSet;

fn endless(sets: &[ChallengeSet]) -> Simulator {
    let mut simulator = Simulator::new(&json!({"ttlOverride": "0s"}), &json!({}));
    simulator.sets = sets.to_vec();
    simulator
}

fn running_in(sets: &[ChallengeSet]) -> Simulator {
    let mut simulator = endless(sets);
    assert_eq!(simulator.settle(), LAUNCH);
    assert_eq!(simulator.pod(&ready()), "Running");
    simulator
}

#[test]
fn nothing_starts_before_the_round_and_all_ends_with_it() {
    let mut simulator = endless(&[round("one", 100, 500)]);
    assert_eq!(simulator.settle(), "Pending");
    assert_eq!((simulator.reason(), simulator.timer), ("SetNotStarted", Some(100)));
    assert_eq!(simulator.at(99), "");
    assert_eq!(simulator.at(100), LAUNCH);
    assert_eq!(simulator.pod(&ready()), "Running");
    assert_eq!(simulator.at(499), "Expiring");
    assert_eq!(simulator.at(500), "Expired Delete");
}

#[test]
fn a_waiting_instance_takes_the_next_round_and_expires_after_the_last() {
    let mut simulator = endless(&[round("one", -100, 100), round("two", 200, 300)]);
    simulator.slot = Slot::Denied(Full::Template(1));
    assert_eq!((simulator.settle().as_str(), simulator.timer), ("Pending", Some(100)));
    assert_eq!((simulator.at(150).as_str(), simulator.reason()), ("Pending", "SetNotStarted"));
    assert_eq!(simulator.at(300), "Expired Delete");

    assert_eq!(endless(&[round("over", -100, 0)]).settle(), "Expired Delete");
}

#[test]
fn a_launch_that_the_end_of_its_round_overtakes_waits_for_the_next() {
    let mut simulator = endless(&[round("one", -100, 100), round("two", 200, 300)]);
    simulator.settle();
    simulator.instance.status = None;
    assert_eq!(simulator.at(100), "-Deployment Pending");
    assert_eq!(simulator.at(200), "+Deployment Creating");
}

#[test]
fn a_change_of_the_rounds_moves_the_deadline() {
    let (old, current) = (round("old", -900, -800), round("now", -100, 500));
    let moved = |start, end| round("now", start, end);
    // The sets 50 s after the start, and the deadline that follows.
    for (sets, deadline) in [
        (vec![moved(-100, 900)], Some(900)),
        (vec![moved(-100, 200)], Some(200)),
        (vec![moved(-100, 20)], Some(20)),
        // Before the instance even started, and with another round to come.
        (vec![moved(-100, -50), round("later", 700, 900)], Some(-50)),
        (vec![moved(-100, -50), round("overlapping", -10, 300)], Some(300)),
        (vec![current.clone(), round("touching", 500, 900)], Some(900)),
        (vec![current.clone(), round("later", 501, 900)], Some(500)),
        // Postponed or deleted: the old round must not end it.
        (vec![old.clone(), moved(100, 500)], Some(500)),
        (vec![old.clone()], None),
        (vec![], None),
    ] {
        let mut simulator = running_in(&[old.clone(), current.clone()]);
        assert_eq!(simulator.status().expires_at, Some(later(500)));
        simulator.sets.clone_from(&sets);
        let has_ended = simulator.at(50).contains("Expired");
        assert_eq!(simulator.status().expires_at, deadline.map(later), "{sets:?}");
        assert_eq!(has_ended, deadline.is_some_and(|seconds| seconds <= 50), "{sets:?}");
    }
}

#[test]
fn a_round_that_appears_for_later_lets_a_running_instance_run_on_until_its_end() {
    let mut simulator = running_in(&[]);
    simulator.sets = vec![round("later", 100, 500)];
    assert_eq!(simulator.at(50), "Running");
    assert_eq!(simulator.at(400), "");
    assert_eq!(simulator.at(500), "Expired Delete");
}

#[test]
fn a_round_that_ended_unobserved_still_ends_its_instances_during_the_next() {
    let mut simulator = running_in(&[round("one", -100, 100), round("two", 200, 900)]);
    assert_eq!(simulator.at(300), "Expired Delete");
}

#[test]
fn deleting_a_round_that_is_over_ends_nothing() {
    let mut simulator =
        running_in(&[round("a", -100, 100), round("b", 100, 200), round("c", 200, 900)]);
    simulator.sets.remove(1);
    assert_eq!(simulator.at(300), "");
}

#[test]
fn a_round_that_is_over_ends_no_instance_that_was_not_in_it_last() {
    let morning = round("morning", -100, 100);
    for before in [vec![], vec![morning.clone(), round("afternoon", 100, 900)]] {
        let mut simulator = running_in(&before);
        simulator.sets = vec![morning.clone()];
        simulator.at(300);
        assert_eq!((simulator.at(301).as_str(), simulator.status().expires_at), ("", None));
    }
}

#[test]
fn a_waiting_instance_gives_an_apply_a_moment_to_bring_its_round() {
    let mut over = round("over", -900, -800);
    over.metadata.creation_timestamp = serde_json::from_value(json!(at(0))).unwrap();
    for (second, steps) in [(Some(round("next", 100, 900)), "Pending"), (None, "Expired Delete")] {
        let mut simulator = endless(std::slice::from_ref(&over));
        assert_eq!((simulator.settle().as_str(), simulator.timer), ("", Some(5)));
        simulator.sets.extend(second);
        assert_eq!(simulator.at(5), steps);
    }
}

#[test]
fn an_instance_goes_on_waiting_when_its_round_is_deleted_or_drops_the_challenge() {
    let (old, next) = (round("old", -900, -800), round("next", 100, 500));
    let mut without_web = next.clone();
    without_web.spec.challenges.clear();
    for remaining in [vec![], vec![old.clone()], vec![without_web]] {
        let mut simulator = endless(&[old.clone(), next.clone()]);
        simulator.settle();
        simulator.sets = remaining;
        assert_eq!((simulator.at(50).as_str(), simulator.reason()), ("Pending", "SetNotFound"));
        assert!(simulator.message().contains(r#""next""#), "{}", simulator.message());
        assert_eq!(simulator.at(9000), "");

        simulator.sets.push(round("replacement", 8000, 9900));
        assert_eq!(simulator.settle(), LAUNCH);
    }
}

#[test]
fn an_instance_that_only_waited_for_a_slot_is_not_held_up_by_the_deletion_of_its_round() {
    let mut simulator = endless(&[round("one", 100, 500)]);
    simulator.slot = Slot::Denied(Full::Template(1));
    simulator.settle();
    simulator.at(100);
    (simulator.sets, simulator.slot) = (Vec::new(), Slot::Granted);
    assert_eq!(simulator.settle(), LAUNCH);
}

#[test]
fn a_round_that_is_moved_into_the_past_ends_those_that_waited_for_it() {
    let mut simulator = endless(&[round("one", 100, 500)]);
    simulator.settle();
    simulator.sets = vec![round("one", -100, -50)];
    assert_eq!(simulator.settle(), "Expired Delete");
}
