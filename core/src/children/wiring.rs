//! What of a template shapes an instance's network.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::resources::Via;
use crate::{Egress, TemplateSpec, ownership};

const PORTS_ANNOTATION: &str = "kimo.io/ports";
/// Absent for an instance that is reached only from inside and connects to nothing.
const OPENINGS_ANNOTATION: &str = "kimo.io/openings";

/// The exposed ports, and what is open to the outside. Each child records the wiring that it was
/// made for, so that the network can follow a workload that is older than its template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Wiring {
    ports: Box<[(String, i64)]>,
    openings: Option<Box<Openings>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
struct Openings {
    via: BTreeMap<i64, Via>,
    egress: Egress,
}

/// One exposed port.
#[derive(Clone, Copy)]
pub(crate) struct Exposed<'a> {
    pub(crate) name: &'a str,
    pub(crate) number: i64,
    pub(crate) via: Via,
}

impl Wiring {
    pub(crate) fn of(template: &TemplateSpec) -> Self {
        let exposed = || template.members().flat_map(|member| member.container.exposed_ports());
        let public = exposed().filter(|port| port.via() != Via::Cluster);
        let openings = Openings {
            via: public.map(|port| (port.container_port, port.via())).collect(),
            egress: template.egress.clone().unwrap_or_default(),
        };
        Self {
            ports: exposed().map(|port| (port.name_or_default(), port.container_port)).collect(),
            openings: (openings != Openings::default()).then(|| Box::new(openings)),
        }
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = Exposed<'_>> {
        self.ports.iter().map(|(name, number)| {
            let via = self.openings.as_ref().and_then(|openings| openings.via.get(number));
            Exposed { name, number: *number, via: via.copied().unwrap_or(Via::Cluster) }
        })
    }

    pub(super) fn egress(&self) -> Option<&Egress> {
        Some(&self.openings.as_ref()?.egress)
    }

    pub(super) fn annotations(&self) -> impl Iterator<Item = (String, String)> {
        let openings = self.openings.iter().map(|openings| (OPENINGS_ANNOTATION, json!(openings)));
        let all = openings.chain([(PORTS_ANNOTATION, json!(self.ports))]);
        all.map(|(key, value)| (key.to_owned(), value.to_string()))
    }

    pub(super) fn recorded_in(meta: &ObjectMeta) -> Option<Self> {
        let openings = ownership::annotation(meta, OPENINGS_ANNOTATION);
        Some(Self {
            ports: serde_json::from_str(ownership::annotation(meta, PORTS_ANNOTATION)?).ok()?,
            openings: openings.and_then(|text| serde_json::from_str(text).ok()),
        })
    }
}
