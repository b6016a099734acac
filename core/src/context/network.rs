//! What an administrator says once, at install, about how this cluster is reached.

use std::collections::{BTreeMap, BTreeSet};
use std::net::IpAddr;
use std::str::FromStr;

use super::resolver::Resolver;
use crate::resources::{ChildKind, TemplateSpec, Via};
use crate::values::cause::Cause;
use crate::values::cidr::Range;
use crate::values::error::quote;
use crate::values::names;

/// The reason of a template that is not ready because KIMO cannot list its kind of route.
pub const UNLISTED_REASON: &str = "APIUnavailable";
const MAX_PARENT_REFS: usize = 32;

/// The settings of one installation. With the default, instances are reached only from inside.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct NetworkConfig {
    /// Hostnames are one label under this.
    pub domain: Option<Domain>,
    /// The Gateway that routes attach to. Without one, they are Ingresses and Traefik's own kind.
    pub gateway: Option<Gateway>,
    /// The class of each Ingress.
    pub ingress_class: Option<String>,
    /// The class of each IngressRouteTCP, for a Traefik that reads only one class.
    pub traefik_class: Option<String>,
    /// The Secret with the wildcard certificate, in each namespace that has instances.
    pub tls_secret: Option<String>,
    /// Put on every route.
    pub route_annotations: BTreeMap<String, String>,
    /// The port at which players reach HTTPS, if not 443.
    pub https_port: Option<u16>,
    /// The port at which players reach TCP behind TLS, if not 443.
    pub tls_port: Option<u16>,
    /// Where players reach node ports.
    pub node_address: Option<Host>,
    /// The cluster's own pods, Services and nodes, which are no part of the internet.
    pub cluster_ranges: Vec<Range>,
    /// Where an ingress controller that is not an ordinary pod connects from.
    pub ingress_ranges: Vec<Range>,
    /// Whether every new Service gets a cluster IP. Otherwise only those with node ports do.
    pub has_cluster_ips: bool,
    /// The cluster's DNS, if the controller runs in a pod and so can tell.
    pub resolver: Option<Resolver>,
    /// What the cluster says about itself.
    pub discovered: Discovered,
    /// Whether this is GKE Autopilot, which lowers each limit on disk to its request.
    pub is_autopilot: bool,
    /// Those of [`ChildKind::CRD_ROUTES`] that the cluster serves.
    pub served: BTreeSet<ChildKind>,
    /// Those of [`ChildKind::ROUTES`] that KIMO cannot list at present, each with the error. Such routes
    /// may exist, and are missing from an instance's children.
    pub unlisted: BTreeMap<ChildKind, String>,
}

/// The facts that the controller reads from the cluster, so that nobody has to set them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Discovered {
    /// The addresses behind the Service `kubernetes`.
    pub api_servers: Vec<IpAddr>,
    /// The name and the hostname of each of the Gateway's HTTPS listeners.
    pub https_listeners: Vec<(String, Option<String>)>,
    /// Whether the CNI is Cilium, on which a range of addresses matches nothing inside the cluster.
    pub has_cilium: bool,
}

impl NetworkConfig {
    /// The kinds of route that these settings call for, and that a cluster may lack.
    pub fn wanted(&self) -> impl Iterator<Item = ChildKind> {
        let kinds = [Via::Http, Via::Tls].into_iter().filter_map(|via| self.route_kind(via));
        kinds.filter(|kind| self.domain.is_some() && ChildKind::CRD_ROUTES.contains(kind))
    }

    /// What a pod reaches only if its template names it, or a part of it.
    pub(crate) fn closed_ranges(&self) -> Vec<Range> {
        let node = self.node_address.iter().flat_map(|host| host.0.parse::<IpAddr>());
        let own = node.map(Range::of_address).chain(self.cluster_ranges.iter().copied());
        let api_servers = self.discovered.api_servers.iter().copied().map(Range::of_address);
        let api_servers = api_servers.filter(|range| range.has_public_addresses());
        Range::not_public().chain(own).chain(api_servers).collect()
    }

    /// The listeners that HTTP routes attach to. With none, a route attaches to all, and so also answers
    /// plain HTTP. That is right only where TLS ends in front of the Gateway.
    pub(crate) fn http_route_listeners(&self) -> Vec<&str> {
        if let Some(named) = self.gateway.as_ref().and_then(|it| it.listener.as_deref()) {
            return vec![named];
        }
        let domain = self.domain.as_ref().map(|it| format!(".{}", it.0)).unwrap_or_default();
        let covers =
            |hostname: &String| hostname.strip_prefix('*').is_some_and(|end| domain.ends_with(end));
        let fitting =
            self.discovered.https_listeners.iter().filter(|(_, it)| it.as_ref().is_none_or(covers));
        fitting.map(|(name, _)| name.as_str()).take(MAX_PARENT_REFS).collect()
    }

    pub(crate) fn route_kind(&self, via: Via) -> Option<ChildKind> {
        match (via, self.gateway.is_some()) {
            (Via::Cluster | Via::NodePort, _) => None,
            (Via::Http, false) => Some(ChildKind::Ingress),
            (Via::Http, true) => Some(ChildKind::HttpRoute),
            (Via::Tls, false) => Some(ChildKind::IngressRouteTcp),
            (Via::Tls, true) => Some(ChildKind::TlsRoute),
        }
    }

