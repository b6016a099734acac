//! What runs an instance's pod: a Deployment, or one Pod that runs to completion.

use std::collections::BTreeMap;

use serde_json::json;

use super::pod_spec::pod_spec;
use super::{
    Blueprint, CLAIM_ANNOTATION, Kind, REVISION_ANNOTATION, Wiring, marks, metadata, selector,
};
use crate::definition::RESTART_ANNOTATION;
use crate::queue::Claim;
use crate::resources::RestartPolicy;
use crate::{ChallengeInstance, TemplateSpec, names, ownership, printable};

/// The container that runs the challenge.
pub const CONTAINER_NAME: &str = "challenge";

pub(crate) fn workload(instance: &ChallengeInstance, template: &TemplateSpec) -> Blueprint {
    let mut marks = marks(instance, &Wiring::of(template));
    let revision = revision(instance).map(|hash| (REVISION_ANNOTATION.to_owned(), hash));
    let claim = (CLAIM_ANNOTATION.to_owned(), printable::json(&Claim::of(instance)));
    marks.annotations.get_or_insert_default().extend(revision.into_iter().chain([claim]));
    let pod = pod_spec(instance, template);
    if template.container.restart() != RestartPolicy::Always {
        return Blueprint::new(Kind::Pod, &metadata(instance, marks), &pod);
    }
    let spec = json!({
        "replicas": 1,
        // Two pods at once would split a team's state between them.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": selector(instance)},
        "template": {"metadata": marks, "spec": pod},
    });
    Blueprint::new(Kind::Deployment, &metadata(instance, marks), &spec)
}

/// Changes when the instance needs a new pod. The template is no part of it, so that editing one
/// restarts nothing. Running workloads store it: a new formula would restart them all.
pub(crate) fn revision(instance: &ChallengeInstance) -> Option<String> {
    let env = overrides(instance);
    let restart = ownership::annotation(&instance.metadata, RESTART_ANNOTATION).unwrap_or_default();
    (!env.is_empty() || !restart.is_empty())
        .then(|| names::hash(&format!("{}{restart}", json!(env))))
}

pub(super) fn overrides(instance: &ChallengeInstance) -> BTreeMap<&str, &str> {
    instance.spec.env.iter().map(|var| (var.name.as_str(), var.value.as_str())).collect()
}
