//! Why an instance is in its phase, in plain words, and what to do about it.

use kimo_client::Description;
use kimo_core::ChallengeInstance;
use kube::ResourceExt;

use super::line::{Line, Style, plain};

pub(super) fn render(instance: &ChallengeInstance, description: &Description) -> Vec<Line> {
    let (name, phase, status) = (instance.name_any(), instance.phase(), instance.status());
    let reason = status.reason.as_deref().unwrap_or_default();
    let message = status.message.as_deref().unwrap_or("the controller has not seen it yet");
    let queued = (description.place.filter(|_| instance.is_waiting()))
        .map(|(place, length)| format!("it is number {place} of {length} in the queue"));
    let gist = queued.as_deref().or_else(|| gist(reason, message));
    // A reason such as Expired or Ready adds nothing to its message.
    let is_telling = !["", "Ready", phase.as_str()].contains(&reason);
    let label = if is_telling { format!(" ({reason})") } else { String::new() };
    let headline = Line(vec![
        Style::Strong.on(&name),
        plain(" is "),
        Style::of(phase).on(phase.as_str()),
        plain(format!("{label}: {}", gist.unwrap_or(message))),
    ]);
    let particulars = gist.map(|_| format!("Detail: {message}"));
    let advice = advice(instance, reason, message).map(|advice| format!("Next: {advice}"));
    let rest = particulars.into_iter().chain(advice).map(|text| plain(text).into());
    std::iter::once(headline).chain(rest).collect()
}

pub(crate) fn is_image_trouble(reason: &str) -> bool {
    matches!(reason, "ErrImagePull" | "ImagePullBackOff" | "ErrImageNeverPull" | "InvalidImageName")
}

/// Plain words for the reasons whose message is Kubernetes' own. KIMO's are plain already.
fn gist(reason: &str, message: &str) -> Option<&'static str> {
    Some(match reason {
        _ if is_image_trouble(reason) => "its image cannot be pulled",
        "Unschedulable" => "no node can take its pod",
        "FailedCreate" if message.contains("quota") => "the namespace's quota does not allow it",
        "FailedCreate" => "the cluster refuses to create what it needs",
        "CreateContainerConfigError" | "CreateContainerError" | "RunContainerError" => {
            "its container cannot be started"
        }
        _ => return None,
    })
}

fn advice(instance: &ChallengeInstance, reason: &str, message: &str) -> Option<String> {
    let (name, template) = (instance.name_any(), &instance.spec.template_ref);
    Some(match reason {
        _ if is_image_trouble(reason) => {
            format!("check the image of the template {template}, and access to its registry")
        }
        "Unschedulable" => format!("add a node, or lower the resources of the template {template}"),
        "FailedCreate" if message.contains("quota") => {
            "see `kubectl describe resourcequota`".to_owned()
        }
        "CrashLoopBackOff" | "ContainerExited" | "ProbeFailing" | "PodFailed" => {
            let subject = message.split_once(": ").and_then(|(subject, _)| subject.split_once(' '));
            let container = match subject {
                Some(("sidecar" | "service", container)) => format!(" -c {container}"),
                _ => String::new(),
            };
            format!("read its output with `kubectl kimo logs {name}{container}`")
        }
        "TemplateNotFound" | "TemplateNotReady" | "TemplateAtCapacity" => {
            "see `kubectl kimo templates`".to_owned()
        }
        "PolicyViolation" => "see `kubectl kimo policy`, and bring its life within that".to_owned(),
        "SetNotFound" => {
            format!("apply a ChallengeSet that lists {template}, or stop the instance")
        }
        _ => return None,
    })
}
