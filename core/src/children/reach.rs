//! How an instance is reached: its Services, its routes, and what a player pastes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::wiring::Exposed;
use super::{ADDRESS_ANNOTATION, Blueprint, Child, Kind, State, Wiring, marks, metadata, selector};
use crate::resources::Via;
use crate::site::Site;
use crate::{ChallengeInstance, names};

const HTTPS_PORT: u16 = 443;

/// The first Service or route that `wiring` calls for and that is not among `children`.
pub(crate) fn missing_way_in(
    instance: &ChallengeInstance,
    wiring: &Wiring,
    site: &Site,
    children: &[Child],
) -> Option<Blueprint> {
    let lacks = |name: &str| find(children, name).is_none();
    if wiring.ports().next().is_some() && lacks(&names::child_name(&instance.name_any())) {
        return Some(service(instance, wiring));
    }
    let mut public = wiring.ports().filter(|port| port.via != Via::Cluster);
    let port =
        public.find(|port| site.lack(port.via).is_none() && lacks(&name_for(instance, *port)))?;
    match site.route_kind(port.via) {
        Some(kind) => route(instance, wiring, site, kind, port),
        None => node_service(instance, wiring, site, port),
    }
}

/// What a player pastes to reach each port, public ones first. It is read from what exists, so a
/// change of the template or of the settings leaves no dead address.
pub(crate) fn endpoints(instance: &ChallengeInstance, children: &[Child]) -> Vec<String> {
    let (name, namespace) = (names::child_name(&instance.name_any()), instance.namespace());
    let Some(wiring) = find(children, &name).and_then(|service| service.wiring.as_ref()) else {
        return Vec::new();
    };
    let (inside, public): (Vec<_>, Vec<_>) = wiring.ports().partition(|p| p.via == Via::Cluster);
    let public = public.into_iter().filter_map(|port| {
        match &find(children, &name_for(instance, port))?.state {
            State::Route { endpoint, .. } => endpoint.clone(),
            State::Service { host, node_ports } => {
                let (_, outer) = node_ports.iter().find(|(inner, _)| *inner == port.number)?;
                Some(format!("nc {} {outer}", host.as_ref()?))
            }
            _ => None,
        }
    });
    let namespace = namespace.unwrap_or_default();
    let inside = inside.iter().map(|port| format!("{name}.{namespace}.svc:{}", port.number));
    public.chain(inside).collect()
}

/// Stand-ins for the routes that the instance's status lists and `children` lacks, while a kind of
/// route cannot be listed. With them it keeps its endpoints, and gets no second route for a port.
pub fn presumed_routes(
    instance: &ChallengeInstance,
    site: &Site,
    children: &[Child],
) -> Vec<Child> {
    if site.unlisted.is_empty() {
        return Vec::new();
    }
    // Every child records the wiring, so the loss of one hides no port.
    let wirings = children.iter().filter_map(|child| child.wiring.as_ref());
    let mut presumed = Vec::new();
    for port in wirings.flat_map(Wiring::ports) {
        let kinds = match port.via {
            Via::Http => [Kind::Ingress, Kind::HttpRoute],
            Via::Tls => [Kind::IngressRouteTcp, Kind::TlsRoute],
            Via::Cluster | Via::NodePort => continue,
        };
        // The domain may have changed since the route was made, but not the label before it.
        let (name, label) = (name_for(instance, port), hostname(instance, port, ""));
        if find(children, &name).or(find(&presumed, &name)).is_none()
            && let Some(kind) = kinds.into_iter().find(|kind| site.unlisted.contains_key(kind))
            && let Some(endpoint) =
                instance.status().endpoints.iter().find(|it| it.contains(&label))
        {
            let metadata = ObjectMeta { name: Some(name), ..ObjectMeta::default() };
            let endpoint = Some(endpoint.clone());
            presumed.push(Child::new(&metadata, State::Route { kind, endpoint }));
        }
    }
    presumed
}

/// A route of any kind counts, as the settings may have called for another when it was made.
fn find<'a>(children: &'a [Child], name: &str) -> Option<&'a Child> {
    children.iter().find(|child| child.is_way_in() && child.name == name)
}

