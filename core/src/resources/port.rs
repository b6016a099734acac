//! A port of a container, and the way to it.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::ChildKind;
use crate::values::keyword::{Keyword, keywords};

keywords! {
    pub(crate) enum Protocol {
        Tcp = "TCP",
        Udp = "UDP",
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
    /// Whether the way leads through an ingress controller or a Gateway.
    pub(crate) fn is_routed(self) -> bool {
        matches!(self, Self::Http | Self::Tls)
    }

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

/// A port of the container.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Port {
    /// The port's name: up to 15 lower-case letters, digits and hyphens. Players see it.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub name: String,
    /// The port's number. Required.
    pub container_port: i64,
    /// TCP (the default) or UDP. A UDP port is reached via cluster or nodePort.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub protocol: Option<String>,
    /// Whether the port is open and part of the instance's Service.
    pub expose: bool,
    /// How an exposed port is reached. cluster (the default): from inside the cluster. nodePort: on
    /// a port of the nodes. http: by HTTPS on a hostname of its own. tls: as TCP behind TLS, on a
    /// hostname of its own.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub via: Option<String>,
}

impl Port {
    /// What the name of a port starts with if its template gives it none.
    pub(crate) const UNNAMED: &str = "container-port-";

    pub(crate) fn protocol(&self) -> Protocol {
        Protocol::of(self.protocol.as_ref()).unwrap_or(Protocol::Tcp)
    }

    pub(crate) fn via(&self) -> Via {
        Via::of(self.via.as_ref()).unwrap_or(Via::Cluster)
    }

    /// A Service with several ports needs a name for each. The default is longer than any that a
    /// user may give, so the two never clash.
    pub(crate) fn name_or_default(&self) -> String {
        match (self.name.as_str(), self.protocol()) {
            ("", Protocol::Tcp) => format!("{}{}", Self::UNNAMED, self.container_port),
            ("", Protocol::Udp) => format!("{}{}-udp", Self::UNNAMED, self.container_port),
            (name, _) => name.to_owned(),
        }
    }
}
