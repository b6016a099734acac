//! What is read from the objects that exist.

use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use serde_json::{Value, json};

use crate::fixtures::kubelet::*;
use crate::fixtures::{at, instance, merged};
use crate::render::{Child, DesiredObject, Health, NetworkSpec, default_deny_policy};
use crate::values::names;

fn read(pod: Value) -> String {
    match Health::of(&serde_json::from_value::<Pod>(pod).unwrap()) {
        Health::Troubled(cause) | Health::Failed(cause) => {
            format!("{}: {}", cause.reason, cause.message)
        }
        other => format!("{other:?}"),
    }
}

fn health(restart_policy: &str, status: &Value) -> String {
    read(json!({"spec": {"restartPolicy": restart_policy}, "status": status}))
}

#[test]
fn on_the_way_to_ready() {
    let node_lost = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    let crashing = "CrashLoopBackOff: the container keeps crashing; it last exited with code 2";
    for (status, expected) in [
        (Value::Null, "Starting"),
        (json!({"phase": "Pending"}), "Starting"),
        (waiting("ContainerCreating"), "Starting"),
        (waiting("Odd\u{7f}"), r"Odd\u007f: from the node"),
        (unschedulable(), "Unschedulable: 0/3 nodes are available"),
        (waiting("ImagePullBackOff"), "ImagePullBackOff: from the node"),
        (waiting("CreateContainerConfigError"), "CreateContainerConfigError: from the node"),
        (unready(), "ProbeFailing: the container runs but does not pass its readiness probe"),
        (crash_looping("10s"), crashing),
        (crash_looping("5m0s"), crashing),
        (ready(), "Ready"),
        (targeted(ready()), "Ready"),
        (merged(ready(), &node_lost), "Starting"),
    ] {
        assert_eq!(health("Always", &status), expected, "{status}");
    }
}

#[test]
fn an_exit_is_final_only_once_the_phase_says_so() {
    for (policy, status, expected) in [
        ("Always", exited(0), "ContainerExited: the container exited with code 0"),
        ("OnFailure", exited(1), "ContainerExited: the container exited with code 1"),
        ("OnFailure", exited(0), "Stopping"),
        ("Never", exited(0), "Stopping"),
        ("Never", exited(137), "Stopping"),
        ("OnFailure", completed(0), "Succeeded"),
        ("Never", completed(0), "Succeeded"),
        ("Never", completed(3), "PodFailed: the container exited with code 3"),
    ] {
        assert_eq!(health(policy, &status), expected, "{policy} {status}");
    }
}

#[test]
fn an_injected_container_does_not_decide_how_the_challenge_ended() {
    let failed = "PodFailed: the container exited with code 3";
    for (policy, challenge, injected, expected) in [
        ("Never", exited(0), ready(), "Succeeded"),
        ("OnFailure", exited(0), ready(), "Succeeded"),
        ("Never", exited(3), ready(), failed),
        ("Never", targeted(exited(137)), ready(), "Disrupted"),
        ("Never", exited(0), exited(1), "Stopping"),
        ("Never", merged(completed(0), &json!({"phase": "Failed"})), exited(1), "Succeeded"),
        ("Never", completed(3), exited(1), failed),
        ("OnFailure", exited(3), ready(), "ContainerExited: the container exited with code 3"),
        ("Never", unready(), exited(0), "ProbeFailing"),
    ] {
        let proxy = merged(injected["containerStatuses"][0].clone(), &json!({"name": "proxy"}));
        let mut status = challenge;
        status["containerStatuses"].as_array_mut().unwrap().push(proxy);
        assert!(health(policy, &status).starts_with(expected), "{policy} {status}");
    }
}

#[test]
fn running_out_of_its_own_memory_is_a_failure() {
    let mut status = completed(137);
    status["containerStatuses"][0]["state"]["terminated"]["reason"] = json!("OOMKilled");
    let expected = "PodFailed: the container exited with code 137 (OOMKilled)";
    assert_eq!(health("Never", &status), expected);
}

#[test]
fn a_pod_that_is_evicted_drained_or_deleted_has_neither_failed_nor_finished() {
    let by_node = ["Evicted", "Terminated", "NodeShutdown", "Preempting"].map(ended_by_node);
    let turned_away = ["OutOfcpu", "NodeAffinity", "UnexpectedAdmissionError"]
        .map(|reason| json!({"phase": "Failed", "reason": reason}));
    let drained = [targeted(completed(143)), targeted(completed(0))];
    for status in by_node.iter().chain(&turned_away).chain(&drained) {
        assert_eq!(health("Never", status), "Disrupted", "{status}");
    }
    for status in [ready(), completed(0), completed(137)] {
        let pod = json!({"metadata": {"deletionTimestamp": at(0)}, "status": status});
        assert_eq!(read(pod), "Disrupted", "{status}");
    }
}

#[test]
fn a_child_names_its_instance_in_full_and_the_default_deny_policy_names_none() {
    let owner = |made: DesiredObject| {
        let policy: NetworkPolicy = serde_json::from_value(made.object).unwrap();
        Child::from(&policy).owner.map(|owner| (owner.name, owner.uid))
    };
    let name = "7.long".repeat(40);
    let mut instance = instance(&json!({}), &Value::Null);
    instance.metadata.name = Some(name.clone());
    let policy =
        super::instance_policy(&instance, &NetworkSpec::default(), &crate::fixtures::network());
    assert!(names::is_dns_label(&policy.name), "{}", policy.name);
    assert_eq!(owner(policy), Some((name, "uid-1".to_owned())));
    assert_eq!(owner(default_deny_policy("ctf")), None);
}
