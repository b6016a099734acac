//! What of a template shapes an instance's network.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::resources::keys::{self, EXPOSURE_ANNOTATION, PORTS_ANNOTATION};
use crate::resources::{Egress, TemplateSpec, Via};

/// The exposed ports, and what is open to the outside. Each child records the network spec that it was
/// made for, so that the network can follow a workload that is older than its template.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct NetworkSpec {
    ports: Box<[(String, i64)]>,
    exposure: Option<Box<Exposure>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default)]
struct Exposure {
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

impl NetworkSpec {
    pub(crate) fn of(template: &TemplateSpec) -> Self {
        let exposed = || template.members().flat_map(|member| member.container.exposed_ports());
        let public = exposed().filter(|port| port.via() != Via::Cluster);
        let exposure = Exposure {
            via: public.map(|port| (port.container_port, port.via())).collect(),
            egress: template.egress.clone().unwrap_or_default(),
        };
        Self {
            ports: exposed().map(|port| (port.name_or_default(), port.container_port)).collect(),
            exposure: (exposure != Exposure::default()).then(|| Box::new(exposure)),
        }
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = Exposed<'_>> {
        self.ports.iter().map(|(name, number)| {
            let via = self.exposure.as_ref().and_then(|exposure| exposure.via.get(number));
            Exposed { name, number: *number, via: via.copied().unwrap_or(Via::Cluster) }
        })
    }

    pub(super) fn egress(&self) -> Option<&Egress> {
        Some(&self.exposure.as_ref()?.egress)
    }

    pub(super) fn annotations(&self) -> impl Iterator<Item = (String, String)> {
        let exposure = self.exposure.iter().map(|exposure| (EXPOSURE_ANNOTATION, json!(exposure)));
        let all = exposure.chain([(PORTS_ANNOTATION, json!(self.ports))]);
        all.map(|(key, value)| (key.to_owned(), value.to_string()))
    }

    pub(super) fn recorded_in(meta: &ObjectMeta) -> Option<Self> {
        let exposure = keys::annotation(meta, EXPOSURE_ANNOTATION);
        Some(Self {
            ports: serde_json::from_str(keys::annotation(meta, PORTS_ANNOTATION)?).ok()?,
            exposure: exposure.and_then(|text| serde_json::from_str(text).ok()),
        })
    }
}
