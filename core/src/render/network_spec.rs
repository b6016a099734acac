//! What of a template shapes an instance's network.

use std::collections::BTreeMap;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::{self, EXPOSURE_ANNOTATION, PORTS_ANNOTATION};
use crate::resources::{Egress, Member, Port, Protocol, TemplateSpec, Via};

/// The exposed ports, the egress and the names of the pods. Each child records the network spec that
/// it was made for, so that the network can follow a workload that is older than its template.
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
    /// The exposed ports other than the first pod's TCP ports.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ports: Vec<OtherPort>,
    /// The names of each pod, if there are services. The first pod comes first.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pods: Vec<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq, Deserialize, Serialize)]
struct OtherPort {
    service: Option<String>,
    name: String,
    number: i64,
    protocol: Protocol,
    via: Via,
}

/// One exposed port.
#[derive(Clone, Copy)]
pub(crate) struct Exposed<'a> {
    /// The service that has it. `None` is the first pod.
    pub(crate) service: Option<&'a str>,
    pub(crate) name: &'a str,
    pub(crate) number: i64,
    pub(crate) protocol: Protocol,
    pub(crate) via: Via,
}

impl<'a> Exposed<'a> {
    /// Its name, if the template gave it one.
    pub(crate) fn given_name(self) -> Option<&'a str> {
        Some(self.name).filter(|name| !name.starts_with(Port::UNNAMED))
    }
}

impl NetworkSpec {
    pub(crate) fn of(template: &TemplateSpec) -> Self {
        let (mut ports, mut exposure) = (Vec::new(), Exposure::default());
        exposure.egress = template.egress.clone().unwrap_or_default();
        for Member { service, container, .. } in template.members() {
            for port in container.exposed_ports() {
                let (name, number) = (port.name_or_default(), port.container_port);
                let (protocol, via) = (port.protocol(), port.via());
                if service.is_none() && protocol == Protocol::Tcp {
                    ports.push((name, number));
                    exposure.via.extend((via != Via::Cluster).then_some((number, via)));
                } else {
                    let service = service.map(str::to_owned);
                    exposure.ports.push(OtherPort { service, name, number, protocol, via });
                }
            }
        }
        if !template.services.is_empty() {
            let services = template.services.iter().map(|service| Some(service.name.as_str()));
            exposure.pods =
                [None].into_iter().chain(services).map(|it| names_of(template, it)).collect();
        }
        let exposure = (exposure != Exposure::default()).then(|| Box::new(exposure));
        Self { ports: ports.into(), exposure }
    }

    pub(crate) fn ports(&self) -> impl Iterator<Item = Exposed<'_>> {
        let first = self.ports.iter().map(|(name, number)| {
            let via = self.exposure.as_ref().and_then(|exposure| exposure.via.get(number));
            let via = via.copied().unwrap_or(Via::Cluster);
            Exposed { service: None, name, number: *number, protocol: Protocol::Tcp, via }
        });
        let others = self.exposure.iter().flat_map(|it| &it.ports).map(|port| Exposed {
            service: port.service.as_deref(),
            name: &port.name,
            number: port.number,
            protocol: port.protocol,
            via: port.via,
        });
        first.chain(others)
    }

    /// The exposed ports of `service`, or with `None` of the first pod.
    pub(super) fn ports_of<'a>(
        &'a self,
        service: Option<&'a str>,
    ) -> impl Iterator<Item = Exposed<'a>> {
        self.ports().filter(move |port| port.service == service)
    }

    /// The names of the services.
    pub(crate) fn services(&self) -> impl Iterator<Item = &str> {
        self.pod_names().iter().skip(1).filter_map(|names| Some(names.first()?.as_str()))
    }

    pub(crate) fn has_services(&self) -> bool {
        !self.pod_names().is_empty()
    }

    /// `None` for the first pod, and then each service.
    pub(super) fn pods(&self) -> impl Iterator<Item = Option<&str>> {
        [None].into_iter().chain(self.services().map(Some))
    }

    /// The names by which other pods reach that of `service`. The first is its hostname.
    pub(super) fn names(&self, service: Option<&str>) -> &[String] {
        let found = self.pods().zip(self.pod_names()).find(|(pod, _)| *pod == service);
        found.map_or(&[], |(_, names)| names)
    }

    fn pod_names(&self) -> &[Vec<String>] {
        self.exposure.as_ref().map_or(&[], |exposure| &exposure.pods)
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

/// The names and aliases of the containers in one pod. The first container's own name says little,
/// so its aliases come before it.
pub(super) fn names_of(template: &TemplateSpec, service: Option<&str>) -> Vec<String> {
    let mut names = Vec::new();
    for Member { name, container, .. } in template.members_of(service) {
        names.push(name.to_owned());
        names.extend(container.aliases.iter().cloned());
        if name == CONTAINER_NAME {
            names.rotate_left(1);
        }
    }
    names
}
