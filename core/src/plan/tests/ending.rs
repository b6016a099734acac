//! Expired, Failed and deleted.

use super::*;
use crate::fixtures::tracked;

#[test]
fn expired_is_written_first_and_then_the_shutdown_policy_applies() {
    let retained = format!("Expired {REMOVE_ALL}");
    for (own, inherited, expected) in [
        (json!({}), json!({}), "Expired Delete"),
        (json!({}), policy("DeleteForeground"), "Expired DeleteForeground"),
        (policy("Delete"), policy("Retain"), "Expired Delete"),
        (policy("Retain"), json!({}), &retained),
    ] {
        assert_eq!(Simulator::running(&own, &inherited).at(1800), expected);
    }
    let mut sim = Simulator::running(&policy("Delete"), &json!({}));
    sim.patch(&tracked(json!({})));
    assert_eq!(sim.at(1800), retained);
}

#[test]
fn a_retained_instance_is_a_record_that_nothing_revives() {
    let mut sim = Simulator::running(&policy("Retain"), &json!({}));
    sim.at(1800);
    let status = sim.status().clone();
    let ready = status.conditions.iter().find(|c| c.r#type == "Ready").unwrap();
    assert_eq!((ready.status.as_str(), ready.reason.as_str()), ("False", "Expired"));
    assert_eq!((status.endpoint, status.pod_name, sim.timer), (None, None, None));
    assert_eq!(sim.edit(&json!({"ttlOverride": "9h"})), "Expired");
    assert_eq!((sim.at(9000).as_str(), sim.status().expires_at), ("", Some(later(1800))));
}

#[test]
fn the_deadline_ends_an_instance_that_has_not_started_with_no_expiring() {
    for spec in [json!({"expiresAt": at(20)}), json!({"lifecycle": {"shutdownTime": at(20)}})] {
        let mut pending = Simulator::new(&spec, &json!({"flagSecretRef": {"name": "flag"}}));
        assert_eq!(pending.settle(), "Pending");
        for mut sim in [pending, Simulator::creating(&spec, &json!({}))] {
            assert_eq!((sim.at(19).as_str(), sim.timer), ("", Some(20)));
            assert_eq!(sim.at(20), "Expired Delete");
        }
        assert_eq!(Simulator::new(&spec, &json!({})).at(20), "Expired Delete");
    }
}

#[test]
fn where_several_phases_fit() {
    for (seconds, status, first) in [
        (1800, completed(1), "Failed"),
        (1800, completed(0), "Expired"),
        (1799, completed(0), "Finished"),
        (1799, unready(), "Expiring"),
        (1739, unready(), "Unhealthy"),
    ] {
        let mut sim = Simulator::running(&json!({}), &job());
        sim.now = later(seconds);
        assert_eq!(sim.pod(&status).split(' ').next(), Some(first));
    }
}

#[test]
fn a_failed_pod_stays_for_its_logs() {
    let mut sim = Simulator::running(&policy("Retain"), &job());
    assert_eq!(sim.pod(&completed(3)), "Failed -NetworkPolicy -Service");
    assert_eq!((sim.conditions(), sim.instance.is_live()), (vec!["Finished", "Stalled"], false));
    assert_eq!(sim.status().pod_name.as_deref(), Some("web-alpha"));
    assert_eq!((sim.at(600).as_str(), &sim.status().pod_name), ("-Pod Failed", &None));
    assert_eq!((sim.message(), sim.timer), ("the container exited with code 3", None));
}

#[test]
fn a_failed_instance_goes_after_its_seconds_or_at_a_hard_stop_but_not_by_its_ttl() {
    for (lifecycle, due) in [
        (json!({}), 610),
        (json!({"ttlSecondsAfterFinished": 5}), 15),
        (json!({"ttlSecondsAfterFinished": 9000}), 9010),
        (json!({"shutdownTime": at(300)}), 300),
        (json!({"shutdownTime": at(900)}), 610),
    ] {
        let spec = json!({"ttlOverride": "2m", "lifecycle": lifecycle});
        let mut sim = Simulator::running(&spec, &job());
        sim.at(10);
        sim.pod(&completed(1));
        assert_eq!((sim.at(due - 1).as_str(), sim.timer), ("", Some(due)), "{spec}");
        assert_eq!(sim.at(due), "Delete", "{spec}");
    }
}

#[test]
fn an_instance_that_cannot_be_deleted_still_loses_its_pod() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.undeletable = Some(Obstacle::Refused("denied by a policy".into()));
    assert_eq!(sim.at(1800), format!("Expired {REMOVE_ALL}"));
    sim.undeletable = None;
    assert_eq!(sim.settle(), "Delete");
}

#[test]
fn no_finalizer_keeps_a_workload_alive() {
    for (finalizer, expected) in [
        ("example.org/hold", format!("{REMOVE_ALL} Running")),
        ("orphan", format!("{REMOVE_ALL} Running")),
        // The garbage collector does this one, and waits for the pod.
        ("foregroundDeletion", "Running".to_owned()),
    ] {
        let mut sim = Simulator::running(&json!({}), &json!({}));
        assert_eq!(sim.delete_instance(finalizer), expected);
        assert_eq!((sim.reason(), sim.conditions()), ("Deleted", vec![]));
        assert_eq!((sim.delete("Deployment").as_str(), &sim.status().endpoint), ("", &None));
    }
    let mut sim = Simulator::running(&json!({}), &json!({}));
    assert_eq!(sim.at(1800), "Expired Delete");
    assert_eq!(sim.delete_instance("example.org/hold"), REMOVE_ALL);
}

#[test]
fn a_deleted_instance_neither_launches_nor_fails() {
    let mut sim = Simulator::new(&json!({}), &json!({}));
    assert_eq!(sim.delete_instance("example.org/hold"), "Pending");

    let mut sim = Simulator::creating(&json!({}), &json!({}));
    sim.delete_instance("example.org/hold");
    assert_eq!(sim.at(9000), "");
}

#[test]
fn an_inherited_shutdown_policy_outlives_its_template() {
    let mut sim = Simulator::running(&json!({}), &policy("Retain"));
    sim.template = None;
    assert_eq!(sim.at(1800), format!("Expired {REMOVE_ALL}"));
}
