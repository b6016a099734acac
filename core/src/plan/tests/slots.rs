//! Instances and the queue.

use super::*;
use crate::plan::{Need, Observation};

fn need(simulator: &Simulator) -> Need {
    Observation::new(&simulator.instance, simulator.ctx(), &simulator.children())
        .need(simulator.now)
}

#[test]
fn nothing_is_made_without_a_slot_and_nothing_written_without_an_answer() {
    let mut simulator = Simulator::new(&json!({}), &json!({}));
    for (slot, steps) in [
        (Slot::Undecided, ""),
        (Slot::Denied(Full::Template(3)), "Pending"),
        // As after a restart of the controller.
        (Slot::Undecided, ""),
        (Slot::Denied(Full::Template(3)), ""),
        (Slot::Granted, LAUNCH),
    ] {
        assert_eq!(need(&simulator), Need::Wants);
        simulator.slot = slot;
        assert_eq!(simulator.settle(), steps);
    }
    assert_eq!(need(&simulator), Need::Holds);
}

#[test]
fn an_instance_expires_in_the_queue() {
    let mut simulator = Simulator::new(&json!({"expiresAt": at(30)}), &json!({}));
    simulator.slot = Slot::Undecided;
    assert_eq!((simulator.settle().as_str(), simulator.timer), ("", Some(30)));
    assert_eq!(simulator.at(30), "Expired Delete");
}

#[test]
fn an_instance_whose_template_is_not_ready_is_in_no_queue() {
    let mut simulator = Simulator::new(&json!({}), &json!({"flagSecretRef": {"name": "flag"}}));
    simulator.slot = Slot::Undecided;
    assert_eq!((simulator.settle().as_str(), need(&simulator)), ("Pending", Need::Nothing));
}

#[test]
fn a_slot_is_held_for_as_long_as_a_workload_can_run() {
    let mut simulator = Simulator::running(&json!({"ttlOverride": "100s"}), &json!({}));
    assert_eq!((simulator.at(100).as_str(), need(&simulator)), ("Expired Delete", Need::Holds));
    simulator.objects.clear();
    assert_eq!(need(&simulator), Need::Nothing);

    // A controller that died between the launch and its status write.
    let mut simulator = Simulator::creating(&json!({}), &json!({}));
    simulator.instance.status = None;
    assert_eq!(need(&simulator), Need::Holds);

    let mut simulator = Simulator::running(&json!({}), &job());
    simulator.pod(&completed(1));
    assert_eq!((simulator.children().len(), need(&simulator)), (1, Need::Nothing));
}

#[test]
fn a_workload_holds_the_slot_of_an_instance_that_is_gone() {
    let simulator = Simulator::running(&json!({}), &json!({}));
    let mut slots = crate::quota::Slots::default();
    simulator.children().iter().for_each(|child| slots.hold_for_owner(child));

    let mut successor = simulator.instance.clone();
    successor.metadata.uid = Some("uid-2".to_owned());
    let quota = crate::quota::Quota::of(simulator.ctx(), false).unwrap();
    assert!(slots.grant(vec![(&successor, &quota)])[0].1.is_some());
    assert!(slots.release("uid-1"));
    assert_eq!(slots.grant(vec![(&successor, &quota)])[0].1, None);
}
