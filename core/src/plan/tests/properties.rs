//! What holds whatever happens to an instance. The simulator itself fails if the plan does not
//! come to rest in a few steps.

use chrono::TimeDelta;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::fixtures::seeded;
use crate::fixtures::strategies::expiry_fields;
use crate::instance::deadline;
use crate::resources::Phase;
use crate::values::time::Time;

#[derive(Clone, Debug)]
enum Event {
    Wait(TimeDelta),
    Timer,
    Pod(Value),
    Edit(Value),
    Template(Option<Value>),
    Delete(&'static str),
    Block(Option<(ChildKind, Obstacle)>),
    Tamper(&'static str, Value),
    DeleteInstance,
}

fn any_event() -> impl Strategy<Value = Event> {
    let pods = vec![unready(), exited(0), completed(0), completed(1), ended_by_node("Evicted")];
    let edits = vec![json!({"ttlOverride": "2days"}), json!({"env": [{"name": "A"}]})];
    let templates = vec![json!({}), job(), json!({"ttl": "90s"}), json!({"ttl": "2days"})];
    let obstacles = vec![
        (ChildKind::Deployment, Obstacle::Refused("no".into())),
        (ChildKind::Service, Obstacle::Foreign(ChildKind::Service, "web".into())),
        (ChildKind::Pod, Obstacle::Predecessor(ChildKind::Pod, "web".into())),
    ];
    let tampering = vec![
        ("Deployment", json!({"replicas": 0})),
        ("NetworkPolicy", json!({"egress": [{}]})),
        ("Service", json!({"type": "NodePort"})),
    ];
    prop_oneof![
        6 => (0..400_000_i64).prop_map(|millis| Event::Wait(TimeDelta::milliseconds(millis))),
        4 => Just(Event::Timer),
        8 => Just(Event::Pod(ready())),
        6 => select(pods).prop_map(Event::Pod),
        3 => expiry_fields().prop_map(Event::Edit),
        2 => select(edits).prop_map(Event::Edit),
        3 => prop::option::of(select(templates)).prop_map(Event::Template),
        3 => select(&["Pod", "Deployment", "Service", "NetworkPolicy"]).prop_map(Event::Delete),
        2 => prop::option::of(select(obstacles)).prop_map(Event::Block),
        3 => select(tampering).prop_map(|(kind, spec)| Event::Tamper(kind, spec)),
        1 => Just(Event::DeleteInstance),
    ]
}

fn happen(sim: &mut Simulator, event: Event) -> String {
    match event {
        Event::Wait(span) => sim.now += span,
        Event::Timer => sim.now = sim.timer.map_or(sim.now, later),
        Event::Template(spec) => sim.template = spec.as_ref().map(template),
        Event::Block(blocked) => sim.blocked = blocked,
        Event::Pod(status) => return sim.pod(&status),
        Event::Tamper(kind, spec) => return sim.tamper(kind, &json!({"spec": spec})),
        Event::Edit(spec) => return sim.edit(&spec),
        Event::Delete(kind) => return sim.delete(kind),
        Event::DeleteInstance => return sim.delete_instance("example.org/hold"),
    }
    sim.settle()
}

/// The last moment before the timer, or a distant one if there is none.
fn end_of_rest(sim: &Simulator) -> Time {
    later(sim.timer.unwrap_or(1 << 30)) - TimeDelta::nanoseconds(1)
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn an_instance_ends_once_and_on_time(
        spec in expiry_fields(),
        template in select(vec![json!({}), job()]),
        events in prop::collection::vec(any_event(), 1..14),
    ) {
        let mut sim = Simulator::new(&spec, &template);
        for event in events {
            let before = sim.instance.clone();
            let log = happen(&mut sim, event);
            let phase = sim.instance.phase();
            let deadline = sim.status().expires_at;
            let is_due = deadline.is_some_and(|at| sim.now >= at);

            prop_assert!(!before.phase().is_terminal() || phase == before.phase(), "{log}");
            let start = before.status().started_at;
            prop_assert!(start.is_none() || sim.status().started_at == start);
            prop_assert_eq!(deadline, deadline::of(&sim.instance, sim.ctx()));
            prop_assert!(phase == Phase::Failed || (phase == Phase::Expired) == is_due, "{log}");
            if log.contains("Delete") {
                prop_assert!(is_due && phase.is_terminal(), "{log}");
                break;
            }
            if is_due || sim.instance.is_deleted() {
                prop_assert!(sim.objects.is_empty(), "{log}");
            }
            if !is_due && let Some(deadline) = deadline {
                let timer = sim.timer.map(later);
                prop_assert!(timer.is_some_and(|at| sim.now < at && at <= deadline), "{timer:?}");
            }

            let now = sim.now;
            sim.now = end_of_rest(&sim);
            prop_assert_eq!(sim.settle(), "", "it slept through a change, after {}", log);
            sim.now = now;
        }
    }
}
