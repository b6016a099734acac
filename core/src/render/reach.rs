//! How an instance is reached: its Services and its routes.

use std::collections::HashSet;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::{Child, State};
use super::desired::{Desired, DesiredObject};
use super::metadata::{name_for_pod, owned, pod_selector, unique_name};
use super::network_spec::{Exposed, NetworkSpec};
use crate::context::network::{Gateway, NetworkConfig};
use crate::resources::keys::ADDRESS_ANNOTATION;
use crate::resources::{ChallengeInstance, ChildKind, Via};
use crate::values::names;

pub(super) const HTTPS_PORT: u16 = 443;

/// The Services and routes that `network_spec` calls for.
///
/// A route among `children` stays as it is, so that a change of the settings moves no address. What
/// the settings do not allow is left out, unless it exists.
pub(crate) fn entry_points<'a>(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    children: &'a [Child],
) -> Vec<Desired<'a>> {
    let mut desired = Vec::new();
    for pod in network_spec.pods().filter(|pod| network_spec.ports_of(*pod).next().is_some()) {
        desired.push(Desired::Object(service(instance, network_spec, network, pod)));
    }
    let mut pods_with_node_ports = HashSet::new();
    for port in network_spec.ports().filter(|port| port.via != Via::Cluster) {
        let name = name_for(instance, port);
        let existing =
            children.iter().find(|it| it.name == name && port.via.is_served_by(it.kind()));
        if existing.is_none() && network.lack(port.via).is_some() {
            continue;
        }
        match (network.route_kind(port.via), existing) {
            (Some(_), Some(route)) => desired.push(Desired::Existing(route)),
            (Some(kind), None) => {
                desired.extend(
                    route(instance, network_spec, network, kind, port).map(Desired::Object),
                );
            }
            (None, _) if pods_with_node_ports.insert(port.service) => {
                desired.push(Desired::Object(node_service(instance, network_spec, network, port)));
            }
            (None, _) => {}
        }
    }
    desired
}

/// Stand-ins for the routes that the instance's status lists and `children` lacks, while a kind of
/// route cannot be listed. With them it keeps its endpoints, and gets no second route for a port.
pub fn presumed_routes(
    instance: &ChallengeInstance,
    network: &NetworkConfig,
    children: &[Child],
) -> Vec<Child> {
    if network.unlisted.is_empty() {
        return Vec::new();
    }
    // Every child records the network spec, so the loss of one hides no port.
    let network_specs = children.iter().filter_map(|child| child.network_spec.as_ref());
    let mut presumed = Vec::new();
    for port in network_specs.flat_map(NetworkSpec::ports) {
        // The domain may have changed since the route was made, but not the label before it.
        let (name, label) = (name_for(instance, port), hostname(instance, port, ""));
        if find(children, &name).or(find(&presumed, &name)).is_none()
            && let Some(kind) =
                network.unlisted.keys().copied().find(|it| port.via.is_served_by(*it))
            && let Some(endpoint) =
                instance.status().endpoints.iter().find(|it| it.contains(&label))
        {
            let metadata = ObjectMeta { name: Some(name), ..ObjectMeta::default() };
            let endpoint = Some(endpoint.clone());
            presumed.push(Child::new(&metadata, State::Route { kind, endpoint, trouble: None }));
        }
    }
    presumed
}

/// A route of any kind counts, as the settings may have called for another when it was made.
pub(super) fn find<'a>(children: &'a [Child], name: &str) -> Option<&'a Child> {
    children.iter().find(|child| child.is_entry_point() && child.name == name)
}

/// The name of what makes `port` public. No other instance's child can have it.
pub(super) fn name_for(instance: &ChallengeInstance, port: Exposed) -> String {
    let name = instance.name_any();
    match (port.via, port.service) {
        (Via::NodePort, None) => {
            names::slug_with_hash_of(&format!("{name}-node"), &format!("node/{name}"))
        }
        (Via::NodePort, Some(service)) => unique_name(instance, &format!("{service}-node"), "node"),
        (_, service) => format!("{}.{}", name_for_pod(instance, service), port.number),
    }
}

/// Headless by default: that takes no address and no kube-proxy rule, and is several times quicker to
/// create. `clusterIP` is no kept field, so a Service that exists stays as it is.
fn service(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    pod: Option<&str>,
) -> DesiredObject {
    let selector = pod_selector(instance, network_spec, pod);
    let mut spec = service_spec("ClusterIP", &selector, network_spec.ports_of(pod));
    if !network.has_cluster_ips {
        spec["clusterIP"] = json!("None");
    }
    // An ingress controller takes seconds to load a route, and begins only once it has a backend. A
    // headless Service with no address has no name, and resolvers would remember that.
    if !network.has_cluster_ips || network_spec.ports_of(pod).any(|port| port.via.is_routed()) {
        spec["publishNotReadyAddresses"] = json!(true);
    }
    let metadata = owned(instance, network_spec, name_for_pod(instance, pod));
    DesiredObject::new(ChildKind::Service, &metadata, &spec)
}

