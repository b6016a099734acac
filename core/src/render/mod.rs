//! What an instance owns: the objects to create, and what KIMO remembers of those that exist.

mod flag;
mod isolation;
mod network_spec;
mod pod;
mod pod_spec;
mod reach;
mod workload;

use std::collections::BTreeMap;

use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{ObjectMeta, OwnerReference};
use kube::core::PartialObjectMeta;
use kube::{Resource, ResourceExt};
use serde_json::{Value, json};

pub(crate) use flag::{missing_flag, renewed_flag};
pub use isolation::DEFAULT_DENY_POLICY;
pub(crate) use isolation::{default_deny_policy, instance_policy};
pub(crate) use network_spec::NetworkSpec;
pub(crate) use pod::Health;
pub use reach::presumed_routes;
pub(crate) use reach::{endpoints, missing_entry_point};
pub(crate) use workload::{revision, workload};

use crate::resources::keys::{
    self, ADDRESS_ANNOTATION, CHALLENGE_LABEL, INSTANCE_LABEL, NAME_ANNOTATION,
    QUOTA_KEY_ANNOTATION, REVISION_ANNOTATION, TEAM_LABEL, UID_LABEL,
};
use crate::resources::{ChallengeInstance, ChildKind, QuotaKey};
use crate::values::names;
use crate::values::time::{self, Time};

/// An object that should exist.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct DesiredObject {
    /// Its kind.
    pub kind: ChildKind,
    /// Its name.
    pub name: String,
    /// The whole object, unless it has a [`source`](Self::source).
    pub object: Value,
    order: Option<Box<flag::Order>>,
}

impl DesiredObject {
    fn new(kind: ChildKind, metadata: &ObjectMeta, spec: &Value) -> Self {
        let object = json!({"apiVersion": kind.api_version(), "kind": kind, "metadata": metadata, "spec": spec});
        Self { kind, name: metadata.name.clone().unwrap_or_default(), object, order: None }
    }
}

/// What matters of an object that exists. A controller keeps these and not the objects, which are
/// many times the size.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Child {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// The instance that its labels name. The default-deny NetworkPolicy and foreign objects have none.
    pub owner: Option<Owner>,
    /// Whether it has been deleted and is on its way out.
    pub terminating: bool,
    /// Whether it has an owner reference, so that the garbage collector will see to it.
    pub(crate) collectable: bool,
    pub(crate) revision: Option<String>,
    pub(crate) network_spec: Option<NetworkSpec>,
    pub(crate) quota_key: Option<Box<QuotaKey>>,
    pub(crate) state: State,
}

/// The instance that a [`Child`] belongs to.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Owner {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum State {
    NetworkPolicy,
    /// `node_ports` pairs each port with the one that the nodes have for it, at `host`.
    Service {
        host: Option<String>,
        node_ports: Vec<(i64, i32)>,
    },
    Route {
        kind: ChildKind,
        endpoint: Option<String>,
    },
    Secret,
    /// `refusal` says why its pod could not be created: a quota, say, or Pod Security.
    Deployment {
        refusal: Option<String>,
    },
    ReplicaSet,
    /// `replica` tells the pod of a Deployment from one that the instance owns itself.
    Pod {
        replica: bool,
        created: Option<Time>,
        health: Health,
    },
}

impl Child {
    fn new(meta: &ObjectMeta, state: State) -> Self {
        let label = |key| meta.labels.as_ref()?.get(key).cloned();
        let name = keys::annotation(meta, NAME_ANNOTATION).map(str::to_owned);
        Self {
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            owner: label(UID_LABEL)
                .zip(name.or_else(|| label(INSTANCE_LABEL)))
                .map(|(uid, name)| Owner { name, uid }),
            terminating: meta.deletion_timestamp.is_some(),
            collectable: meta.owner_references.as_ref().is_some_and(|owners| !owners.is_empty()),
            revision: keys::annotation(meta, REVISION_ANNOTATION).map(str::to_owned),
            network_spec: NetworkSpec::recorded_in(meta),
            quota_key: keys::annotation(meta, QUOTA_KEY_ANNOTATION)
                .and_then(|text| serde_json::from_str(text).ok()),
            state,
        }
    }

    /// Reads an object of one of [`ChildKind::ROUTES`].
    pub fn of_route(kind: ChildKind, meta: &ObjectMeta) -> Self {
        let endpoint = keys::annotation(meta, ADDRESS_ANNOTATION).map(str::to_owned);
        Self::new(meta, State::Route { kind, endpoint })
    }

