//! How an instance's pods are shut in: its NetworkPolicies.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::desired::DesiredObject;
use super::metadata::{managed_label, name_for_pod, owned, pod_selector, selector, unique_name};
use super::network_spec::NetworkSpec;
use crate::context::network::NetworkConfig;
use crate::resources::defaults::CONTAINER_NAME;
use crate::resources::keys::UID_LABEL;
use crate::resources::{ChallengeInstance, ChildKind, Peer, Via};
use crate::values::cidr::Range;

/// The name of the NetworkPolicy that denies all traffic of a namespace's KIMO pods. No child's
/// name has a dot, so no instance can take it.
pub const DEFAULT_DENY_POLICY: &str = "kimo.default-deny";

/// All of IPv4, and the part of IPv6 that is routed globally.
const INTERNET: [&str; 2] = ["0.0.0.0/0", "2000::/3"];
/// The values of the label `k8s-app` on the pods in `kube-system` that serve DNS.
const DNS_APPS: [&str; 3] = ["coredns", "kube-dns", "node-local-dns"];
const OPENSHIFT_DNS_LABEL: &str = "dns.operator.openshift.io/daemonset-dns";

/// The default-deny policy of a namespace. It belongs to no instance, so a pod that outlives its own
/// policy is shut in and not set free.
pub fn default_deny_policy(namespace: &str) -> DesiredObject {
    let metadata = ObjectMeta {
        name: Some(DEFAULT_DENY_POLICY.to_owned()),
        namespace: Some(namespace.to_owned()),
        labels: Some([managed_label()].into()),
        ..ObjectMeta::default()
    };
    let spec = json!({"podSelector": kimo_pods("Exists"), "policyTypes": ["Ingress", "Egress"]});
    DesiredObject::new(ChildKind::NetworkPolicy, &metadata, &spec)
}

/// The policies that open the exposed ports, and what the template lets the pods connect to.
///
/// The first is for all pods. With services, each pod that has exposed ports gets one more, so that
/// no other pod has the same numbers open.
pub(crate) fn instance_policies(
    instance: &ChallengeInstance,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
) -> Vec<DesiredObject> {
    let policy = |name, pods: Value, ingress: Vec<Value>, egress: Vec<Value>| {
        let some = |rules: Vec<Value>| Some(rules).filter(|rules| !rules.is_empty());
        let spec = json!({
            "podSelector": {"matchLabels": pods},
            "policyTypes": ["Ingress", "Egress"],
            "ingress": some(ingress),
            "egress": some(egress),
        });
        DesiredObject::new(ChildKind::NetworkPolicy, &owned(instance, network_spec, name), &spec)
    };
    let (name, all) = (name_for_pod(instance, None), selector(instance));
    let mut egress = egress(network_spec, network);
    if !network_spec.has_services() {
        return vec![policy(name, all, ingress(network_spec, None, network), egress)];
    }
    let own = json!([{"podSelector": {"matchLabels": all}}]);
    egress.push(json!({"to": own}));
    let mut policies = vec![policy(name, all, vec![json!({"from": own})], egress)];
    for service in network_spec.pods() {
        let rules = ingress(network_spec, service, network);
        if !rules.is_empty() {
            let name = unique_name(instance, service.unwrap_or(CONTAINER_NAME), "ports");
            policies.push(policy(
                name,
                pod_selector(instance, network_spec, service),
                rules,
                Vec::new(),
            ));
        }
    }
    policies
}

