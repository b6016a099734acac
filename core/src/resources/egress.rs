//! Where a template's pod may connect to.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// What the pod may connect to. With none of these, it can open no connection.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Egress {
    /// The cluster's DNS, which also answers for names outside the cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub dns: bool,
    /// Every public address, and DNS. Private, link-local and cluster ranges stay closed.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub internet: bool,
    /// Particular pods or addresses.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub peers: Vec<Peer>,
}

/// Either pods, or a range of addresses. Labels never select the pod of another instance.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Peer {
    /// The namespace of the pods. The default is the instance's own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    /// Labels that the pods have. Without any, all pods of the namespace.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub pod_labels: BTreeMap<String, String>,
    /// A range of addresses outside the cluster, such as 192.0.2.0/24.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cidr: Option<String>,
    /// The ports, for TCP and UDP. Without any, all.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<i64>,
}
