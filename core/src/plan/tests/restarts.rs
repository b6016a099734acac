//! A restart is told as one, from the request until the new pods are ready.

use super::*;
use crate::render::is_restarting;

fn with_env() -> Value {
    json!({"container": {"env": [{"name": "A"}]}})
}

/// Has `alice` store this patch. The controller has not seen it yet.
fn request(sim: &mut Simulator, patch: &Value) {
    sim.events.clear();
    sim.update_as("alice", &merged(json!(sim.instance), patch)).unwrap();
}

/// The reasons of the Events, with `!` after each Warning.
fn events(sim: &Simulator) -> String {
    let mark = |is_warning| if is_warning { "!" } else { "" };
    let told = sim.events.iter().map(|it| format!("{}{}", it.reason, mark(it.is_warning)));
    told.collect::<Vec<_>>().join(" ")
}

#[test]
fn a_restart_lasts_until_the_new_pod_is_ready_and_warns_of_nothing() {
    let env = json!({"env": [{"name": "A", "value": "2"}]});
    for (spec, patch) in [
        (json!({}), restart("1")),
        (json!({}), json!({"spec": env})),
        (env, json!({"spec": {"env": null}})),
    ] {
        for is_from_earlier_release in [false, true] {
            let mut sim = Simulator::running(&spec, &with_env());
            if is_from_earlier_release {
                assert_eq!(sim.patch(&json!({"status": {"readyRevision": null}})), "");
            }
            assert!(!is_restarting(&sim.instance));
            request(&mut sim, &patch);
            assert!(is_restarting(&sim.instance), "{patch}");
            assert_eq!(sim.settle(), "-Deployment +Deployment Unhealthy");
            for state in [waiting("ContainerCreating"), unready()] {
                sim.pod(&state);
                assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("Restarting", true));
            }
            assert_eq!(sim.pod(&ready()), "Running");
            assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("Ready", false));
            assert_eq!(events(&sim), "Restarted Running");
            assert!(sim.events[0].note.starts_with("alice restarted the instance"));

            sim.pod(&unready());
            assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("ProbeFailing", false));
        }
    }
}

#[test]
fn a_new_pod_in_trouble_keeps_its_reason_and_gets_a_warning() {
    for (state, reason) in [
        (waiting("ErrImagePull"), "ErrImagePull"),
        (crash_looping("10s"), "CrashLoopBackOff"),
        (unschedulable(), "Unschedulable"),
    ] {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        request(&mut sim, &restart("1"));
        sim.settle();
        sim.pod(&state);
        assert_eq!((sim.reason(), is_restarting(&sim.instance)), (reason, true));
        assert_eq!(events(&sim), "Restarted Unhealthy!");
    }
}

#[test]
fn a_restart_that_cannot_begin_says_why() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.template = None;
    assert_eq!(sim.patch(&restart("1")), "Running");
    assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("TemplateNotFound", true));
}

#[test]
fn a_launch_with_env_is_no_restart_but_one_before_the_start_is() {
    let mut sim = Simulator::creating(&json!({"env": [{"name": "A", "value": "2"}]}), &with_env());
    assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("Starting", false));
    request(&mut sim, &restart("1"));
    assert!(is_restarting(&sim.instance));
    assert!(sim.settle().ends_with("Creating") && sim.reason() == "Restarting");
    sim.pod(&ready());
    assert!(!is_restarting(&sim.instance));
}

#[test]
fn going_back_to_the_last_env_does_not_end_a_restart() {
    let mut sim = Simulator::running(&json!({}), &with_env());
    sim.edit(&json!({"env": [{"name": "A", "value": "2"}]}));
    request(&mut sim, &json!({"spec": {"env": null}}));
    assert!(is_restarting(&sim.instance));
}

#[test]
fn a_restart_waits_for_every_service() {
    let mut sim =
        Simulator::creating(&json!({}), &json!({"services": [{"name": "db", "image": "db"}]}));
    for name in ["db", "challenge"] {
        sim.pod_named(name, &ready());
    }
    sim.patch(&restart("1"));
    sim.pod_named("db", &unready());
    sim.pod_named("challenge", &ready());
    assert_eq!((sim.reason(), is_restarting(&sim.instance)), ("Restarting", true));
    sim.pod_named("db", &ready());
    assert!(!is_restarting(&sim.instance));
}

#[test]
fn a_new_controller_tells_only_of_a_restart_that_none_has_seen() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    request(&mut sim, &restart("1"));
    for _ in 0..2 {
        sim.last_seen = None;
        sim.settle();
        assert_eq!(events(&sim), "Restarted");
    }
}
