//! Instances whose status cannot be written.

use proptest::prelude::*;

use super::*;
use crate::fixtures::seeded;

/// What happens at `seconds`, over enough retries for a failure to count as persistent.
fn retrying_at(sim: &mut Simulator, seconds: i64) -> String {
    let mut log = Vec::new();
    while log.len() < 10 && log.last().is_none_or(|last| last != "Delete") {
        log.push(sim.at(seconds));
    }
    log.retain(|steps| !steps.is_empty());
    log.join(" ")
}

fn stuck(spec: &Value) -> Simulator {
    let mut sim = Simulator::running(spec, &json!({}));
    sim.is_unwritable = true;
    sim
}

#[test]
fn a_passing_failure_changes_nothing_about_the_end() {
    let mut sim = stuck(&json!({}));
    for _ in 0..7 {
        assert_eq!(sim.at(9000), "");
    }
    sim.is_unwritable = false;
    assert_eq!(sim.settle(), "Expired Delete");
}

#[test]
fn the_instance_is_deleted_at_its_deadline() {
    for name in ["Delete", "DeleteForeground"] {
        let mut sim = stuck(&policy(name));
        assert_eq!(retrying_at(&mut sim, 1799), "");
        assert_eq!(sim.at(1800), "Delete");
    }
}

#[test]
fn one_that_stays_loses_its_children_once_no_extension_can_be_in_flight() {
    let mut undeletable = stuck(&json!({}));
    undeletable.undeletable = Some(Obstacle::Refused("denied by a policy".into()));
    for mut sim in [stuck(&policy("Retain")), undeletable] {
        assert_eq!(retrying_at(&mut sim, 1839), "");
        assert_eq!(sim.at(1840), REMOVE_ALL);
        assert_eq!(retrying_at(&mut sim, 9000), "");
        sim.is_unwritable = false;
        assert_eq!(sim.settle(), "Expired");
    }
}

#[test]
fn a_ttl_counts_from_a_start_that_was_never_recorded() {
    for (name, due, end) in [("Delete", 1900, "Delete"), ("Retain", 1940, REMOVE_ALL)] {
        let mut sim = Simulator::new(&policy(name), &json!({}));
        sim.is_unwritable = true;
        assert_eq!(retrying_at(&mut sim, 0), "+NetworkPolicy +Service +Deployment");
        sim.at(100);
        sim.pod(&ready());
        assert_eq!(retrying_at(&mut sim, due - 1), "");
        assert_eq!(retrying_at(&mut sim, due), end, "and it is not launched again");
    }
}

#[test]
fn a_pod_that_never_gets_ready_goes_at_the_startup_timeout() {
    let mut sim = Simulator::new(&json!({}), &json!({"startupTimeout": "1m"}));
    sim.is_unwritable = true;
    retrying_at(&mut sim, 0);
    assert_eq!(retrying_at(&mut sim, 60), "");
    assert_eq!(retrying_at(&mut sim, 61), REMOVE_ALL);
}

proptest! {
    #![proptest_config(seeded())]

    /// Each extension is admitted `early` seconds before the deadline, and stored `delay` later.
    #[test]
    fn a_retained_instance_keeps_every_extension_that_was_in_flight(
        extensions in prop::collection::vec((1..30_i64, 0..=34_i64, 70..600_i64), 0..3),
    ) {
        let (mut sim, mut deadline) = (stuck(&policy("Retain")), 1800);
        for (early, delay, more) in extensions {
            prop_assert_eq!(retrying_at(&mut sim, deadline - early + delay), "");
            deadline += more;
            prop_assert_eq!(sim.edit(&json!({"extendedUntil": at(deadline)})), "");
        }
        prop_assert_eq!(retrying_at(&mut sim, deadline + 40), REMOVE_ALL);
    }
}
