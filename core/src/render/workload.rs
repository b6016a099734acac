//! What runs an instance's pod: a Deployment, or one Pod that runs to completion.

use std::collections::BTreeMap;

use serde_json::json;

use super::pod_spec::pod_spec;
use super::{DesiredObject, NetworkSpec, labels_and_annotations, metadata, selector};
use crate::resources::keys::{self, QUOTA_KEY_ANNOTATION, RESTART_ANNOTATION, REVISION_ANNOTATION};
use crate::resources::{ChallengeInstance, ChildKind, QuotaKey, RestartPolicy, TemplateSpec};
use crate::values::{names, printable};

pub(crate) fn workload(instance: &ChallengeInstance, template: &TemplateSpec) -> DesiredObject {
    let mut labels_and_annotations = labels_and_annotations(instance, &NetworkSpec::of(template));
    let revision = revision(instance).map(|hash| (REVISION_ANNOTATION.to_owned(), hash));
    let quota_key = (QUOTA_KEY_ANNOTATION.to_owned(), printable::json(&QuotaKey::of(instance)));
    labels_and_annotations
        .annotations
        .get_or_insert_default()
        .extend(revision.into_iter().chain([quota_key]));
    let pod = pod_spec(instance, template);
    if template.container.restart() != RestartPolicy::Always {
        return DesiredObject::new(
            ChildKind::Pod,
            &metadata(instance, labels_and_annotations),
            &pod,
        );
    }
    let spec = json!({
        "replicas": 1,
        // Two pods at once would split a team's state between them.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": selector(instance)},
        "template": {"metadata": labels_and_annotations, "spec": pod},
    });
    DesiredObject::new(ChildKind::Deployment, &metadata(instance, labels_and_annotations), &spec)
}

/// Changes when the instance needs a new pod. The template is no part of it, so that editing one
/// restarts nothing. Running workloads store it: a new formula would restart them all.
pub(crate) fn revision(instance: &ChallengeInstance) -> Option<String> {
    let env = overrides(instance);
    let restart = keys::annotation(&instance.metadata, RESTART_ANNOTATION).unwrap_or_default();
    (!env.is_empty() || !restart.is_empty())
        .then(|| names::hash(&format!("{}{restart}", json!(env))))
}

pub(super) fn overrides(instance: &ChallengeInstance) -> BTreeMap<&str, &str> {
    instance.spec.env.iter().map(|var| (var.name.as_str(), var.value.as_str())).collect()
}