    /// What keeps a port from being reached this way, as a reason and a clause.
    pub(crate) fn lack(&self, via: Via) -> Option<(&'static str, String)> {
        let setting = |value, flag| {
            let lack = format!("KIMO is installed without it; set {value} in the chart, or {flag}");
            Some(("SettingMissing", lack))
        };
        match self.route_kind(via) {
            None if via == Via::NodePort && self.node_address.is_none() => {
                setting("network.nodeAddress", "--node-address")
            }
            Some(_) if self.domain.is_none() => setting("network.domain", "--domain"),
            Some(kind) if self.unlisted.contains_key(&kind) => {
                let error = &self.unlisted[&kind];
                Some((UNLISTED_REASON, format!("KIMO cannot list the kind {kind}: {error}")))
            }
            Some(kind) if ChildKind::CRD_ROUTES.contains(&kind) && !self.served.contains(&kind) => {
                let advice = match self.gateway {
                    Some(_) if kind == ChildKind::TlsRoute => "install Gateway API 1.5 or later",
                    Some(_) => "install the Gateway API's CRDs",
                    None => "install Traefik's CRDs, or set network.gateway in the chart",
                };
                let api = kind.api_version();
                Some(("APIMissing", format!("the cluster serves no {kind} of {api}; {advice}")))
            }
            _ => None,
        }
    }

    /// Why a port of `template` could not be reached, if one could not.
    pub(crate) fn obstacle(&self, template: &TemplateSpec) -> Option<Cause> {
        template.members().flat_map(|member| member.container.exposed_ports()).find_map(|port| {
            let (number, via) = (port.container_port, port.via());
            let (reason, lack) = self.lack(via)?;
            Some(Cause::new(reason, format!("port {number} has via: {via}, but {lack}")))
        })
    }
}

/// A DNS name with room for one more label.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Domain(pub(crate) String);

impl FromStr for Domain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_valid = is_hostname(&format!("{}.{text}", "x".repeat(63)));
        is_valid.then(|| Self(text.to_owned())).ok_or_else(|| {
            format!("{} is not a domain; write it like \"ctf.example.org\"", quote(text))
        })
    }
}

/// A DNS name or an IP address.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Host(pub(crate) String);

impl FromStr for Host {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        (is_hostname(text) || text.parse::<IpAddr>().is_ok())
            .then(|| Self(text.to_owned()))
            .ok_or_else(|| format!("{} is neither a DNS name nor an IP address", quote(text)))
    }
}

fn is_hostname(text: &str) -> bool {
    names::is_object_name(text) && text.split('.').all(names::is_dns_label)
}

/// A Gateway, written as `NAMESPACE/NAME` or `NAMESPACE/NAME/LISTENER`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gateway {
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// The one listener for HTTP routes.
    listener: Option<String>,
}

impl FromStr for Gateway {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.splitn(3, '/').map(str::to_owned);
        (parts.next().filter(|namespace| names::is_dns_label(namespace)))
            .zip(parts.next().filter(|name| names::is_object_name(name)))
            .map(|(namespace, name)| Self { namespace, name, listener: parts.next() })
            .filter(|gateway| gateway.listener.as_deref().is_none_or(names::is_object_name))
            .ok_or_else(|| format!("{} names no Gateway; write NAMESPACE/NAME", quote(text)))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::fixtures::{network, template};

    #[test]
    fn a_port_needs_its_setting_and_its_api() {
        let gateway = Some("edge/public".parse().unwrap());
        let unserved = NetworkConfig { served: BTreeSet::new(), ..network() };
        let unlisted =
            |kind| NetworkConfig { unlisted: [(kind, "forbidden".into())].into(), ..network() };
        for (network, via, lack) in [
            (unlisted(ChildKind::Ingress), "http", "cannot list the kind Ingress: forbidden"),
            (unlisted(ChildKind::Ingress), "tls", ""),
            (unlisted(ChildKind::IngressRouteTcp), "tls", "cannot list the kind IngressRouteTCP"),
            (NetworkConfig::default(), "cluster", ""),
            (NetworkConfig::default(), "nodePort", "network.nodeAddress"),
            (NetworkConfig::default(), "http", "network.domain"),
            (NetworkConfig::default(), "tls", "network.domain"),
            (unserved.clone(), "nodePort", ""),
            (unserved.clone(), "http", ""),
            (unserved.clone(), "tls", "no IngressRouteTCP of traefik.io/v1alpha1"),
            (
                NetworkConfig { gateway: gateway.clone(), ..unserved.clone() },
                "http",
                "no HTTPRoute",
            ),
            (NetworkConfig { gateway: gateway.clone(), ..unserved }, "tls", "no TLSRoute"),
            (NetworkConfig { gateway, ..network() }, "tls", ""),
        ] {
            let ports = json!([{"containerPort": 9, "expose": true, "via": via}]);
            let spec = json!({"sidecars": [{"name": "bot", "image": "bot", "ports": ports}]});
            let message = network.obstacle(&template(&spec).spec).map(|cause| cause.message);
            assert_eq!(message.is_none(), lack.is_empty(), "{via}: {message:?}");
            assert!(message.unwrap_or_default().contains(lack), "{via}");
        }
    }

    #[test]
    fn a_setting_that_could_break_a_route_is_refused() {
        for text in ["", "*.example.org", "Example.org", "a..b", "a`) || Host(`b", &"a.".repeat(99)]
        {
            assert!(text.parse::<Domain>().is_err(), "{text}");
        }
        assert!("2001:db8::1".parse::<Host>().is_ok() && "a b".parse::<Host>().is_err());
        assert!("public".parse::<Gateway>().is_err());
        for (text, advice) in
            [("10.1.2.3/8", "10.0.0.0/8"), ("::1", "::1/128"), ("x", "192.0.2.0/24")]
        {
            assert!(text.parse::<Range>().unwrap_err().ends_with(&format!("\"{advice}\"")));
        }
    }
}
