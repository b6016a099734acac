//! What KIMO remembers of an object that exists.

use std::net::IpAddr;

use chrono::TimeDelta;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, PodSpec, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::core::PartialObjectMeta;
use serde_json::{Value, json};

use super::fingerprint::Fingerprint;
use super::health::Health;
use super::network_spec::NetworkSpec;
use super::origin::Origin;
use super::route_status;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::{
    self, ADDRESS_ANNOTATION, ADMITTED_ANNOTATION, INSTANCE_LABEL, NAME_ANNOTATION,
    ORIGIN_ANNOTATION, POD_LABEL, QUOTA_KEY_ANNOTATION, REVISION_ANNOTATION, UID_LABEL,
};
use crate::resources::{ChildKind, Protocol, QuotaKey};
use crate::values::cause::Cause;
use crate::values::keyword::Keyword;
use crate::values::time::{self, Time};

/// A healthy node has removed a pod this long after its grace period.
const TERMINATION_TIMEOUT: TimeDelta = TimeDelta::seconds(5);
/// While an object has one of these, the garbage collector is dealing with its dependents.
const COLLECTOR_FINALIZERS: [&str; 2] = ["foregroundDeletion", "orphan"];

/// What matters of an object that exists. A controller keeps these and not the objects, which are
/// many times the size.
#[derive(Clone, Debug, PartialEq)]
#[expect(clippy::struct_excessive_bools, reason = "independent facts from the metadata")]
pub struct Child {
    /// Its name.
    pub name: String,
    /// Its UID.
    pub uid: String,
    /// The instance that its labels name. The default-deny NetworkPolicy and foreign objects have none.
    pub owner: Option<Owner>,
    /// The service that it runs, if it is the workload or the pod of one.
    pub(crate) service: Option<Box<str>>,
    /// Whether it has been deleted and is on its way out.
    pub terminating: bool,
    /// From when it counts as stuck, if it is terminating.
    pub(crate) stuck_at: Option<Time>,
    /// Whether it is terminating, and its dependents stay for as long as a finalizer keeps it.
    holds_dependents: bool,
    /// Whether an instance is among its owner references.
    pub(crate) is_direct: bool,
    /// The UID of the Deployment or the ReplicaSet among its owner references.
    parent: Option<Box<str>>,
    /// Whether it has exactly one owner, so that the garbage collector takes it when that goes.
    pub(crate) collectable: bool,
    pub(super) fingerprint: Fingerprint,
    /// The record of what admission made of the last write, if it changed that.
    pub admitted: Option<Box<str>>,
    pub(crate) revision: Option<String>,
    /// What it was made from, if it is a workload or a flag Secret.
    pub(super) origin: Option<Origin>,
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
        node_ports: Vec<((i64, Protocol), i32)>,
    },
    /// `trouble` says why its Gateway does not serve it.
    Route {
        kind: ChildKind,
        endpoint: Option<String>,
        trouble: Option<Box<Cause>>,
    },
    Secret,
    EndpointSlice,
    /// `refusal` says why its pod could not be created: a quota, say, or Pod Security.
    Deployment {
        replicas: i32,
        refusal: Option<String>,
    },
    ReplicaSet,
    Pod {
        created: Option<Time>,
        address: Option<IpAddr>,
        health: Health,
    },
}

