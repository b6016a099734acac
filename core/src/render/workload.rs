//! What runs a pod of an instance: a Deployment, or one Pod that runs to completion.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::json;

use super::child::Child;
use super::desired::DesiredObject;
use super::metadata::{labels_and_annotations, metadata, pod_selector};
use super::network_spec::NetworkSpec;
use super::pod_spec::{PodSource, pod_spec};
use super::revision::revision;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::{POD_LABEL, QUOTA_KEY_ANNOTATION, REVISION_ANNOTATION};
use crate::resources::{ChildKind, QuotaKey, RestartPolicy, TemplateSpec};
use crate::values::printable;

/// These keep autoscalers from moving a pod to save a node, which would lose the team's work.
const NO_EVICTION: [(&str, &str); 2] = [
    ("cluster-autoscaler.kubernetes.io/safe-to-evict", "false"),
    ("karpenter.sh/do-not-disrupt", "true"),
];

pub(crate) fn workload_kind(template: &TemplateSpec) -> ChildKind {
    match template.container.restart() {
        RestartPolicy::Always => ChildKind::Deployment,
        RestartPolicy::OnFailure | RestartPolicy::Never => ChildKind::Pod,
    }
}

pub(crate) fn workload(source: PodSource, name: String) -> DesiredObject {
    let PodSource { instance, template, service, .. } = source;
    let network_spec = NetworkSpec::of(template);
    let mut labels_and_annotations = labels_and_annotations(instance, &network_spec);
    if network_spec.has_services() {
        let label = (POD_LABEL.to_owned(), service.unwrap_or(CONTAINER_NAME).to_owned());
        labels_and_annotations.labels.get_or_insert_default().extend([label]);
    }
    let revision = revision(instance).map(|hash| (REVISION_ANNOTATION.to_owned(), hash));
    let quota_key = (QUOTA_KEY_ANNOTATION.to_owned(), printable::json(&QuotaKey::of(instance)));
    labels_and_annotations
        .annotations
        .get_or_insert_default()
        .extend(revision.into_iter().chain([quota_key]));
    let pod = pod_spec(source);
    let of_pod = with_pod_extras(labels_and_annotations.clone(), template);
    let named = |meta| ObjectMeta { name: Some(name), ..metadata(instance, meta) };
    if service.is_none() && workload_kind(template) == ChildKind::Pod {
        return DesiredObject::new(ChildKind::Pod, &named(of_pod), &pod);
    }
    let spec = json!({
        "replicas": 1,
        // Two pods at once would split a team's state between them.
        "strategy": {"type": "Recreate"},
        "selector": {"matchLabels": pod_selector(instance, &network_spec, service)},
        "template": {"metadata": of_pod, "spec": pod},
    });
    DesiredObject::new(ChildKind::Deployment, &named(labels_and_annotations), &spec)
}

/// Adds the labels and annotations that only pods get.
fn with_pod_extras(mut meta: ObjectMeta, template: &TemplateSpec) -> ObjectMeta {
    let annotations = meta.annotations.get_or_insert_default();
    annotations.extend(NO_EVICTION.map(|(key, value)| (key.to_owned(), value.to_owned())));
    if let Some(placement) = &template.pod {
        annotations.extend(placement.annotations.clone());
        meta.labels.get_or_insert_default().extend(placement.labels.clone());
    }
    meta
}

/// A Deployment that exists, with so many replicas. It can only serve for an update.
pub(crate) fn scaled(deployment: &Child, replicas: u32) -> DesiredObject {
    let metadata = ObjectMeta { name: Some(deployment.name.clone()), ..ObjectMeta::default() };
    DesiredObject::new(ChildKind::Deployment, &metadata, &json!({"replicas": replicas}))
}
