//! Running, Unhealthy, Expiring and Finished.

use chrono::TimeDelta;

use super::*;

fn running() -> Simulator {
    Simulator::running(&json!({}), &json!({}))
}

#[test]
fn running_has_an_endpoint_and_a_deadline_counted_from_ready() {
    let mut sim = Simulator::creating(&json!({}), &json!({}));
    sim.now = later(7) + TimeDelta::milliseconds(900);
    assert_eq!((sim.pod(&ready()).as_str(), sim.conditions()), ("Running", vec!["Ready"]));
    let status = json!(sim.status());
    for (field, expected) in [
        ("endpoint", "web-alpha.ctf.svc:8080"),
        ("podName", "replica-1"),
        ("startedAt", &at(7)),
        ("expiresAt", &at(1807)),
        ("ttl", "30m"),
    ] {
        assert_eq!(status[field], expected);
    }
}

#[test]
fn time_alone_writes_only_the_last_minute_and_the_end() {
    let mut sim = running();
    for (seconds, expected, timer) in [
        (1, "", Some(1740)),
        (1739, "", Some(1740)),
        (1740, "Expiring", Some(1800)),
        (1799, "", Some(1800)),
        (1800, "Expired Delete", None),
    ] {
        assert_eq!((sim.at(seconds).as_str(), sim.timer), (expected, timer), "at {seconds}");
    }
}

#[test]
fn with_no_ttl_there_is_no_deadline_and_no_timer() {
    let mut sim = Simulator::running(&json!({"ttlOverride": "0s"}), &json!({}));
    assert_eq!((sim.at(1 << 30).as_str(), sim.timer, sim.status().expires_at), ("", None, None));
}

#[test]
fn a_ttl_under_a_minute_still_passes_through_running() {
    for ttl in ["59s", "1ns"] {
        let mut sim = Simulator::creating(&json!({"ttlOverride": ttl}), &json!({}));
        sim.now += TimeDelta::milliseconds(999);
        assert_eq!(sim.pod(&ready()), "Running Expiring", "{ttl}");
    }
}

#[test]
fn unhealthy_returns_to_running_with_the_same_start() {
    let mut sim = running();
    sim.at(700);
    assert_eq!((sim.pod(&crash_looping("10s")).as_str(), sim.conditions()), ("Unhealthy", vec![]));
    assert_eq!((sim.reason(), sim.timer), ("CrashLoopBackOff", Some(1740)));
    assert_eq!((sim.pod(&ready()).as_str(), sim.status().started_at), ("Running", Some(later(0))));
}

#[test]
fn expiring_wins_over_health_and_an_extension_takes_it_back() {
    for (status, conditions, phase) in
        [(ready(), vec!["Ready"], "Running"), (unready(), vec![], "Unhealthy")]
    {
        let mut sim = running();
        sim.now = later(1799);
        assert_eq!((sim.pod(&status).as_str(), sim.conditions()), ("Expiring", conditions));
        assert_eq!(sim.edit(&json!({"extendedUntil": at(1830)})), "Expiring");
        assert_eq!(sim.edit(&json!({"extendedUntil": at(3000)})), phase);
        assert_eq!((sim.timer, sim.status().observed_generation), (Some(2940), Some(3)));
    }
}

#[test]
fn editing_the_template_only_ever_adds_time_and_restarts_nothing() {
    let mut sim = running();
    sim.at(100);
    for (spec, expected, deadline) in [
        (json!({"container": {"image": "web:2", "restartPolicy": "Never"}}), "", Some(1800)),
        (json!({"ttl": "1h"}), "Running", Some(3600)),
        (json!({"ttl": "2days"}), "", Some(3600)),
        (json!({"ttl": "3s"}), "", Some(3600)),
        (json!({"ttl": "59m"}), "", Some(3600)),
        (json!({"ttl": "0s"}), "Running", None),
        (json!({"ttl": "1m"}), "", None),
    ] {
        sim.template = Some(template(&spec));
        assert_eq!(sim.settle(), expected, "{spec}");
        assert_eq!(sim.status().expires_at, deadline.map(later), "{spec}");
    }
}

#[test]
fn a_started_instance_outlives_its_template() {
    let mut sim = Simulator::running(&json!({}), &json!({"ttl": "1h"}));
    sim.template = None;
    assert_eq!((sim.at(3000).as_str(), sim.at(3600).as_str()), ("", "Expired Delete"));
}

#[test]
fn a_started_instance_with_a_bad_spec_keeps_its_last_good_deadline() {
    let mut sim = running();
    assert_eq!(sim.edit(&json!({"ttlOverride": "2days"})), "Running");
    assert!(sim.message().contains("invalid_ttl"), "{}", sim.message());
    assert_eq!((sim.at(1799).as_str(), sim.at(1800).as_str()), ("Expiring", "Expired Delete"));
}

#[test]
fn a_deleted_child_comes_back_from_the_template_as_it_is_now() {
    let mut sim = running();
    assert_eq!(sim.delete("Service"), "+Service");
    assert_eq!(sim.delete("NetworkPolicy"), "+NetworkPolicy");
    assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
    sim.template = Some(template(&job()));
    assert_eq!(sim.delete("Deployment"), "+Pod Unhealthy");
    assert_eq!(sim.pod(&ready()), "Running");

    (sim.template, sim.others) = (None, Vec::new());
    assert_eq!(sim.settle(), "+default-deny");
    assert_eq!((sim.delete("Pod").as_str(), sim.reason()), ("Unhealthy", "TemplateNotFound"));
}