impl Child {
    pub(super) fn new(meta: &ObjectMeta, state: State) -> Self {
        let label = |key| meta.labels.as_ref()?.get(key).cloned();
        let name = keys::annotation(meta, NAME_ANNOTATION).map(str::to_owned);
        let owners = meta.owner_references.as_deref().unwrap_or_default();
        let parent = owners.iter().find(|it| matches!(&*it.kind, "Deployment" | "ReplicaSet"));
        let deleted_at = meta.deletion_timestamp.as_ref().map(time::from_kubernetes);
        let mut finalizers = meta.finalizers.iter().flatten();
        Self {
            name: meta.name.clone().unwrap_or_default(),
            uid: meta.uid.clone().unwrap_or_default(),
            owner: label(UID_LABEL)
                .zip(name.or_else(|| label(INSTANCE_LABEL)))
                .map(|(uid, name)| Owner { name, uid }),
            service: label(POD_LABEL).filter(|name| name != CONTAINER_NAME).map(Box::from),
            terminating: deleted_at.is_some(),
            stuck_at: deleted_at.map(|at| time::after(at, TERMINATION_TIMEOUT)),
            holds_dependents: deleted_at.is_some()
                && !finalizers.any(|it| COLLECTOR_FINALIZERS.contains(&it.as_str())),
            is_direct: owners.iter().any(|it| it.kind == "ChallengeInstance"),
            parent: parent.map(|it| it.uid.as_str().into()),
            collectable: owners.len() == 1,
            fingerprint: Fingerprint::default(),
            admitted: keys::annotation(meta, ADMITTED_ANNOTATION).map(Box::from),
            revision: keys::annotation(meta, REVISION_ANNOTATION).map(str::to_owned),
            origin: keys::annotation(meta, ORIGIN_ANNOTATION).map(|it| Origin::Recorded(it.into())),
            network_spec: NetworkSpec::recorded_in(meta),
            quota_key: keys::annotation(meta, QUOTA_KEY_ANNOTATION)
                .and_then(|text| serde_json::from_str(text).ok()),
            state,
        }
    }

    /// A child with kept fields, which lie in its annotations and in `spec`.
    fn with_spec(meta: &ObjectMeta, spec: &Value, state: State) -> Self {
        let child = Self::new(meta, state);
        let object = json!({"metadata": {"annotations": meta.annotations}, "spec": spec});
        Self { fingerprint: Fingerprint::of(child.kind(), &object), ..child }
    }

    /// Falls back on the image in `pod`, for a workload with no record of what it was made from.
    fn or_image_of(mut self, pod: Option<&PodSpec>) -> Self {
        if self.origin.is_none() && !self.is_dependent() {
            self.origin = pod.and_then(|pod| Origin::of_image(pod, self.service.as_deref()));
        }
        self
    }

    /// Reads an object of one of [`ChildKind::ROUTES`].
    pub fn of_route(kind: ChildKind, meta: &ObjectMeta, status: &Value) -> Self {
        let endpoint = keys::annotation(meta, ADDRESS_ANNOTATION).map(str::to_owned);
        let trouble = route_status::trouble(kind, status).map(Box::new);
        Self::new(meta, State::Route { kind, endpoint, trouble })
    }

    /// Its kind.
    pub fn kind(&self) -> ChildKind {
        match self.state {
            State::NetworkPolicy => ChildKind::NetworkPolicy,
            State::Service { .. } => ChildKind::Service,
            State::Route { kind, .. } => kind,
            State::Secret => ChildKind::Secret,
            State::EndpointSlice => ChildKind::EndpointSlice,
            State::Deployment { .. } => ChildKind::Deployment,
            State::ReplicaSet => ChildKind::ReplicaSet,
            State::Pod { .. } => ChildKind::Pod,
        }
    }

    /// Whether it is terminating or scaled to zero, so that a successor may not need to wait for it.
    pub fn is_leaving(&self) -> bool {
        self.terminating || matches!(self.state, State::Deployment { replicas: 0, .. })
    }

    pub(crate) fn is_entry_point(&self) -> bool {
        matches!(self.state, State::Service { .. } | State::Route { .. } | State::EndpointSlice)
    }

    /// Whether it belongs to a Deployment or a ReplicaSet.
    pub(crate) fn is_dependent(&self) -> bool {
        self.parent.is_some()
    }

    /// Whether its Deployment or ReplicaSet, among `siblings`, is deleted and kept by a finalizer.
    /// Neither that nor the garbage collector would ever remove it.
    pub(crate) fn is_abandoned(&self, siblings: &[Self]) -> bool {
        siblings.iter().any(|it| it.holds_dependents && self.parent.as_deref() == Some(&it.uid))
    }

    /// Whether its Deployment or ReplicaSet is gone, or on its way out.
    pub(crate) fn is_orphan(&self, siblings: &[Self]) -> bool {
        let parent = self.parent.as_deref();
        parent.is_some() && siblings.iter().all(|it| it.terminating || parent != Some(&it.uid))
    }

