//! What a kubelet or the scheduler reports of a pod in each state.

use std::hash::{DefaultHasher, Hash, Hasher};

use chrono::{DateTime, SecondsFormat, Utc};
use k8s_openapi::api::core::v1::{Container, Pod};
use serde_json::{Value, json};

/// A state to put a pod in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum PodState {
    /// Running, and passing its readiness probe.
    Ready,
    /// Running, and failing its readiness probe.
    NotReady,
    /// Its containers cannot run. `CrashLoopBackOff` also counts a restart.
    Waiting {
        /// Such as `ImagePullBackOff` or `CrashLoopBackOff`.
        reason: &'static str,
        /// The detail that goes with the reason.
        message: &'static str,
    },
    /// No node has room for it.
    Unschedulable,
    /// Its containers exited with 0, for good.
    Succeeded,
    /// Its containers exited with an error, for good.
    Failed {
        /// The code that they exited with.
        exit_code: i32,
    },
    /// Its node ran out of memory and stopped it.
    Evicted,
}

const NO_ROOM: &str = "0/1 nodes are available: 1 Insufficient cpu.";
const LOW_MEMORY: &str = "The node was low on resource: memory.";

impl PodState {
    fn is_crash_loop(&self) -> bool {
        matches!(self, Self::Waiting { reason: "CrashLoopBackOff", .. })
    }

    fn phase(&self) -> &'static str {
        match self {
            Self::Ready | Self::NotReady => "Running",
            Self::Waiting { .. } if self.is_crash_loop() => "Running",
            Self::Waiting { .. } | Self::Unschedulable => "Pending",
            Self::Succeeded => "Succeeded",
            Self::Failed { .. } | Self::Evicted => "Failed",
        }
    }
}

/// A merge patch for the pod's status.
pub(super) fn of(pod: &Pod, state: &PodState, now: DateTime<Utc>) -> Value {
    let report = Report {
        state,
        before: json!(pod.status),
        now: json!(now.to_rfc3339_opts(SecondsFormat::Secs, true)),
    };
    if *state == PodState::Unschedulable {
        let scheduled = report.condition("PodScheduled", false, Some(("Unschedulable", NO_ROOM)));
        return json!({"phase": state.phase(), "conditions": [scheduled], "containerStatuses": null});
    }
    let containers = pod.spec.as_ref().map_or(&[][..], |spec| &spec.containers);
    let evicted = *state == PodState::Evicted;
    json!({
        "phase": state.phase(),
        "reason": evicted.then_some("Evicted"),
        "message": evicted.then_some(LOW_MEMORY),
        "podIP": address(pod),
        "podIPs": [{"ip": address(pod)}],
        "startTime": report.or_now(&report.before["startTime"]),
        "conditions": report.conditions(containers),
        "containerStatuses": containers.iter().map(|c| report.container(c)).collect::<Value>(),
    })
}

/// An address that no machine has, and that differs from pod to pod as far as chance allows.
fn address(pod: &Pod) -> String {
    let mut hasher = DefaultHasher::new();
    pod.metadata.uid.hash(&mut hasher);
    let [a, b, c, ..] = hasher.finish().to_le_bytes();
    format!("198.{}.{b}.{c}", 18 + a % 2)
}

struct Report<'a> {
    state: &'a PodState,
    before: Value,
    now: Value,
}

impl Report<'_> {
    fn conditions(&self, containers: &[Container]) -> Vec<Value> {
        let names: Vec<_> = containers.iter().map(|container| container.name.as_str()).collect();
        let unready = format!("containers with unready status: [{}]", names.join(" "));
        let cause = match self.state {
            PodState::Ready => None,
            PodState::Succeeded => Some(("PodCompleted", "")),
            PodState::Failed { .. } | PodState::Evicted => Some(("PodFailed", "")),
            _ => Some(("ContainersNotReady", unready.as_str())),
        };
        let has_sandbox = matches!(self.state.phase(), "Pending" | "Running");
        let mut conditions = vec![
            self.condition("PodReadyToStartContainers", has_sandbox, None),
            self.condition("Initialized", true, None),
            self.condition("Ready", cause.is_none(), cause),
            self.condition("ContainersReady", cause.is_none(), cause),
            self.condition("PodScheduled", true, None),
        ];
        if *self.state == PodState::Evicted {
            let cause = Some(("TerminationByKubelet", LOW_MEMORY));
            conditions.push(self.condition("DisruptionTarget", true, cause));
        }
        conditions
    }

    fn condition(&self, kind: &str, holds: bool, cause: Option<(&str, &str)>) -> Value {
        let status = if holds { "True" } else { "False" };
        let before = self.earlier("conditions", "type", kind);
        let since =
            if before["status"] == status { &before["lastTransitionTime"] } else { &self.now };
        let (reason, message) = cause.unzip();
        json!({
            "type": kind,
            "status": status,
            "reason": reason,
            "message": message,
            "lastTransitionTime": since,
        })
    }

    fn container(&self, container: &Container) -> Value {
        let before = self.earlier("containerStatuses", "name", &container.name);
        let started_at = self.or_now(&before["state"]["running"]["startedAt"]);
        let exited = |code: i32| {
            json!({"terminated": {
                "exitCode": code,
                "reason": if code == 0 { "Completed" } else { "Error" },
                "startedAt": started_at,
                "finishedAt": self.now,
            }})
        };
        let state = match self.state {
            PodState::Ready | PodState::NotReady => json!({"running": {"startedAt": started_at}}),
            PodState::Waiting { reason, message } => {
                json!({"waiting": {"reason": reason, "message": message}})
            }
            PodState::Unschedulable => json!({}),
            PodState::Succeeded => exited(0),
            PodState::Failed { exit_code } => exited(*exit_code),
            PodState::Evicted => exited(137),
        };
        let crashed = self.state.is_crash_loop();
        json!({
            "name": container.name,
            "image": container.image,
            "imageID": "",
            "ready": *self.state == PodState::Ready,
            "started": state.get("running").is_some(),
            "restartCount": before["restartCount"].as_i64().unwrap_or(0) + i64::from(crashed),
            "state": state,
            "lastState": if crashed { exited(1) } else { before["lastState"].clone() },
        })
    }

    /// The entry of a list in the previous status whose `key` is `name`, or null.
    fn earlier(&self, list: &str, key: &str, name: &str) -> &Value {
        let mut entries = self.before[list].as_array().into_iter().flatten();
        entries.find(|entry| entry[key] == name).unwrap_or(&Value::Null)
    }

    fn or_now<'a>(&'a self, time: &'a Value) -> &'a Value {
        if time.is_null() { &self.now } else { time }
    }
}
