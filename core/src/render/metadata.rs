//! The names, labels, annotations and owner of what an instance owns.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

use super::network_spec::NetworkSpec;
use crate::resources::ChallengeInstance;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::{
    CHALLENGE_LABEL, INSTANCE_LABEL, MANAGED_LABEL, NAME_ANNOTATION, POD_LABEL, TEAM_LABEL,
    UID_LABEL,
};
use crate::values::names;

/// The labels and annotations of all that `instance` owns, its pods included.
pub(super) fn labels_and_annotations(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
) -> ObjectMeta {
    let labels = [
        (CHALLENGE_LABEL, names::label_value(&instance.spec.template_ref)),
        (TEAM_LABEL, names::label_value(&instance.spec.team)),
        (INSTANCE_LABEL, names::label_value(&instance.name_any())),
        (UID_LABEL, instance.uid().unwrap_or_default()),
    ];
    let mut labels: BTreeMap<_, _> = labels.map(|(key, value)| (key.to_owned(), value)).into();
    labels.extend([managed_label()]);
    ObjectMeta {
        labels: Some(labels),
        annotations: Some(
            network_spec
                .annotations()
                .chain([(NAME_ANNOTATION.to_owned(), instance.name_any())])
                .collect(),
        ),
        ..ObjectMeta::default()
    }
}

/// The metadata of an object that `instance` owns directly.
pub(super) fn metadata(
    instance: &ChallengeInstance,
    labels_and_annotations: ObjectMeta,
) -> ObjectMeta {
    // Without `blockOwnerDeletion`, a foreground deletion would not wait for the pod.
    let owner = instance
        .controller_owner_ref(&())
        .map(|owner| OwnerReference { block_owner_deletion: Some(true), ..owner });
    ObjectMeta {
        name: Some(names::child_name(&instance.name_any())),
        namespace: instance.namespace(),
        owner_references: Some(owner.into_iter().collect()),
        ..labels_and_annotations
    }
}

/// The labels that pick the pods of `instance` and of no other.
pub(super) fn selector(instance: &ChallengeInstance) -> Value {
    json!({UID_LABEL: instance.uid()})
}

/// The labels that pick the pod of `service`, or with `None` the first pod.
pub(super) fn pod_selector(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    service: Option<&str>,
) -> Value {
    let mut labels = selector(instance);
    if network_spec.has_services() {
        labels[POD_LABEL] = json!(service.unwrap_or(CONTAINER_NAME));
    }
    labels
}

/// The name of the Service and the NetworkPolicy for the ports of `service`, or of the first pod.
pub(super) fn name_for_pod(instance: &ChallengeInstance, service: Option<&str>) -> String {
    match service {
        None => names::child_name(&instance.name_any()),
        Some(service) => unique_name(instance, service, "service"),
    }
}

/// A name that reads `INSTANCE-PART`, and that only this life of the instance has for this `purpose`.
pub(crate) fn unique_name(instance: &ChallengeInstance, part: &str, purpose: &str) -> String {
    let identity = format!("{purpose}/{}/{part}", instance.uid().unwrap_or_default());
    names::slug_with_hash_of(&format!("{}-{part}", instance.name_any()), &identity)
}

/// The metadata of an object that `instance` owns directly, and that records `network_spec`.
pub(super) fn owned(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    name: String,
) -> ObjectMeta {
    ObjectMeta {
        name: Some(name),
        ..metadata(instance, labels_and_annotations(instance, network_spec))
    }
}

pub(super) fn managed_label() -> (String, String) {
    (MANAGED_LABEL.0.to_owned(), MANAGED_LABEL.1.to_owned())
}
