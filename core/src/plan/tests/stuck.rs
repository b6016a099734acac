//! Finalizers, dead nodes and refused deletions keep no pod running and hold up no successor.

use super::*;
use crate::plan::{LiveReads, Step, decide_for_leftovers};
use crate::render::Child;

fn finalizer() -> Value {
    json!({"metadata": {"finalizers": ["example.org/hold"]}})
}

/// What is deleted so many seconds after the instance has gone, or else when to look again.
fn leftovers(sim: &Simulator, seconds: i64) -> Result<Vec<ChildKind>, Option<i64>> {
    let reads = LiveReads::default();
    match decide_for_leftovers(&sim.children(), None, reads, later(0), later(seconds)).step {
        Step::DeleteChildren(children) => Ok(children.iter().map(Child::kind).collect()),
        Step::Requeue(at) => Err(at.map(|at| (at - later(0)).num_seconds())),
        other => panic!("{other:?}"),
    }
}

#[test]
fn no_finalizer_in_between_keeps_a_pod() {
    for (held, expected) in [
        (&["Deployment"][..], "-ReplicaSet"),
        (&["ReplicaSet"], "-Pod"),
        (&["Deployment", "ReplicaSet"], "-ReplicaSet -Pod"),
    ] {
        let mut sim = Simulator::running(&policy("Retain"), &json!({}));
        for kind in held {
            sim.tamper(kind, &finalizer());
        }
        assert_eq!(sim.at(1800), format!("Expired {REMOVE_ALL} {expected}"));
        assert_eq!(sim.object("Pod"), None);
    }
}

#[test]
fn a_deployment_that_cannot_be_deleted_is_scaled_to_zero() {
    let mut sim = Simulator::running(&policy("Retain"), &json!({}));
    sim.protected = Some(ChildKind::Deployment);
    assert_eq!(sim.at(1800), "Expired -NetworkPolicy -Service ~Deployment");
    assert_eq!(sim.object("Pod"), None);
    assert_eq!(sim.settle(), "");
    sim.protected = None;
    assert_eq!(sim.settle(), "-Deployment");
}

#[test]
fn leftovers_are_removed_only_where_the_garbage_collector_does_not() {
    let (owner, other) = (json!({"kind": "ChallengeInstance"}), json!({"kind": "Other"}));
    let deleted = |finalizer| json!({"deletionTimestamp": at(0), "finalizers": [finalizer]});
    for (metadata, seconds, expected) in [
        (json!({}), 9, Err(Some(10))),
        (json!({}), 10, Ok(vec![ChildKind::Deployment])),
        (json!({"ownerReferences": []}), 0, Ok(vec![ChildKind::Deployment])),
        (json!({"ownerReferences": [owner, other]}), 0, Ok(vec![ChildKind::Deployment])),
        (deleted("example.org/hold"), 0, Ok(vec![ChildKind::ReplicaSet])),
        (deleted("foregroundDeletion"), 10, Ok(vec![ChildKind::ReplicaSet])),
    ] {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        let deployment = sim.object("Deployment").unwrap();
        *deployment = merged(deployment.take(), &json!({"metadata": metadata}));
        assert_eq!(leftovers(&sim, seconds), expected, "{metadata}");
    }
}

#[test]
fn a_restart_waits_five_seconds_for_its_name_and_then_takes_another() {
    for (template, kind, deletions) in
        [(job(), "Pod", "-Pod"), (json!({}), "Deployment", "-Deployment -ReplicaSet")]
    {
        let mut sim = Simulator::running(&json!({}), &template);
        sim.tamper(kind, &finalizer());
        assert_eq!(sim.patch(&restart("1")), format!("{deletions} Unhealthy"));
        assert_eq!((sim.at(4).as_str(), sim.timer), ("", Some(5)));
        assert_eq!(sim.at(5).split(' ').next(), Some(&*format!("+{kind}")));
        assert_eq!(sim.pod(&ready()), "Running");

        // The second gets stuck too.
        sim.tamper(kind, &finalizer());
        assert_eq!(sim.patch(&restart("2")), format!("{deletions} +{kind} Unhealthy"));
        assert_eq!(sim.pod(&ready()), "Running");
    }
}

#[test]
fn a_relaunch_takes_another_name_only_from_a_workload_that_runs_no_more() {
    let deleted = json!({"metadata": {"deletionTimestamp": at(0)}});
    for (template, kind, change, expected) in [
        (job(), "Pod", deleted.clone(), "+Pod Creating"),
        (json!({}), "Deployment", deleted, "+Deployment Creating"),
        (json!({}), "Deployment", json!({"spec": {"replicas": 0}}), "+Deployment Creating"),
        (json!({}), "Deployment", json!({}), ""),
    ] {
        let mut earlier = Simulator::running(&json!({}), &template).object(kind).unwrap().clone();
        earlier["metadata"]["labels"]["kimo.io/uid"] = json!("uid-0");
        let mut sim = Simulator::new(&json!({}), &template);
        sim.others.push(earlier.clone());
        assert_eq!(
            (sim.settle().as_str(), sim.reason()),
            ("+NetworkPolicy +Service Pending", "NameInUse")
        );
        sim.others[1] = merged(earlier, &change);
        assert_eq!(sim.at(5), expected, "{change}");
    }
}

#[test]
fn no_pod_outlasts_a_garbage_collector_that_does_nothing() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.delete_instance("foregroundDeletion");
    assert_eq!(sim.timer, Some(10));
    sim.objects.retain(|object| object["kind"] != "Deployment");
    assert_eq!(sim.at(9), "");
    assert!(sim.at(10).starts_with("-ReplicaSet"));
    assert_eq!(sim.object("Pod"), None);
}

#[test]
fn a_workload_that_cannot_be_deleted_keeps_no_policy_from_being_repaired() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.protected = Some(ChildKind::Deployment);
    sim.patch(&restart("1"));
    assert!(
        sim.tamper("NetworkPolicy", &json!({"spec": {"egress": [{}]}}))
            .starts_with("~NetworkPolicy")
    );
}
