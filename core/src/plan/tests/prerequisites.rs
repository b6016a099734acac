//! What must come before each step.

use super::*;
use crate::plan::{Decision, LiveRead, Step};

/// Each step of the last `settle` as its priority, after `read` and `flush` where it needs those.
fn prerequisites(sim: &Simulator) -> String {
    let word = |Decision { step, priority, needs_flush, live_read, .. }: &Decision| match (
        step, live_read,
    ) {
        (Step::Requeue(_), _) => None,
        (_, Some(LiveRead::Instance(_))) => Some("read:instance".to_owned()),
        (_, Some(LiveRead::Challenge { .. })) => Some("read:challenge".to_owned()),
        _ => Some(format!("{}{priority:?}", if *needs_flush { "flush:" } else { "" })),
    };
    sim.decisions.iter().filter_map(word).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_step_of_a_life_has_its_priority_and_no_phase_is_left_before_a_flush() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    assert_eq!(prerequisites(&sim), "Launch Launch Launch flush:Launch");
    sim.pod(&ready());
    assert_eq!(prerequisites(&sim), "flush:Status Status");
    sim.delete("Service");
    assert_eq!(prerequisites(&sim), "read:instance Launch");
    sim.at(1800);
    assert_eq!(prerequisites(&sim), "read:challenge flush:Deadline flush:Teardown");
}

#[test]
fn a_longer_ttl_that_the_cache_lacks_still_saves_an_instance() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.live_template = Some(template(&json!({"ttl": "1h"})));
    assert_eq!((sim.at(1800).as_str(), sim.timer), ("Running", Some(3540)));
}

#[test]
fn a_template_that_the_cache_lacks_still_saves_a_launch() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.live_template = sim.template.take();
    assert_eq!(sim.settle(), "Pending");
    assert_eq!(sim.at(31), LAUNCH);
}

#[test]
fn an_end_that_its_own_spec_decides_needs_no_read() {
    let mut sim =
        Simulator::running(&merged(policy("Delete"), &json!({"ttlOverride": "1h"})), &json!({}));
    sim.at(3600);
    assert_eq!(prerequisites(&sim), "flush:Deadline flush:Teardown");
}

#[test]
fn only_the_expiry_of_a_started_instance_does_without_its_children() {
    let without_children = |sim: &Simulator| {
        let steps = sim.decisions.iter().filter(|it| !it.needs_children);
        steps.map(|it| it.priority).collect::<Vec<_>>()
    };
    let spec = merged(policy("Delete"), &json!({"expiresAt": at(600)}));
    let mut unstarted = Simulator::creating(&spec, &json!({}));
    assert_eq!(without_children(&unstarted), []);
    assert!(unstarted.at(600).contains("Expired"));
    assert_eq!(without_children(&unstarted), []);

    let mut started = Simulator::running(&spec, &json!({}));
    assert_eq!(started.at(599), "Expiring");
    assert_eq!(without_children(&started), []);
    started.at(600);
    assert_eq!(without_children(&started), [crate::plan::Priority::Deadline]);
}