fn ingress(
    network_spec: &NetworkSpec,
    service: Option<&str>,
    network: &NetworkConfig,
) -> Vec<Value> {
    let others = json!({"namespaceSelector": {}, "podSelector": kimo_pods("DoesNotExist")});
    let proxies = network.ingress_ranges.iter().map(|range| block(*range, &[]));
    // To Cilium, its own Ingress and the host's network are neither pods nor addresses, and only a rule
    // with no source admits them. Other instances stay out, as no range in their egress matches a pod.
    let proxies = (!network.discovered.has_cilium).then(|| proxies.chain([others.clone()]));
    let rules = [
        (&[Via::Cluster][..], json!([others])),
        (&[Via::Http, Via::Tls], proxies.map_or(Value::Null, Iterator::collect)),
        // A node hides the sender behind an address of its own, which may lie in the pods' range.
        (&[Via::NodePort], Value::Null),
    ];
    let rules = rules.into_iter().filter_map(|(ways, from)| {
        let ports = network_spec.ports_of(service).filter(|port| ways.contains(&port.via));
        let ports: Vec<_> =
            ports.map(|p| json!({"protocol": p.protocol, "port": p.number})).collect();
        // A rule with no ports would open them all.
        (!ports.is_empty()).then(|| json!({"from": from, "ports": ports}))
    });
    rules.collect()
}

fn egress(network_spec: &NetworkSpec, network: &NetworkConfig) -> Vec<Value> {
    let Some(open) = network_spec.egress() else { return Vec::new() };
    // Pods find one another through DNS.
    let needs_dns = open.dns || open.internet || network_spec.has_services();
    let dns = needs_dns.then(|| dns(network)).into_iter().flatten();
    let closed = network.closed_ranges();
    let peers = dns.chain(open.peers.iter().filter_map(|peer| to_peer(peer, &closed)));
    let internet = INTERNET.iter().filter(|_| open.internet).flat_map(|text| text.parse());
    let internet = internet.filter(|range| !closed.iter().any(|closed| closed.contains(*range)));
    // A rule with no destination would open them all.
    peers.chain(internet.map(|range| json!({"to": [block(range, &closed)]}))).collect()
}

/// The rules that open the cluster's DNS, and no other port of whatever serves it.
fn dns(network: &NetworkConfig) -> [Value; 2] {
    let pods = |namespace: &str, selector: Value| {
        let mut pods = kimo_pods("DoesNotExist");
        pods["matchExpressions"] = json!([pods["matchExpressions"][0], selector]);
        json!({"namespaceSelector": in_namespace(namespace), "podSelector": pods})
    };
    let usual =
        pods("kube-system", json!({"key": "k8s-app", "operator": "In", "values": DNS_APPS}));
    let openshift =
        pods("openshift-dns", json!({"key": OPENSHIFT_DNS_LABEL, "operator": "Exists"}));
    // A cache on the node, or a cloud's own DNS, is no pod. On GKE it has the metadata service's address.
    let servers = network.resolver.iter().flat_map(|resolver| &resolver.nameservers);
    let servers = servers.map(|address| block(Range::of_address(*address), &[]));
    let usual: Value = [usual].into_iter().chain(servers).collect();
    [
        json!({"to": usual, "ports": ports(&[53])}),
        json!({"to": [openshift], "ports": ports(&[5353])}),
    ]
}

fn in_namespace(name: &str) -> Value {
    json!({"matchLabels": {"kubernetes.io/metadata.name": name}})
}

fn ports(numbers: &[i64]) -> Value {
    let both = |port| ["TCP", "UDP"].map(|protocol| json!({"protocol": protocol, "port": port}));
    numbers.iter().flat_map(both).collect()
}

fn to_peer(peer: &Peer, closed: &[Range]) -> Option<Value> {
    let to = if let Some(cidr) = &peer.cidr {
        block(cidr.parse().ok()?, closed)
    } else {
        let mut pods = kimo_pods("DoesNotExist");
        pods["matchLabels"] = json!(Some(&peer.pod_labels).filter(|labels| !labels.is_empty()));
        json!({"namespaceSelector": peer.namespace.as_deref().map(in_namespace), "podSelector": pods})
    };
    Some(json!({"to": [to], "ports": ports(&peer.ports)}))
}

/// `range`, less the `closed` ranges that are a smaller part of it.
fn block(range: Range, closed: &[Range]) -> Value {
    let inside = closed.iter().filter(|closed| range.contains(**closed) && range != **closed);
    let except: Value = inside.map(Range::to_string).collect();
    json!({"ipBlock": {"cidr": range.to_string(), "except": except}})
}

fn kimo_pods(operator: &str) -> Value {
    json!({"matchExpressions": [{"key": UID_LABEL, "operator": operator}]})
}
