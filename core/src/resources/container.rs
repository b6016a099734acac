//! The container of a template.

use std::borrow::Cow;
use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::EnvVar;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::ChildKind;
use crate::values::keyword::{Keyword, keywords};

/// The container that each instance runs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Container {
    /// The image. Required. Unless security says otherwise, it must name a numeric user other than
    /// root, and can write only to /tmp and its volumes.
    pub image: String,
    /// Replaces the image's entrypoint.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// Replaces the image's arguments.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub args: Vec<String>,
    /// Environment variables, as in a Pod.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub env: Vec<EnvVar>,
    /// Compute resources, as in a Pod. Unless it is limited here, a container may use 1 CPU, 512Mi
    /// of memory and 1Gi of disk, or what it requests if that is more.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub resources: Option<Resources>,
    /// The TCP ports that the container listens on.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub ports: Vec<Port>,
    /// How to tell that the container is ready. The default is tcp on the first exposed port.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub readiness: Option<Readiness>,
    /// How many probes in a row must fail before the instance is Unhealthy. The default is 3.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unhealthy_threshold: Option<i64>,
    /// Always (the default) keeps the container running, in a Deployment. OnFailure and Never run
    /// it to completion, in one Pod.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub restart_policy: Option<String>,
    /// Where it sees the template's volumes.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub volume_mounts: Vec<Mount>,
    /// What it may do beyond the default.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub security: Option<Security>,
}

impl Container {
    pub(crate) const DEFAULT_UNHEALTHY_THRESHOLD: i64 = 3;

    pub(crate) fn exposed_ports(&self) -> impl Iterator<Item = &Port> {
        self.ports.iter().filter(|port| port.expose)
    }

    pub(crate) fn restart(&self) -> RestartPolicy {
        RestartPolicy::of(self.restart_policy.as_ref()).unwrap_or(RestartPolicy::Always)
    }

    pub(crate) fn probe_type(&self) -> ProbeType {
        let Readiness { r#type, port, path } = self.readiness.clone().unwrap_or_default();
        ProbeType::of(r#type.as_ref()).unwrap_or(if !path.is_empty() {
            ProbeType::Http
        } else if port != 0 || self.exposed_ports().next().is_some() {
            ProbeType::Tcp
        } else {
            ProbeType::None
        })
    }

    pub(crate) fn probe_port(&self) -> Option<i64> {
        let named = self.readiness.as_ref().map(|probe| probe.port).filter(|port| *port != 0);
        named.or_else(|| Some(self.exposed_ports().chain(&self.ports).next()?.container_port))
    }

    /// Whether an instance may give the variable another value. One that is read from a Secret,
    /// such as a flag, stays as the organiser set it.
    pub(crate) fn allows_override_of(&self, name: &str) -> bool {
        let mut named = self.env.iter().filter(|var| var.name == name).peekable();
        named.peek().is_some() && named.all(|var| var.value_from.is_none())
    }
}

keywords! {
    pub(crate) enum RestartPolicy {
        Always = "Always",
        OnFailure = "OnFailure",
        Never = "Never",
    }
}

keywords! {
    pub(crate) enum ProbeType {
        Tcp = "tcp",
        Http = "http",
        None = "none",
    }
}

keywords! {
    pub(crate) enum Via {
        Cluster = "cluster",
        NodePort = "nodePort",
        Http = "http",
        Tls = "tls",
    }
}

impl Via {
    /// Whether an object of `kind` can make a port public in this way.
    pub(crate) fn is_served_by(self, kind: ChildKind) -> bool {
        match self {
            Self::Cluster => false,
            Self::NodePort => kind == ChildKind::Service,
            Self::Http => matches!(kind, ChildKind::Ingress | ChildKind::HttpRoute),
            Self::Tls => matches!(kind, ChildKind::IngressRouteTcp | ChildKind::TlsRoute),
        }
    }
}

/// A TCP port of the container.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Port {
    /// The port's name: up to 15 lower-case letters, digits and hyphens.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The port's number. Required.
    pub container_port: i64,
    /// Whether the port is open and part of the instance's Service.
    pub expose: bool,
    /// How an exposed port is reached. cluster (the default): from inside the cluster. nodePort: on
    /// a port of the nodes. http: by HTTPS on a hostname of its own. tls: as TCP behind TLS, on a
    /// hostname of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

impl Port {
    pub(crate) fn via(&self) -> Via {
        Via::of(self.via.as_ref()).unwrap_or(Via::Cluster)
    }

    /// A Service with several ports needs a name for each. The default is longer than any that a
    /// user may give, so the two never clash.
    pub(crate) fn name_or_default(&self) -> String {
        match self.name.as_str() {
            "" => format!("container-port-{}", self.container_port),
            name => name.to_owned(),
        }
    }
}

/// A readiness probe.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Readiness {
    /// tcp, http or none. The default is http if there is a path, else tcp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// The port to probe. The default is the first exposed port, else the first port.
    pub port: i64,
    /// The path of an http probe. The default is /.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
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