    /// Whether it is the controller's to delete. A dependent normally goes with its parent.
    pub(crate) fn is_removable(&self, siblings: &[Self]) -> bool {
        // One of the presumed routes has not been read, and so has no UID.
        let is_presumed = matches!(self.state, State::Route { .. }) && self.uid.is_empty();
        let follows_parent =
            self.is_dependent() && self.collectable && !self.is_abandoned(siblings);
        !(self.terminating || is_presumed || follows_parent)
    }

    /// Whether it runs a container, or will unless it is deleted.
    pub(crate) fn can_run(&self) -> bool {
        !self.is_leaving()
            && match &self.state {
                State::Deployment { .. } => true,
                State::Pod { health, .. } => {
                    !health.has_terminated() && *health != Health::Disrupted
                }
                _ => false,
            }
    }

    /// The IP address of a pod that has one.
    pub(crate) fn address(&self) -> Option<IpAddr> {
        match self.state {
            State::Pod { address, .. } => address,
            _ => None,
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
        Self::with_spec(&policy.metadata, &json!(policy.spec), State::NetworkPolicy)
    }
}

impl From<&Service> for Child {
    fn from(service: &Service) -> Self {
        let ports = service.spec.iter().flat_map(|spec| spec.ports.iter().flatten());
        let node_ports = ports.filter_map(|port| {
            let protocol = Protocol::of(port.protocol.as_ref()).unwrap_or(Protocol::Tcp);
            Some(((port.port.into(), protocol), port.node_port?))
        });
        let node_ports = node_ports.collect();
        let host = keys::annotation(&service.metadata, ADDRESS_ANNOTATION).map(str::to_owned);
        Self::with_spec(
            &service.metadata,
            &json!(service.spec),
            State::Service { host, node_ports },
        )
    }
}

impl From<&EndpointSlice> for Child {
    fn from(slice: &EndpointSlice) -> Self {
        let fingerprint =
            Fingerprint::of(ChildKind::EndpointSlice, &json!({"endpoints": slice.endpoints}));
        Self { fingerprint, ..Self::new(&slice.metadata, State::EndpointSlice) }
    }
}

impl From<&PartialObjectMeta<Secret>> for Child {
    fn from(secret: &PartialObjectMeta<Secret>) -> Self {
        Self::with_spec(&secret.metadata, &Value::Null, State::Secret)
    }
}

impl From<&Secret> for Child {
    fn from(secret: &Secret) -> Self {
        Self::with_spec(&secret.metadata, &Value::Null, State::Secret)
    }
}

impl From<&Deployment> for Child {
    fn from(deployment: &Deployment) -> Self {
        let refusal =
            (deployment.status.iter().flat_map(|status| status.conditions.iter().flatten()))
                .find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")
                .and_then(|condition| condition.message.clone());
        let replicas = deployment.spec.as_ref().and_then(|spec| spec.replicas).unwrap_or(1);
        let state = State::Deployment { replicas, refusal };
        Self::with_spec(&deployment.metadata, &json!({"replicas": replicas}), state)
            .or_image_of(deployment.spec.as_ref().and_then(|spec| spec.template.spec.as_ref()))
    }
}

impl From<&PartialObjectMeta<ReplicaSet>> for Child {
    fn from(replicas: &PartialObjectMeta<ReplicaSet>) -> Self {
        // These are copies of its Deployment's annotations, and would only take memory.
        Self {
            origin: None,
            network_spec: None,
            quota_key: None,
            ..Self::new(&replicas.metadata, State::ReplicaSet)
        }
    }
}

impl From<&Pod> for Child {
    fn from(pod: &Pod) -> Self {
        let created = pod.metadata.creation_timestamp.as_ref().map(time::from_kubernetes);
        let address = pod.status.as_ref().and_then(|status| status.pod_ip.as_ref()?.parse().ok());
        Self::new(&pod.metadata, State::Pod { created, address, health: Health::of(pod) })
            .or_image_of(pod.spec.as_ref())
    }
}
