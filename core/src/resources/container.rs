//! The container of a template.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::EnvVar;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Files, Port, Probe, Profile, Security};
use crate::values::keyword::{Keyword, keywords};

/// A container of each instance.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Container {
    /// The image. Required. Unless security says otherwise, it must name a numeric user other than
    /// root, and can write only to /tmp and its volumes.
    pub image: String,
    /// Always, IfNotPresent or Never, as in a Pod. With Always, each new pod gets what the tag
    /// stands for by then.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub image_pull_policy: Option<String>,
    /// Replaces the image's entrypoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Replaces the image's arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Replaces the image's working directory.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub working_dir: Option<String>,
    /// Environment variables, as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Compute resources, as in a Pod. Unless it is limited here, a container may use 1 CPU, 512Mi
    /// of memory and 1Gi of disk, or what it requests if that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// The ports that the container listens on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    /// How to tell that the container is ready. The default is tcp on the first exposed TCP port,
    /// and no probe for a container that runs to completion.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Probe>,
    /// Restarts the container once this has passed, and then failed three times in a row.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub liveness: Option<Probe>,
    /// How many readiness probes in a row must fail before the instance is Unhealthy. The default is 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unhealthy_threshold: Option<i64>,
    /// Always (the default) keeps the container running, in a Deployment. OnFailure and Never run
    /// it to completion, in one Pod. Only spec.container may set it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_policy: Option<String>,
    /// Where it sees the template's volumes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<Mount>,
    /// Read-only files and folders from ConfigMaps.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<Files>,
    /// Further names by which the instance's containers reach this one.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub aliases: Vec<String>,
    /// What it may do beyond the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security: Option<Security>,
}

impl Container {
    pub(crate) const DEFAULT_UNHEALTHY_THRESHOLD: i64 = 3;

    pub(crate) fn exposed_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.expose)
    }

    pub(crate) fn profile(&self) -> Profile {
        self.security.as_ref().map_or(Profile::Restricted, Security::profile)
    }

    /// Its readiness probe. One that runs to completion has none by default, as a probe could use up
    /// the only connection that it accepts.
    pub(crate) fn readiness_probe(&self) -> Option<Probe> {
        self.readiness.clone().or((self.restart() == RestartPolicy::Always).then(Probe::default))
    }

    pub(crate) fn restart(&self) -> RestartPolicy {
        RestartPolicy::of(self.restart_policy.as_ref()).unwrap_or(RestartPolicy::Always)
    }

    /// Whether an instance may give the variable another value. One that is read from a Secret,
    /// such as a flag, stays as the organiser set it.
    pub(crate) fn allows_override_of(&self, name: &str) -> bool {
        let mut named = self.env.iter().filter(|var| var.name == name).peekable();
        named.peek().is_some() && named.all(|var| var.value_from.is_none())
    }
}

keywords! {
    pub(crate) enum PullPolicy {
        Always = "Always",
        IfNotPresent = "IfNotPresent",
        Never = "Never",
    }
}

keywords! {
    pub(crate) enum RestartPolicy {
        Always = "Always",
        OnFailure = "OnFailure",
        Never = "Never",
    }
}

/// Compute resources.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Resources {
    /// What the container is guaranteed, such as cpu: 100m.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub requests: BTreeMap<String, Quantity>,
    /// The most that the container may use, such as memory: 256Mi.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub limits: BTreeMap<String, Quantity>,
}

/// An amount as the user wrote it: `"500m"`, `2` or `0.5`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(transparent)]
pub struct Quantity(Value);

impl Quantity {
    pub(crate) fn text(&self) -> String {
        self.0.as_str().map_or_else(|| self.0.to_string(), str::to_owned)
    }
}

impl JsonSchema for Quantity {
    fn schema_name() -> Cow<'static, str> {
        "ResourceQuantity".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        // `x-kubernetes-int-or-string` would refuse the 0.5 that a Pod accepts.
        schemars::json_schema!({"x-kubernetes-preserve-unknown-fields": true})
    }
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
