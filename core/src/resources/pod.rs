//! What a template's pod has besides its first container, and what it may do.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Toleration;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Container, Quantity, SecretRef};

/// One more container, such as a database or an admin bot.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Sidecar {
    /// Its name, as for `kubectl logs -c`. Required. The first container is called challenge.
    pub name: String,
    /// All else, as for the first container.
    #[serde(flatten)]
    pub container: Container,
}

/// An empty folder that containers can share. It lasts as long as the pod.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Volume {
    /// What mounts call it. Required.
    pub name: String,
    /// The most that it may hold, such as 64Mi. A pod that stores more is replaced.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size_limit: Option<Quantity>,
}

/// Where a container sees one of the template's volumes.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Mount {
    /// The volume's name. Required.
    pub name: String,
    /// An absolute path. Required.
    pub mount_path: String,
    /// Whether this container may only read it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub read_only: bool,
}

/// What a container may do beyond the default, which passes the restricted Pod Security level.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Security {
    /// The numeric user to run as, in place of the image's. 0 is root.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_as_user: Option<i64>,
    /// Whether the container may write to its root file system.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub writable_root: bool,
    /// Whether setuid programs gain their owner's rights.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allow_privilege_escalation: bool,
    /// Linux capabilities to add, such as SYS_CHROOT. All others are dropped, for root too.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub capabilities: Vec<String>,
}

impl Security {
    pub(crate) fn is_root(&self) -> bool {
        self.run_as_user == Some(0)
    }
}

/// Where and how the pod runs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Placement {
    /// A RuntimeClass, such as one for gVisor or Kata.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub runtime_class_name: Option<String>,
    /// Secrets for pulling the images.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub image_pull_secrets: Vec<SecretRef>,
    /// Labels that the pod's node must have.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub node_selector: BTreeMap<String, String>,
    /// Taints that the pod's node may have, as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub tolerations: Vec<Toleration>,
}