    pub(crate) fn is_entry_point(&self) -> bool {
        matches!(self.state, State::Service { .. } | State::Route { .. })
    }

    /// Its kind.
    pub fn kind(&self) -> ChildKind {
        match self.state {
            State::NetworkPolicy => ChildKind::NetworkPolicy,
            State::Service { .. } => ChildKind::Service,
            State::Route { kind, .. } => kind,
            State::Secret => ChildKind::Secret,
            State::Deployment { .. } => ChildKind::Deployment,
            State::ReplicaSet => ChildKind::ReplicaSet,
            State::Pod { .. } => ChildKind::Pod,
        }
    }

    /// Whether it is the controller's to delete. What belongs to a Deployment goes with that, unless
    /// `--cascade=orphan` has cut it loose.
    pub(crate) fn is_removable(&self) -> bool {
        let is_indirect =
            matches!(self.state, State::ReplicaSet | State::Pod { replica: true, .. });
        !(self.terminating || self.is_presumed() || (is_indirect && self.collectable))
    }

    /// Whether it is one of [`presumed_routes`], which have not been read and so have no UID.
    fn is_presumed(&self) -> bool {
        matches!(self.state, State::Route { .. }) && self.uid.is_empty()
    }

    /// Whether it runs a container, or will unless it is deleted.
    pub(crate) fn can_run(&self) -> bool {
        !self.terminating
            && match &self.state {
                State::Deployment { .. } => true,
                State::Pod { health, .. } => {
                    !health.has_terminated() && *health != Health::Disrupted
                }
                _ => false,
            }
    }

    pub(crate) fn health(&self) -> Option<&Health> {
        match &self.state {
            State::Pod { health, .. } => Some(health),
            _ => None,
        }
    }
}

impl From<&NetworkPolicy> for Child {
    fn from(policy: &NetworkPolicy) -> Self {
        Self::new(&policy.metadata, State::NetworkPolicy)
    }
}

impl From<&Service> for Child {
    fn from(service: &Service) -> Self {
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let node_ports = ports.filter_map(|p| Some((p.port.into(), p.node_port?))).collect();
        let host = keys::annotation(&service.metadata, ADDRESS_ANNOTATION).map(str::to_owned);
        Self::new(&service.metadata, State::Service { host, node_ports })
    }
}

impl From<&PartialObjectMeta<Secret>> for Child {
    fn from(secret: &PartialObjectMeta<Secret>) -> Self {
        Self::new(&secret.metadata, State::Secret)
    }
}

impl From<&Secret> for Child {
    fn from(secret: &Secret) -> Self {
        Self::new(&secret.metadata, State::Secret)
    }
}

impl From<&Deployment> for Child {
    fn from(deployment: &Deployment) -> Self {
        let refusal =
            (deployment.status.iter().flat_map(|status| status.conditions.iter().flatten()))
                .find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")
                .and_then(|condition| condition.message.clone());
        Self::new(&deployment.metadata, State::Deployment { refusal })
    }
}

impl From<&PartialObjectMeta<ReplicaSet>> for Child {
    fn from(replicas: &PartialObjectMeta<ReplicaSet>) -> Self {
        // Its Deployment and its pod have both.
        Self {
            network_spec: None,
            quota_key: None,
            ..Self::new(&replicas.metadata, State::ReplicaSet)
        }
    }
}

impl From<&Pod> for Child {
    fn from(pod: &Pod) -> Self {
        let replica = pod.owner_references().iter().any(|owner| owner.kind == "ReplicaSet");
        let created = pod.metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
        Self::new(&pod.metadata, State::Pod { replica, created, health: Health::of(pod) })
    }
}

/// The labels and annotations of all that `instance` owns, its pods included.
fn labels_and_annotations(instance: &ChallengeInstance, network_spec: &NetworkSpec) -> ObjectMeta {
    let labels = [
        (CHALLENGE_LABEL, names::label_value(&instance.spec.template_ref)),
        (TEAM_LABEL, names::label_value(&instance.spec.team)),
        (INSTANCE_LABEL, names::label_value(&instance.name_any())),
        (UID_LABEL, instance.uid().unwrap_or_default()),
    ];
    let mut labels: BTreeMap<_, _> = labels.map(|(key, value)| (key.to_owned(), value)).into();
    labels.extend([isolation::managed_label()]);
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
fn metadata(instance: &ChallengeInstance, labels_and_annotations: ObjectMeta) -> ObjectMeta {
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
fn selector(instance: &ChallengeInstance) -> Value {
    json!({UID_LABEL: instance.uid()})
}

#[cfg(test)]
mod tests;
