//! Pending and Creating, and the ways in which an instance fails to start.

use super::*;

fn plain() -> Simulator {
    Simulator::new(&json!({}), &json!({}))
}

#[test]
fn both_policies_come_before_the_pod_and_one_write_after_it() {
    let closed = json!({"container": {"ports": null}});
    for (template, expected) in [
        (json!({}), "+default-deny +NetworkPolicy +Service +Deployment Creating"),
        (job(), "+default-deny +NetworkPolicy +Service +Pod Creating"),
        (closed, "+default-deny +NetworkPolicy +Deployment Creating"),
    ] {
        let mut sim = Simulator::new(&json!({}), &template);
        sim.others.clear();
        assert_eq!(sim.settle(), expected);
        assert_eq!((sim.status().expires_at, &sim.status().endpoint), (None, &None));
    }
}

#[test]
fn pending_waits_for_the_template_to_be_ready_however_long() {
    for spec in [json!({"flagSecretRef": {"name": "flag"}}), json!({"ttl": "2days"})] {
        let mut sim = Simulator::new(&json!({}), &spec);
        assert_eq!(sim.settle(), "Pending");
        assert_eq!((sim.reason(), sim.timer), ("TemplateNotReady", None));
        assert_eq!(sim.at(9000), "");
        sim.has_flag_secret = true;
        sim.template.as_mut().unwrap().spec.ttl = None;
        assert_eq!(sim.settle().replace("+Secret ", ""), LAUNCH);
    }
}

#[test]
fn a_template_may_be_missing_for_30_seconds() {
    let waiting = || {
        let mut sim = plain();
        sim.template = None;
        assert_eq!(sim.settle(), "Pending");
        // The stamp is rounded down, so the wait is only over for certain a second later.
        assert_eq!((sim.reason(), sim.timer), ("TemplateNotFound", Some(31)));
        assert_eq!(sim.at(30), "");
        sim
    };
    let mut in_vain = waiting();
    assert_eq!(in_vain.at(31), "Failed");
    assert_eq!(in_vain.reason(), "TemplateNotFound");

    let mut rescued = waiting();
    rescued.template = Some(template(&json!({})));
    assert_eq!(rescued.at(31), LAUNCH);
}

#[test]
fn creating_shows_what_holds_the_pod_up() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    assert_eq!(sim.pod(&waiting("ContainerCreating")), "");
    for (status, reason) in [
        (unschedulable(), "Unschedulable"),
        (waiting("ImagePullBackOff"), "ImagePullBackOff"),
        (crash_looping("10s"), "CrashLoopBackOff"),
    ] {
        assert_eq!(sim.pod(&status), "Creating");
        assert_eq!((sim.reason(), sim.status().pod_name.as_deref()), (reason, Some("replica-1")));
    }
    assert_eq!(sim.pod(&crash_looping("20s")), "");
}

#[test]
fn creating_shows_why_a_deployment_has_no_pod() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    let condition = json!({"type": "ReplicaFailure", "status": "True", "message": "over quota"});
    sim.object("Deployment").unwrap()["status"] = json!({"conditions": [condition]});
    assert_eq!(sim.settle(), "Creating");
    assert_eq!((sim.reason(), sim.message()), ("FailedCreate", "over quota"));
}

#[test]
fn not_ready_within_the_startup_timeout_is_failed_with_the_cause() {
    for (timeout, seconds) in [(None, 600), (Some("45s"), 45)] {
        let mut sim = Simulator::creating(&json!({}), &json!({"startupTimeout": timeout}));
        sim.pod(&waiting("ImagePullBackOff"));
        assert_eq!((sim.at(seconds).as_str(), sim.timer), ("", Some(seconds + 1)));
        assert_eq!(sim.at(seconds + 1), format!("Failed {REMOVE_ALL}"));
        assert_eq!(
            (sim.reason(), sim.conditions()),
            ("StartupTimeout", vec!["Finished", "Stalled"])
        );
        assert!(sim.message().contains("ImagePullBackOff"), "{}", sim.message());
    }
    assert_eq!(Simulator::creating(&json!({}), &json!({"startupTimeout": "0s"})).timer, None);
}

#[test]
fn a_pod_that_became_ready_while_the_controller_was_away_has_started() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    sim.now = later(9000);
    assert_eq!(sim.pod(&ready()), "Running");
    assert_eq!(sim.status().expires_at, Some(later(10800)));
}

#[test]
fn a_spec_that_got_past_admission_fails_with_admissions_message() {
    for (spec, reason, code) in [
        (json!({"ttlOverride": "2days"}), "InvalidTTL", "invalid_ttl"),
        (json!({"ttlOverride": "1h", "expiresAt": at(60)}), "InvalidSpec", "invalid_request"),
        (json!({"expiresAt": "soon"}), "InvalidSpec", "invalid_expires_at"),
        (json!({"team": null}), "InvalidSpec", "invalid_request"),
    ] {
        let mut sim = Simulator::new(&spec, &json!({}));
        assert_eq!(sim.settle(), "Failed");
        assert_eq!((sim.reason(), sim.timer), (reason, Some(600)));
        assert!(sim.message().starts_with(code), "{}", sim.message());
    }
}

#[test]
fn a_predecessors_name_is_waited_for_in_pending() {
    let mut sim = plain();
    sim.blocked =
        Some((ChildKind::Service, Obstacle::Predecessor(ChildKind::Service, "web-alpha".into())));
    assert_eq!(sim.settle(), "+NetworkPolicy Pending");
    assert_eq!((sim.at(9000).as_str(), sim.reason()), ("", "NameInUse"));
    sim.blocked = None;
    assert_eq!(sim.settle(), "+Service +Deployment Creating");
}

#[test]
fn a_foreign_name_fails_only_an_instance_that_has_not_started() {
    let foreign = (ChildKind::Service, Obstacle::Foreign(ChildKind::Service, "web-alpha".into()));
    let mut sim = plain();
    sim.blocked = Some(foreign.clone());
    assert_eq!(sim.settle(), "+NetworkPolicy Failed -NetworkPolicy");
    assert!(sim.message().contains("Service web-alpha"), "{}", sim.message());

    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.blocked = Some(foreign);
    assert_eq!((sim.delete("Service").as_str(), sim.reason()), ("Running", "NameConflict"));
}

#[test]
fn a_refusal_by_the_api_server_is_shown_and_bounded_by_the_startup_timeout() {
    let mut sim = plain();
    sim.others.clear();
    sim.blocked = Some((ChildKind::NetworkPolicy, Obstacle::Refused("over quota".into())));
    assert_eq!((sim.settle().as_str(), sim.message()), ("Creating", "over quota"));
    assert_eq!((sim.at(600).as_str(), sim.at(601).as_str()), ("", "Failed"));
    assert!(sim.objects.is_empty() && sim.message().contains("over quota"), "{}", sim.message());
}

#[test]
fn a_launch_whose_template_goes_before_the_first_status_write_still_ends() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    (sim.instance.status, sim.template) = (None, None);
    assert_eq!(sim.pod(&ready()), "Running");
    assert_eq!(sim.status().expires_at, Some(later(1800)));
}