#[test]
fn a_change_of_env_restarts_the_pod_and_keeps_the_deadline() {
    let mut sim = Simulator::running(&json!({}), &json!({"container": {"env": [{"name": "A"}]}}));
    let old_pod = sim.object("Pod").unwrap().clone();
    sim.at(100);
    let edit = json!({"env": [{"name": "A", "value": "2"}]});
    assert_eq!(sim.edit(&edit), "-Deployment +Deployment Unhealthy");
    // The garbage collector is slow, and the old pod is still ready.
    sim.objects.push(old_pod);
    assert_eq!(sim.settle(), "");
    sim.add_replica();
    assert_eq!(sim.pod(&ready()), "Running");
    assert_eq!(sim.status().expires_at, Some(later(1800)));
}

#[test]
fn an_evicted_pod_is_replaced_and_has_not_failed() {
    for (code, verdict) in [(137, ended_by_node("Evicted")), (0, targeted(completed(0)))] {
        let mut sim = Simulator::running(&json!({}), &job());
        assert_eq!(sim.pod(&exited(code)), "");
        assert_eq!(sim.pod(&verdict), "-Pod +Pod Unhealthy");
        assert_eq!(sim.pod(&ready()), "Running");
    }
}

#[test]
fn a_deleted_pod_is_replaced_once_it_has_gone() {
    let mut sim = Simulator::running(&json!({}), &job());
    sim.object("Pod").unwrap()["metadata"]["deletionTimestamp"] = json!(at(1));
    assert_eq!(sim.pod(&completed(137)), "Unhealthy");
    assert_eq!(sim.delete("Pod"), "+Pod Unhealthy");
}

#[test]
fn a_deployment_replaces_its_own_pod_however_it_ended() {
    for status in [ended_by_node("Evicted"), completed(1), completed(0)] {
        let mut sim = running();
        assert_eq!(sim.pod(&status), "Unhealthy");
        sim.add_replica();
        assert_eq!(sim.pod(&ready()), "Running");
        assert_eq!(sim.status().pod_name.as_deref(), Some("replica-2"));
    }
}

#[test]
fn of_two_pods_the_ready_one_counts() {
    let mut sim = running();
    sim.at(5);
    sim.add_replica();
    assert_eq!(sim.pod(&unschedulable()), "");
}

#[test]
fn a_pod_that_completes_is_never_unhealthy_on_the_way() {
    let mut sim = Simulator::running(&json!({}), &job());
    assert_eq!((sim.pod(&exited(0)).as_str(), sim.pod(&completed(0)).as_str()), ("", "Finished"));
    assert_eq!((sim.conditions(), &sim.status().endpoint), (vec!["Finished"], &None));
}

#[test]
fn finished_waits_for_the_deadline_and_never_runs_again() {
    let mut sim = Simulator::creating(&json!({}), &job());
    assert_eq!((sim.pod(&completed(0)).as_str(), sim.timer), ("Finished", Some(1800)));
    assert_eq!((sim.delete("Pod").as_str(), sim.delete("Service").as_str()), ("Finished", ""));
    assert_eq!((sim.at(1799).as_str(), sim.at(1800).as_str()), ("", "Expired Delete"));
}

#[test]
fn ttl_seconds_after_finished_is_its_own_else_the_templates() {
    let after = |seconds| json!({"lifecycle": {"ttlSecondsAfterFinished": seconds}});
    for (own, inherited, expected, deadline) in [
        (None, Some(120), "Finished", 130),
        (Some(5), Some(120), "Finished", 15),
        (Some(9000), None, "Finished", 1800),
        (Some(0), None, "Expired Delete", 10),
    ] {
        let mut sim = Simulator::running(&after(own), &merged(job(), &after(inherited)));
        sim.template = None;
        sim.at(10);
        assert_eq!(sim.pod(&completed(0)), expected);
        assert_eq!(sim.status().expires_at, Some(later(deadline)));
    }
}

#[test]
fn a_port_that_the_template_exposes_later_gives_no_false_endpoint() {
    let mut sim = Simulator::running(&json!({}), &json!({"container": {"ports": []}}));
    sim.template = Some(template(&json!({})));
    assert_eq!(sim.settle(), "");
}

#[test]
fn a_service_that_is_refused_keeps_no_workload_from_coming_back() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.blocked = Some((ChildKind::Service, Obstacle::Refused("over quota".to_owned())));
    sim.delete("Service");
    assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
}

#[test]
fn the_network_follows_the_workload_and_not_the_template() {
    let port = |sim: &Simulator| sim.status().endpoint.clone().unwrap().split_off(18);
    let mut sim = Simulator::running(&json!({}), &json!({}));
    let moved = json!({"container": {"ports": [{"containerPort": 9090, "expose": true}]}});
    for edited in [None, Some(template(&moved))] {
        sim.template = edited;
        assert_eq!(
            [sim.delete("Service"), sim.delete("NetworkPolicy")],
            ["+Service", "+NetworkPolicy"]
        );
        assert_eq!(port(&sim), "8080");
    }
    let replaced = "~NetworkPolicy +Deployment ~Service Unhealthy";
    assert_eq!((sim.delete("Deployment").as_str(), port(&sim).as_str()), (replaced, "9090"));
}

#[test]
fn a_missing_flag_secret_does_not_hold_up_a_repair() {
    let mut sim = Simulator::running(&json!({}), &json!({}));
    sim.template = Some(template(&json!({"flagSecretRef": {"name": "gone"}})));
    assert_eq!(sim.delete("Deployment"), "+Deployment Unhealthy");
}
