//! How an instance's pod is reached, and how it is shut in.

use k8s_openapi::api::core::v1::Service;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Blueprint, Kind, marks, metadata, selector};
use crate::names::UID_LABEL;
use crate::{ChallengeInstance, Container};

/// The name of the NetworkPolicy that denies all traffic of a namespace's KIMO pods. No child's
/// name has a dot, so no instance can take it.
pub const STANDING_POLICY: &str = "kimo.default-deny";

/// The key and the value of a label on all that the controller creates, the standing NetworkPolicy
/// included.
pub const MANAGED_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "kimo");

/// [`MANAGED_LABEL`], as a selector.
pub const MANAGED_SELECTOR: &str = "app.kubernetes.io/managed-by=kimo";

pub(super) fn managed_label() -> (String, String) {
    (MANAGED_LABEL.0.to_owned(), MANAGED_LABEL.1.to_owned())
}

/// The exposed ports, by name and number. Each child records those that it was made for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Ports(Vec<(String, i64)>);

impl Ports {
    pub(crate) fn of(container: &Container) -> Self {
        Self(
            container
                .exposed_ports()
                .map(|port| (port.name_or_default(), port.container_port))
                .collect(),
        )
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn to_annotation(&self) -> String {
        json!(self.0).to_string()
    }

    pub(super) fn from_annotation(text: &str) -> Option<Self> {
        serde_json::from_str(text).ok().map(Self)
    }
}

/// Belongs to no instance, so a pod that outlives its own policy is shut in and not set free.
pub(crate) fn standing_policy(instance: &ChallengeInstance) -> Blueprint {
    let metadata = ObjectMeta {
        name: Some(STANDING_POLICY.to_owned()),
        namespace: instance.metadata.namespace.clone(),
        labels: Some([managed_label()].into()),
        ..ObjectMeta::default()
    };
    let spec = json!({"podSelector": kimo_pods("Exists"), "policyTypes": ["Ingress", "Egress"]});
    Blueprint::new::<NetworkPolicy>(Kind::NetworkPolicy, &metadata, &spec)
}

/// Opens the exposed ports to every pod but those of other instances.
pub(crate) fn instance_policy(instance: &ChallengeInstance, ports: &Ports) -> Blueprint {
    // A rule with no ports would open them all.
    let ingress = (!ports.is_empty()).then(|| {
        let from = json!({"namespaceSelector": {}, "podSelector": kimo_pods("DoesNotExist")});
        let ports = ports.0.iter().map(|(_, port)| json!({"protocol": "TCP", "port": port}));
        json!([{"from": [from], "ports": ports.collect::<Value>()}])
    });
    let spec = json!({
        "podSelector": {"matchLabels": selector(instance)},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": ingress,
    });
    let metadata = metadata(instance, marks(instance, ports));
    Blueprint::new::<NetworkPolicy>(Kind::NetworkPolicy, &metadata, &spec)
}

/// The Service, if any port is exposed.
pub(crate) fn service(instance: &ChallengeInstance, ports: &Ports) -> Option<Blueprint> {
    let metadata =
        metadata(instance, marks(instance, Some(ports).filter(|ports| !ports.is_empty())?));
    let ports: Value =
        ports.0.iter().map(|(name, port)| json!({"name": name, "port": port})).collect();
    let spec = json!({"type": "ClusterIP", "selector": selector(instance), "ports": ports});
    Some(Blueprint::new::<Service>(Kind::Service, &metadata, &spec))
}

fn kimo_pods(operator: &str) -> Value {
    json!({"matchExpressions": [{"key": UID_LABEL, "operator": operator}]})
}
