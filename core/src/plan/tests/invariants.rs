//! The two promises, through admission and the plan together: an accepted extension holds, and a
//! limit binds.

use chrono::TimeDelta;
use proptest::prelude::*;
use proptest::sample::select;

use super::*;
use crate::context::schedule::Schedule;
use crate::fixtures::strategies::expiry_fields;
use crate::fixtures::{policies, seeded};
use crate::instance::deadline;
use crate::instance::extension::Change;
use crate::values::error::Denial;
use crate::values::time::Time;

#[derive(Clone, Debug)]
enum Action {
    Wait(i64),
    Replace(Value),
    Patch(Value),
    Request(Change),
    /// By this user. `None` deletes the template.
    Template(&'static str, Option<&'static str>),
    Restore,
}

fn any_action(fields: BoxedStrategy<Value>) -> impl Strategy<Value = Action> {
    let span = || (1..7200).prop_map(|seconds| format!("{seconds}s"));
    let forms: Vec<fn(String) -> Change> =
        vec![Change::Ttl, Change::By, Change::In, Change::ExpireIn, |_| Change::never()];
    let ttl = prop::option::weighted(0.9, select(&["3s", "10m", "45m", "8976h", "0s"]));
    prop_oneof![
        4 => (0..900_i64).prop_map(Action::Wait),
        3 => fields.clone().prop_map(Action::Replace),
        3 => fields.prop_map(Action::Patch),
        5 => (select(forms), span()).prop_map(|(form, span)| Action::Request(form(span))),
        4 => (select(&["team", "organiser"]), ttl).prop_map(|(by, ttl)| Action::Template(by, ttl)),
        1 => Just(Action::Restore),
    ]
}

/// Has the team act. The controller may not get to see it before the next action.
fn act(sim: &mut Simulator, action: &Action) -> Result<(), Denial> {
    match action {
        Action::Wait(seconds) => sim.now += TimeDelta::seconds(*seconds),
        Action::Replace(spec) => sim.replace_as("team", spec)?,
        Action::Patch(spec) => {
            sim.update_as("team", &merged(json!(sim.instance), &json!({"spec": spec})))?;
        }
        Action::Request(change) => sim.request_as("team", change.clone())?,
        Action::Template(user, Some(ttl)) => sim.template_as(user, &json!({"ttl": ttl}))?,
        Action::Template(_, None) => sim.template = None,
        Action::Restore => {
            sim.settle();
            sim.create_as("team", &sim.backup())?;
            sim.settle();
        }
    }
    Ok(())
}

/// The deadline, where having none is the latest of all.
fn deadline(sim: &Simulator) -> Time {
    let schedule = Schedule::of("web", &sim.sets, sim.now);
    deadline::of(&sim.instance, sim.ctx().with_schedule(&schedule)).unwrap_or(Time::MAX_UTC)
}

fn without_hard_stops() -> BoxedStrategy<Value> {
    expiry_fields().prop_map(|fields| merged(fields, &json!({"lifecycle": null}))).boxed()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn no_manifest_and_no_template_moves_the_deadline_before_an_accepted_extension(
        spec in without_hard_stops(),
        actions in prop::collection::vec((any_action(without_hard_stops()), any::<bool>()), 1..10),
    ) {
        let mut sim = Simulator::creating(&spec, &json!({}));
        sim.pod(&ready());
        let mut granted = None;
        for (action, is_seen) in actions {
            let before = deadline(&sim);
            let outcome = act(&mut sim, &action);
            if matches!(action, Action::Request(_)) && outcome.is_ok() && deadline(&sim) != before {
                granted = Some(deadline(&sim));
            }
            if is_seen {
                sim.settle();
            }
            prop_assert!(granted.is_none_or(|granted| deadline(&sim) >= granted), "{action:?}");
        }
    }

    #[test]
    fn nothing_that_a_team_does_and_no_template_gets_past_a_limit(
        max_extensions in prop::option::of(0..3_u32),
        has_window in any::<bool>(),
        actions in prop::collection::vec((any_action(expiry_fields().boxed()), any::<bool>()), 1..10),
    ) {
        let window = has_window.then_some(TimeDelta::minutes(20));
        let limits = json!({
            "maxLifetime": "2h",
            "maxExtensions": max_extensions,
            "extendWindow": window.map(crate::values::duration::format),
        });
        let mut sim = Simulator::running(&json!({}), &json!({}));
        sim.policies = policies(&[json!({"exempt": {"users": ["organiser"]}, "limits": limits})]);
        let (mut moves, mut latest) = (0, deadline(&sim));
        for (action, is_seen) in actions {
            let before = deadline(&sim);
            let _ = act(&mut sim, &action);
            if is_seen {
                sim.settle();
            }
            let after = deadline(&sim);
            prop_assert!(after <= later(7200), "{action:?}");
            if after > before {
                moves += 1;
                prop_assert!(max_extensions.is_none_or(|max| moves <= max), "{action:?}");
                prop_assert!(window.is_none_or(|window| sim.now >= latest - window), "{action:?}");
            }
            latest = latest.max(after);
        }
    }
}