/// The name of what makes `port` public. No other instance's child can have it.
fn name_for(instance: &ChallengeInstance, port: Exposed) -> String {
    let name = instance.name_any();
    match port.via {
        Via::NodePort => names::slug_with_hash_of(&format!("{name}-node"), &format!("node/{name}")),
        _ => format!("{}.{}", names::child_name(&name), port.number),
    }
}

fn service(instance: &ChallengeInstance, wiring: &Wiring) -> Blueprint {
    let spec = service_spec(instance, "ClusterIP", wiring.ports());
    Blueprint::new(Kind::Service, &metadata(instance, marks(instance, wiring)), &spec)
}

/// A Service of its own, since every port of a NodePort Service is public.
fn node_service(
    instance: &ChallengeInstance,
    wiring: &Wiring,
    site: &Site,
    port: Exposed,
) -> Option<Blueprint> {
    let mut metadata = metadata(instance, marks(instance, wiring));
    metadata.name = Some(name_for(instance, port));
    let host = site.node_address.as_ref()?.0.clone();
    metadata.annotations.get_or_insert_default().insert(ADDRESS_ANNOTATION.to_owned(), host);
    let ports = wiring.ports().filter(|port| port.via == Via::NodePort);
    Some(Blueprint::new(Kind::Service, &metadata, &service_spec(instance, "NodePort", ports)))
}

fn service_spec<'a>(
    instance: &ChallengeInstance,
    kind: &str,
    ports: impl Iterator<Item = Exposed<'a>>,
) -> Value {
    let ports: Value = ports.map(|port| json!({"name": port.name, "port": port.number})).collect();
    json!({"type": kind, "selector": selector(instance), "ports": ports})
}

fn route(
    instance: &ChallengeInstance,
    wiring: &Wiring,
    site: &Site,
    kind: Kind,
    port: Exposed,
) -> Option<Blueprint> {
    let host = hostname(instance, port, &site.domain.as_ref()?.0);
    let (service, number) = (names::child_name(&instance.name_any()), port.number);
    let spec = match (kind, &site.gateway) {
        (_, Some(gateway)) => json!({
            "parentRefs": [{"namespace": gateway.namespace, "name": gateway.name}],
            "hostnames": [host],
            "rules": [{"backendRefs": [{"name": service, "port": number}]}],
        }),
        (Kind::Ingress, None) => json!({
            "ingressClassName": site.ingress_class,
            "tls": [{"hosts": [host], "secretName": site.tls_secret}],
            "rules": [{"host": host, "http": {"paths": [{
                "path": "/",
                "pathType": "Prefix",
                "backend": {"service": {"name": service, "port": {"number": number}}},
            }]}}],
        }),
        (_, None) => json!({
            "routes": [{
                "match": format!("HostSNI(`{host}`)"),
                "services": [{"name": service, "port": number}],
            }],
            "tls": site.tls_secret.as_ref().map_or(json!({}), |name| json!({"secretName": name})),
        }),
    };
    let endpoint = match (port.via, site.https_port.unwrap_or(HTTPS_PORT)) {
        (Via::Http, HTTPS_PORT) => format!("https://{host}"),
        (Via::Http, outer) => format!("https://{host}:{outer}"),
        _ => format!("ncat --ssl {host} {}", site.tls_port.unwrap_or(HTTPS_PORT)),
    };

    let mut metadata = metadata(instance, marks(instance, wiring));
    metadata.name = Some(name_for(instance, port));
    let own = metadata.annotations.take().into_iter().flatten();
    let own = own.chain([(ADDRESS_ANNOTATION.to_owned(), endpoint)]);
    metadata.annotations = Some(site.route_annotations.clone().into_iter().chain(own).collect());
    Some(Blueprint::new(kind, &metadata, &spec))
}

/// One label, so that a wildcard certificate covers it. Its hash is of the instance's UID, which
/// the API server draws at random and never changes.
fn hostname(instance: &ChallengeInstance, port: Exposed, domain: &str) -> String {
    let identity = format!("host/{}/{}", instance.uid().unwrap_or_default(), port.number);
    format!("{}.{domain}", names::slug_with_hash_of(&instance.spec.template_ref, &identity))
}
