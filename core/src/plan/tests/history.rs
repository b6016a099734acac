//! The Events that say who moved a deadline, and how a life ended.

use super::*;
use crate::fixtures::{NOW, annotated, policies, round};
use crate::history::{self, DEADLINE_CHANGED, Life};
use crate::instance::extension::Change;
use crate::resources::keys::{DEADLINE_CHANGES_ANNOTATION, RESTARTED_BY_ANNOTATION};

fn moves(sim: &Simulator) -> Vec<&str> {
    sim.events.iter().filter(|it| it.reason == DEADLINE_CHANGED).map(|it| &*it.note).collect()
}

fn moved(author: &str, from: i64, to: i64) -> String {
    format!("{author} moved the deadline from {} to {}", at(from), at(to))
}

fn lives(sim: &Simulator) -> Vec<&Life> {
    sim.events.iter().filter_map(|it| it.life.as_ref()).collect()
}

#[test]
fn each_change_by_a_user_is_one_event_however_late_the_controller_looks() {
    for is_new_controller in [false, true] {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        sim.request_as("alice", Change::By("10m".into())).unwrap();
        sim.request_as("bob", Change::ExpireIn("5m".into())).unwrap();
        sim.last_seen.take_if(|_| is_new_controller);
        sim.settle();
        sim.request_as("carol", Change::never()).unwrap();
        sim.settle();
        let last = format!("carol moved the deadline from {} to never", at(300));
        assert_eq!(moves(&sim), [moved("alice", 1800, 2400), moved("bob", 2400, 300), last]);
    }
}

#[test]
fn a_template_or_a_round_is_named_where_no_user_wrote_the_instance() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    sim.sets = vec![round("finals", -10, 9000)];
    sim.settle();
    sim.pod(&ready());
    sim.template = Some(template(&json!({"ttl": "1h"})));
    sim.settle();
    sim.sets = vec![round("finals", -10, 900)];
    sim.settle();
    let expected =
        [moved("the template web", 1800, 3600), moved("the ChallengeSet finals", 3600, 900)];
    assert_eq!(moves(&sim), expected);
}

#[test]
fn a_plain_life_has_one_event_for_each_phase_whatever_happened_before_its_start() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    sim.request_as("alice", Change::Ttl("1h".into())).unwrap();
    sim.settle();
    sim.pod(&ready());
    sim.at(3540);
    sim.at(3600);
    let reasons: Vec<_> = sim.events.iter().map(|it| it.reason).collect();
    assert_eq!(reasons, ["Creating", "Running", "Expiring", "Expired"]);
}

#[test]
fn only_admission_names_the_authors() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.request_as("alice", Change::By("10m".into())).unwrap();
    sim.update_as("alice", &merged(json!(sim.instance), &restart("1"))).unwrap();
    for key in [DEADLINE_CHANGES_ANNOTATION, RESTARTED_BY_ANNOTATION] {
        let stamp = |object: &Value| object["metadata"]["annotations"][key].clone();
        let stored = json!(sim.instance);
        assert!(stamp(&stored).as_str().unwrap().contains("alice"));
        let forged = annotated(stored.clone(), key, "bob");
        let webhook = sim.webhook("bob");
        assert_eq!(stamp(&webhook.admit(&forged, Some(&stored)).unwrap().object), stamp(&stored));
        assert_eq!(stamp(&webhook.create(&sim.backup()).unwrap().object), Value::Null);
    }
}

#[test]
fn the_end_records_the_life_with_the_extensions_of_exempt_users_too() {
    let mut sim = Simulator::running(&json!({"player": "ada"}), &json!({}));
    sim.policies = policies(&[json!({"exempt": {"users": ["organiser"]}})]);
    for user in ["team", "organiser"] {
        sim.request_as(user, Change::By("10m".into())).unwrap();
        sim.settle();
    }
    sim.at(3007);
    let expected = json!({
        "name": "web-alpha", "challenge": "web", "team": "alpha", "player": "ada",
        "startedAt": at(0), "endedAt": at(3000), "cause": "Expired", "extensions": 2,
    });
    assert_eq!(json!(lives(&sim)), json!([expected]));
}

#[test]
fn a_failure_and_a_stop_end_a_life_once_and_a_restore_ends_none() {
    let failed = |sim: &mut Simulator| drop(sim.pod(&completed(1)));
    let stopped = |sim: &mut Simulator| sim.request_as("alice", Change::Stop).unwrap();
    for (end, cause) in [(failed as fn(&mut Simulator), "PodFailed"), (stopped, "Stopped")] {
        let mut sim = Simulator::running(&policy("Retain"), &job());
        end(&mut sim);
        sim.settle();
        sim.at(5000);
        sim.create_as("alice", &sim.backup()).unwrap();
        sim.settle();
        let ends: Vec<_> = lives(&sim).iter().map(|it| (&*it.cause, it.ended_at)).collect();
        assert_eq!(ends, [(cause, NOW)]);
    }
}

#[test]
fn a_deletion_ends_the_life_and_the_deadline_does_not_end_it_again() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.request_as("alice", Change::By("10m".into())).unwrap();
    let entries = history::of_deletion(&sim.instance, later(5));
    assert_eq!(
        entries.iter().map(|it| it.reason).collect::<Vec<_>>(),
        [DEADLINE_CHANGED, "Deleted"]
    );
    let life = entries[1].life.as_ref().unwrap();
    assert_eq!((&*life.cause, life.ended_at, life.extensions), ("Deleted", later(5), 1));

    sim.delete_instance("example.org/hold");
    assert_eq!(sim.at(2400), "Expired");
    assert!(lives(&sim).is_empty());
}
