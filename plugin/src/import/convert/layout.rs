//! Which service runs in which pod.

use std::collections::BTreeSet;

use kimo_core::defaults::CONTAINER_NAME;

use super::mounts::Mounts;
use super::ports::Ports;
use crate::import::model::Project;
use crate::import::notes::{Level, Notes};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Place {
    /// `spec.container`
    First,
    /// In the first container's pod.
    Sidecar,
    OwnPod,
}

/// Every service, in the template's order.
pub(super) struct Layout(pub(super) Vec<(String, Place)>);

impl Layout {
    /// Only the first pod can have several containers, so all that must share a pod go there.
    pub(super) fn new(
        project: &Project,
        ports: &Ports,
        mounts: &Mounts,
        notes: &mut Notes,
    ) -> Self {
        let together = sharing(project, mounts);
        let candidates = project.services.keys();
        let candidates =
            candidates.filter(|it| together.is_empty() || together.contains(it.as_str()));
        let first = candidates.min_by_key(|name| {
            let is_private = ports[*name].iter().all(|port| port.via.is_none());
            let is_bot = name.contains("bot") || project.services[*name].has_browser();
            let is_needed = project.services.values().any(|it| it.depends_on.contains_key(*name));
            (*name != CONTAINER_NAME, is_private, is_bot, is_needed)
        });
        let place = |name: &String| match name {
            _ if Some(name) == first => Place::First,
            _ if together.contains(name.as_str()) => Place::Sidecar,
            _ => Place::OwnPod,
        };
        let mut all: Vec<_> = project.services.keys().map(|it| (it.clone(), place(it))).collect();
        all.sort_by_key(|(_, place)| *place);

        let list = together.iter().copied().collect::<Vec<_>>().join(", ");
        if together.len() > 1 {
            let text =
                "share a pod for their volume or network, so they reach one another from 127.0.0.1";
            notes.add(Level::Warning, format!("{list} {text}"));
        }
        let mut taken = BTreeSet::new();
        for port in together.iter().flat_map(|name| &ports[*name]) {
            if !taken.insert((port.number, port.is_udp)) {
                let text = format!("{list} must share a pod, but two use port {}", port.number);
                let way_out =
                    "move one to another port, or add :ro to a shared folder that none writes to";
                notes.add(Level::Refusal, format!("{text}; {way_out}"));
            }
        }
        Self(all)
    }

    pub(super) fn place(&self, service: &str) -> Place {
        self.0.iter().find(|(name, _)| name == service).map_or(Place::OwnPod, |(_, place)| *place)
    }

    pub(super) fn share_pod(&self, a: &str, b: &str) -> bool {
        a == b || (self.place(a) != Place::OwnPod && self.place(b) != Place::OwnPod)
    }
}

/// The services that share a volume or a network namespace with another.
fn sharing<'a>(project: &'a Project, mounts: &Mounts) -> BTreeSet<&'a str> {
    let volumes = |name: &str| mounts[name].iter().filter_map(|mount| mount.volume());
    let mut together = BTreeSet::new();
    for (name, service) in &project.services {
        let host = service.network_mode.as_deref().and_then(|it| it.strip_prefix("service:"));
        // The sidecar that fills a volume shares it too.
        if mounts[name].iter().any(|mount| mount.is_seed) {
            together.insert(name.as_str());
        }
        for other in project.services.keys().filter(|other| *other != name) {
            if host == Some(other) || volumes(name).any(|a| volumes(other).any(|b| a == b)) {
                together.extend([name.as_str(), other.as_str()]);
            }
        }
    }
    together
}
