//! Where each exposed port is reached. That is read from what exists, so a change of the template or
//! of the settings leaves no dead address.

use kube::ResourceExt;

use super::child::{Child, State};
use super::metadata::name_for_pod;
use super::network_spec::{Exposed, NetworkSpec};
use super::reach::{HTTPS_PORT, find, name_for};
use crate::resources::{ChallengeInstance, Protocol, Via};

/// Each endpoint with the name of its port, if that has one. Public ones come first.
pub(crate) fn endpoints<'a>(
    instance: &ChallengeInstance,
    children: &'a [Child],
) -> Vec<(Option<&'a str>, String)> {
    let services = children.iter().filter(|child| matches!(child.state, State::Service { .. }));
    let mut specs = find(children, &name_for_pod(instance, None)).into_iter().chain(services);
    let Some(network_spec) =
        specs.find_map(|it| it.network_spec.as_ref().filter(|it| it.ports().next().is_some()))
    else {
        return Vec::new();
    };
    let namespace = instance.namespace().unwrap_or_default();
    let (inside, public): (Vec<_>, Vec<_>) =
        network_spec.ports().partition(|port| port.via == Via::Cluster);
    let reachable = public.into_iter().chain(inside).filter_map(|port| {
        let service = &find(children, &name_for_pod(instance, port.service))?.name;
        let endpoint = match port.via {
            Via::Cluster => format!("{service}.{namespace}.svc:{}", port.number),
            _ => public_endpoint(instance, port, children)?,
        };
        Some((port.given_name(), endpoint))
    });
    reachable.collect()
}

/// The variables that tell containers where players reach the instance. `None` while a public port
/// has no address.
pub(crate) fn public_variables(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    children: &[Child],
) -> Option<Vec<(String, String)>> {
    let mut variables = Vec::new();
    for (index, port) in network_spec.ports().filter(|it| it.via != Via::Cluster).enumerate() {
        let values = url_host_and_port(&public_endpoint(instance, port, children)?)?;
        let named =
            port.given_name().map(|name| format!("_{}", name.to_uppercase().replace('-', "_")));
        for suffix in (index == 0).then(String::new).into_iter().chain(named) {
            let keys = ["URL", "HOST", "PORT"].map(|part| format!("KIMO_PUBLIC_{part}{suffix}"));
            variables.extend(keys.into_iter().zip(values.clone()));
        }
    }
    Some(variables)
}

/// What a player pastes.
fn public_endpoint(
    instance: &ChallengeInstance,
    port: Exposed,
    children: &[Child],
) -> Option<String> {
    match &find(children, &name_for(instance, port))?.state {
        State::Route { endpoint, .. } => endpoint.clone(),
        State::Service { host, node_ports } => {
            let (_, outer) =
                node_ports.iter().find(|(inner, _)| *inner == (port.number, port.protocol))?;
            let flag = if port.protocol == Protocol::Udp { " -u" } else { "" };
            Some(format!("nc{flag} {} {outer}", host.as_ref()?))
        }
        _ => None,
    }
}

fn url_host_and_port(endpoint: &str) -> Option<[String; 3]> {
    let (scheme, host, port) = match endpoint.split(' ').collect::<Vec<_>>()[..] {
        ["nc", host, port] => ("tcp", host, port),
        ["nc", "-u", host, port] => ("udp", host, port),
        ["ncat", "--ssl", host, port] => ("tls", host, port),
        _ => {
            let (authority, default) = (endpoint.strip_prefix("https://")?, HTTPS_PORT.to_string());
            let (host, port) = authority.split_once(':').unwrap_or((authority, &default));
            return Some([endpoint, host, port].map(str::to_owned));
        }
    };
    let in_url = if host.contains(':') { &format!("[{host}]") } else { host };
    Some([format!("{scheme}://{in_url}:{port}"), host.to_owned(), port.to_owned()])
}
