//! The conditions that kstatus reads, for an instance that a tool tracks and for one that none does.

use super::*;
use crate::fixtures::{round, tracked};

/// The status of `Ready`, if it has that condition, and whether it is `Stalled`.
fn conditions(sim: &Simulator) -> (Option<&str>, bool) {
    let ready = sim.status().conditions.iter().find(|condition| condition.r#type == "Ready");
    (ready.map(|ready| ready.status.as_str()), sim.conditions().contains(&"Stalled"))
}

#[test]
fn only_a_tracked_instance_that_is_done_or_waits_its_turn_has_no_ready_condition() {
    let creating = || Simulator::creating(&policy("Retain"), &job());
    let running = || Simulator::running(&policy("Retain"), &job());
    let pending = || Simulator::new(&json!({}), &json!({}));
    let after = |mut sim: Simulator, change: fn(&mut Simulator)| {
        change(&mut sim);
        sim.settle();
        sim
    };
    for (mut sim, is_settled, expected) in vec![
        (creating(), false, (Some("False"), false)),
        (running(), false, (Some("True"), false)),
        (after(running(), |sim| drop(sim.pod(&unready()))), false, (Some("False"), false)),
        (after(running(), |sim| drop(sim.pod(&completed(1)))), false, (Some("False"), true)),
        (after(pending(), |sim| sim.template = None), false, (Some("False"), false)),
        (after(running(), |sim| drop(sim.pod(&completed(0)))), true, (Some("False"), false)),
        (after(running(), |sim| sim.now = later(1800)), true, (Some("False"), false)),
        (after(pending(), |sim| sim.sets = vec![round("a", 9, 99)]), true, (Some("False"), false)),
        (
            after(pending(), |sim| sim.slot = Slot::Denied(Full::Template(1))),
            true,
            (Some("False"), false),
        ),
    ] {
        assert_eq!(conditions(&sim), expected, "{}", sim.reason());
        sim.patch(&tracked(json!({})));
        let expected = if is_settled { (None, false) } else { expected };
        assert_eq!(conditions(&sim), expected, "tracked, {}", sim.reason());
    }
}
