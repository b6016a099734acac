//! How an instance is reached: its Services, its routes, and what a player pastes.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::child::{Child, State};
use super::desired::{Desired, DesiredObject};
use super::metadata::{labels_and_annotations, metadata, selector};
use super::network_spec::{Exposed, NetworkSpec};
use crate::context::network::NetworkConfig;
use crate::resources::keys::ADDRESS_ANNOTATION;
use crate::resources::{ChallengeInstance, ChildKind, Via};
use crate::values::names;

const HTTPS_PORT: u16 = 443;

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
    if network_spec.ports().next().is_some() {
        desired.push(Desired::Object(service(instance, network_spec)));
    }
    let first_node_port = network_spec.ports().find(|port| port.via == Via::NodePort);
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
            // One Service has all the node ports.
            (None, _) if first_node_port.is_some_and(|first| first.number == port.number) => {
                desired.push(Desired::Object(node_service(instance, network_spec, network, name)));
            }
            (None, _) => {}
        }
    }
    desired
}

/// What a player pastes to reach each port, public ones first. It is read from what exists, so a
/// change of the template or of the settings leaves no dead address.
pub(crate) fn endpoints(instance: &ChallengeInstance, children: &[Child]) -> Vec<String> {
    let (name, namespace) = (names::child_name(&instance.name_any()), instance.namespace());
    let Some(network_spec) =
        find(children, &name).and_then(|service| service.network_spec.as_ref())
    else {
        return Vec::new();
    };
    let (inside, public): (Vec<_>, Vec<_>) =
        network_spec.ports().partition(|p| p.via == Via::Cluster);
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
            presumed.push(Child::new(&metadata, State::Route { kind, endpoint }));
        }
    }
    presumed
}

/// A route of any kind counts, as the settings may have called for another when it was made.
fn find<'a>(children: &'a [Child], name: &str) -> Option<&'a Child> {
    children.iter().find(|child| child.is_entry_point() && child.name == name)
}

/// The name of what makes `port` public. No other instance's child can have it.
fn name_for(instance: &ChallengeInstance, port: Exposed) -> String {
    let name = instance.name_any();
    match port.via {
        Via::NodePort => names::slug_with_hash_of(&format!("{name}-node"), &format!("node/{name}")),
        _ => format!("{}.{}", names::child_name(&name), port.number),
    }
}

fn service(instance: &ChallengeInstance, network_spec: &NetworkSpec) -> DesiredObject {
    let spec = service_spec(instance, "ClusterIP", network_spec.ports());
    DesiredObject::new(
        ChildKind::Service,
        &metadata(instance, labels_and_annotations(instance, network_spec)),
        &spec,
    )
}

/// A Service of its own, since every port of a NodePort Service is public.
fn node_service(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    name: String,
) -> DesiredObject {
    let mut metadata = metadata(instance, labels_and_annotations(instance, network_spec));
    metadata.name = Some(name);
    let host = network.node_address.iter().map(|it| (ADDRESS_ANNOTATION.to_owned(), it.0.clone()));
    metadata.annotations.get_or_insert_default().extend(host);
    let ports = network_spec.ports().filter(|port| port.via == Via::NodePort);
    DesiredObject::new(ChildKind::Service, &metadata, &service_spec(instance, "NodePort", ports))
}

fn service_spec<'a>(
    instance: &ChallengeInstance,
    kind: &str,
    ports: impl Iterator<Item = Exposed<'a>>,
) -> Value {
    let ports = ports.map(|Exposed { name, number, .. }| {
        json!({"name": name, "port": number, "targetPort": number, "protocol": "TCP"})
    });
    json!({"type": kind, "selector": selector(instance), "ports": ports.collect::<Value>()})
}

fn route(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    kind: ChildKind,
    port: Exposed,
) -> Option<DesiredObject> {
    let host = hostname(instance, port, &network.domain.as_ref()?.0);
    let (service, number) = (names::child_name(&instance.name_any()), port.number);
    let spec = match (kind, &network.gateway) {
        (_, Some(gateway)) => json!({
            "parentRefs": [{"namespace": gateway.namespace, "name": gateway.name}],
            "hostnames": [host],
            "rules": [{"backendRefs": [{"name": service, "port": number}]}],
        }),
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

    let mut metadata = metadata(instance, labels_and_annotations(instance, network_spec));
    metadata.name = Some(name_for(instance, port));
    let own = metadata.annotations.take().into_iter().flatten();
    let own = own.chain([(ADDRESS_ANNOTATION.to_owned(), endpoint)]);
    metadata.annotations = Some(network.route_annotations.clone().into_iter().chain(own).collect());
    Some(DesiredObject::new(kind, &metadata, &spec))
}

/// One label, so that a wildcard certificate covers it. Its hash is of the instance's UID, which
/// the API server draws at random and never changes.
fn hostname(instance: &ChallengeInstance, port: Exposed, domain: &str) -> String {
    let identity = format!("host/{}/{}", instance.uid().unwrap_or_default(), port.number);
    format!("{}.{domain}", names::slug_with_hash_of(&instance.spec.template_ref, &identity))
}