/// The Service with all node ports of the pod that has `port`. It is one of its own, since every
/// port of a NodePort Service is public.
fn node_service(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    port: Exposed,
) -> DesiredObject {
    let mut metadata = owned(instance, network_spec, name_for(instance, port));
    let host = network.node_address.iter().map(|it| (ADDRESS_ANNOTATION.to_owned(), it.0.clone()));
    metadata.annotations.get_or_insert_default().extend(host);
    let ports = network_spec.ports_of(port.service).filter(|port| port.via == Via::NodePort);
    let spec = service_spec("NodePort", &pod_selector(instance, network_spec, port.service), ports);
    DesiredObject::new(ChildKind::Service, &metadata, &spec)
}

fn service_spec<'a>(
    kind: &str,
    selector: &Value,
    ports: impl Iterator<Item = Exposed<'a>>,
) -> Value {
    let ports = ports.map(|Exposed { name, number, protocol, .. }| {
        json!({"name": name, "port": number, "targetPort": number, "protocol": protocol})
    });
    json!({"type": kind, "selector": selector, "ports": ports.collect::<Value>()})
}

fn route(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    kind: ChildKind,
    port: Exposed,
) -> Option<DesiredObject> {
    let host = hostname(instance, port, &network.domain.as_ref()?.0);
    let (service, number) = (name_for_pod(instance, port.service), port.number);
    let spec = match (kind, &network.gateway) {
        (_, Some(gateway)) => {
            let mut rule = json!({"backendRefs": [{"name": service, "port": number}]});
            let mut listeners = Vec::new();
            if kind == ChildKind::HttpRoute {
                rule["matches"] = json!([{"path": {"type": "PathPrefix", "value": "/"}}]);
                listeners = network.http_route_listeners();
            }
            json!({"parentRefs": parents(gateway, &listeners), "hostnames": [host], "rules": [rule]})
        }
        (ChildKind::Ingress, None) => json!({
            "ingressClassName": network.ingress_class,
            "tls": [{"hosts": [host], "secretName": network.tls_secret}],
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
            "tls": network.tls_secret.as_ref().map_or(json!({}), |name| json!({"secretName": name})),
        }),
    };
    let endpoint = match (port.via, network.https_port.unwrap_or(HTTPS_PORT)) {
        (Via::Http, HTTPS_PORT) => format!("https://{host}"),
        (Via::Http, outer) => format!("https://{host}:{outer}"),
        _ => format!("ncat --ssl {host} {}", network.tls_port.unwrap_or(HTTPS_PORT)),
    };

    let mut metadata = owned(instance, network_spec, name_for(instance, port));
    let own = metadata.annotations.take().into_iter().flatten();
    let own = own.chain([(ADDRESS_ANNOTATION.to_owned(), endpoint)]);
    let given = network.route_annotations.clone();
    metadata.annotations =
        Some(for_traefik(kind, network).into_iter().chain(given).chain(own).collect());
    Some(DesiredObject::new(kind, &metadata, &spec))
}

fn parents(gateway: &Gateway, listeners: &[&str]) -> Value {
    let whole = json!({"namespace": gateway.namespace, "name": gateway.name});
    let section = |listener: &&str| {
        let mut parent = whole.clone();
        parent["sectionName"] = json!(listener);
        parent
    };
    if listeners.is_empty() { json!([whole]) } else { listeners.iter().map(section).collect() }
}

/// The annotation that Traefik needs on a route of `kind`. Other ingress controllers ignore it.
fn for_traefik(kind: ChildKind, network: &NetworkConfig) -> Option<(String, String)> {
    // With no class of its own, Traefik ignores a TCP route of any class but this one.
    let usual_class = network.ingress_class.as_deref().filter(|class| *class == "traefik");
    let (key, value) = match kind {
        // Without it, the route speaks plain HTTP, on every entry point.
        ChildKind::Ingress => ("traefik.ingress.kubernetes.io/router.tls", "true"),
        ChildKind::IngressRouteTcp => {
            ("kubernetes.io/ingress.class", network.traefik_class.as_deref().or(usual_class)?)
        }
        _ => return None,
    };
    Some((key.to_owned(), value.to_owned()))
}

/// One label, so that a wildcard certificate covers it. Its hash is of the instance's UID, which
/// the API server draws at random and never changes.
fn hostname(instance: &ChallengeInstance, port: Exposed, domain: &str) -> String {
    let service = port.service.map(|name| format!("/{name}")).unwrap_or_default();
    let identity = format!("host/{}/{}{service}", instance.uid().unwrap_or_default(), port.number);
    format!("{}.{domain}", names::slug_with_hash_of(&instance.spec.template_ref, &identity))
}
