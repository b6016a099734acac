//! How to tell that a container works.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::port::{Port, Protocol};
use crate::values::keyword::{Keyword, keywords};

/// A check that the kubelet makes again and again.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
#[non_exhaustive]
pub struct Probe {
    /// tcp, http, exec or none. The default is exec with a command, http with a path, else tcp.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub r#type: Option<String>,
    /// The port to probe. The default is the first exposed TCP port, else the first TCP port.
    pub port: i64,
    /// The path of an http probe. The default is /.
    #[serde(skip_serializing_if = "String::is_empty")]
    pub path: String,
    /// What an exec probe runs in the container, with no shell. It passes if that exits with 0.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub command: Vec<String>,
    /// The seconds between two probes, and the most that one may take. The default is 2 for
    /// readiness and 10 for liveness.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub period_seconds: Option<i64>,
}

keywords! {
    pub(crate) enum ProbeType {
        Tcp = "tcp",
        Http = "http",
        Exec = "exec",
        None = "none",
    }
}

impl Probe {
    /// Its type, on a container with these ports.
    pub(crate) fn probe_type(&self, ports: &[Port]) -> ProbeType {
        ProbeType::of(self.r#type.as_ref()).unwrap_or(if !self.command.is_empty() {
            ProbeType::Exec
        } else if !self.path.is_empty() {
            ProbeType::Http
        } else if self.port != 0 || tcp(ports).any(|port| port.expose) {
            ProbeType::Tcp
        } else {
            ProbeType::None
        })
    }

    /// The port that it connects to, on a container with these ports.
    pub(crate) fn target(&self, ports: &[Port]) -> Option<i64> {
        if self.port != 0 {
            return Some(self.port);
        }
        Some(tcp(ports).min_by_key(|port| !port.expose)?.container_port)
    }
}

impl ProbeType {
    pub(crate) fn needs_port(self) -> bool {
        matches!(self, Self::Tcp | Self::Http)
    }
}

fn tcp(ports: &[Port]) -> impl Iterator<Item = &Port> {
    ports.iter().filter(|port| port.protocol() == Protocol::Tcp)
}
