//! What the status of a pod means for its instance.

use k8s_openapi::api::core::v1::{
    ContainerStateTerminated, ContainerStatus, Pod, PodCondition, PodStatus,
};

use crate::resources::defaults::CONTAINER_NAME;
use crate::values::cause::Cause;

/// The reasons with which a node ends a pod through no fault of the pod's. `OutOf` is the start of
/// `OutOfcpu` and its like.
const NODE_REASONS: [&str; 7] = [
    "Evicted",
    "Node",
    "OutOf",
    "Preempting",
    "Shutdown",
    "Terminated",
    "UnexpectedAdmissionError",
];

/// The reason for a container that runs and is not ready.
pub(crate) const PROBE_FAILING: &str = "ProbeFailing";

/// How a pod is doing.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Health {
    Ready,
    /// On its way, with nothing known to hold it up.
    Starting,
    Troubled(Cause),
    /// Its containers have exited, and the kubelet has yet to say why. It holds back the phase, and
    /// any word of an eviction, until the pod has stopped entirely.
    Stopping,
    Succeeded,
    Failed(Cause),
    /// Evicted, drained or deleted. However its containers exited, it needs a replacement.
    Disrupted,
}

impl Health {
    pub(super) fn of(pod: &Pod) -> Self {
        let unreported = PodStatus::default();
        let status = pod.status.as_ref().unwrap_or(&unreported);
        let containers = status.container_statuses.as_deref().unwrap_or_default();
        let phase = status.phase.as_deref();
        let has_ended = matches!(phase, Some("Succeeded" | "Failed"));

        // A webhook may have injected containers, such as a mesh's proxy, that never exit.
        let challenge = containers.iter().find(|it| it.name == CONTAINER_NAME);
        let final_exit = challenge.and_then(exit).filter(|exit| is_final(pod, exit));
        let is_outlived = final_exit.is_some() && containers.iter().any(|it| exit(it).is_none());
        let has_succeeded =
            final_exit.is_some_and(|exit| exit.exit_code == 0) && status.reason.is_none();

        if pod.metadata.deletion_timestamp.is_some()
            || ((has_ended || is_outlived) && was_disrupted(status))
        {
            Self::Disrupted
        } else if phase == Some("Succeeded") || ((has_ended || is_outlived) && has_succeeded) {
            Self::Succeeded
        } else if has_ended || is_outlived {
            Self::Failed(failure(status, challenge.and_then(exit)))
        } else if final_exit.is_some() {
            Self::Stopping
        } else if condition(status, "Ready", "True").is_some() {
            Self::Ready
        } else {
            trouble(status, containers).map_or(Self::Starting, Self::Troubled)
        }
    }

    /// Whether the challenge has ended by itself, for good.
    pub(crate) fn has_terminated(&self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed(_))
    }
}

fn condition<'a>(status: &'a PodStatus, kind: &str, value: &str) -> Option<&'a PodCondition> {
    status.conditions.iter().flatten().find(|c| c.type_ == kind && c.status == value)
}

fn exit(container: &ContainerStatus) -> Option<&ContainerStateTerminated> {
    container.state.as_ref()?.terminated.as_ref()
}

/// Whether the kubelet will not start a container again after this exit.
fn is_final(pod: &Pod, exit: &ContainerStateTerminated) -> bool {
    let restarts = pod.spec.as_ref().and_then(|spec| spec.restart_policy.as_deref());
    restarts == Some("Never") || (restarts == Some("OnFailure") && exit.exit_code == 0)
}

fn was_disrupted(status: &PodStatus) -> bool {
    let reason = status.reason.as_deref().unwrap_or_default();
    condition(status, "DisruptionTarget", "True").is_some()
        || NODE_REASONS.iter().any(|start| reason.starts_with(start))
}

/// Leaves out the container's own termination message, which a player may have written.
fn describe(exit: &ContainerStateTerminated) -> String {
    let reason = exit.reason.as_deref().filter(|reason| !matches!(*reason, "Error" | "Completed"));
    let reason = reason.map(|reason| format!(" ({reason})")).unwrap_or_default();
    format!("exited with code {}{reason}", exit.exit_code)
}

fn failure(status: &PodStatus, exit: Option<&ContainerStateTerminated>) -> Cause {
    let message = match exit.filter(|exit| exit.exit_code != 0) {
        Some(exit) => format!("the container {}", describe(exit)),
        None => status.message.clone().unwrap_or_else(|| "the pod failed".to_owned()),
    };
    Cause::new("PodFailed", message)
}

fn trouble(status: &PodStatus, containers: &[ContainerStatus]) -> Option<Cause> {
    if let Some(unscheduled) = condition(status, "PodScheduled", "False") {
        let message = unscheduled.message.as_deref().unwrap_or("no node can take the pod");
        return Some(Cause::new(unscheduled.reason.as_deref().unwrap_or("Unschedulable"), message));
    }
    let mut sidecars = status.init_container_statuses.iter().flatten().filter(|it| !it.ready);
    let of_sidecar = sidecars.find_map(|sidecar| {
        let Cause { reason, message } = container_trouble(sidecar)?;
        Some(Cause::new(&reason, format!("sidecar {}: {message}", sidecar.name)))
    });
    of_sidecar.or_else(|| containers.iter().filter(|it| !it.ready).find_map(container_trouble))
}

fn container_trouble(container: &ContainerStatus) -> Option<Cause> {
    let state = container.state.as_ref()?;
    let last_exit =
        exit(container).or(container.last_state.as_ref().and_then(|s| s.terminated.as_ref()));
    let waiting = state.waiting.as_ref().and_then(|w| Some((w.reason.as_deref()?, &w.message)));
    match (waiting, last_exit) {
        (Some(("ContainerCreating" | "PodInitializing", _)), _) => None,
        // The kubelet's own message names each back-off, and would cost a write every time.
        (Some((reason @ "CrashLoopBackOff", _)), Some(exit)) => Some(Cause::new(
            reason,
            format!("the container keeps crashing; it last {}", describe(exit)),
        )),
        (Some((reason, Some(message))), _) if let Some(advice) = user_advice(message) => {
            Some(Cause::new(reason, advice))
        }
        (Some((reason, message)), _) => {
            Some(Cause::new(reason, message.as_deref().unwrap_or(reason)))
        }
        (None, Some(exit)) if state.running.is_none() => {
            Some(Cause::new("ContainerExited", format!("the container {}", describe(exit))))
        }
        (None, _) => state.running.as_ref().map(|_| {
            Cause::new(PROBE_FAILING, "the container runs but does not pass its readiness probe")
        }),
    }
}

/// What to add to the template, if `message` is the kubelet's refusal of an image's user.
fn user_advice(message: &str) -> Option<String> {
    let fault = match message.strip_prefix("container has runAsNonRoot and image ")? {
        rest if rest.contains("non-numeric") => "names its user, who might be root",
        _ => "runs as root",
    };
    Some(format!(
        "the image {fault}; in the template, add this line below the image: security: {{profile: docker}}"
    ))
}
