//! How an instance's pod is shut in: its NetworkPolicies.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use serde_json::{Value, json};

use super::{Blueprint, Kind, Wiring, marks, metadata, selector};
use crate::names::UID_LABEL;
use crate::resources::Via;
use crate::site::{Range, Site};
use crate::{ChallengeInstance, Egress, Peer};

/// The name of the NetworkPolicy that denies all traffic of a namespace's KIMO pods. No child's
/// name has a dot, so no instance can take it.
pub const STANDING_POLICY: &str = "kimo.default-deny";

/// The key and the value of a label on all that the controller creates, the standing NetworkPolicy
/// included.
pub const MANAGED_LABEL: (&str, &str) = ("app.kubernetes.io/managed-by", "kimo");

/// [`MANAGED_LABEL`], as a selector.
pub const MANAGED_SELECTOR: &str = "app.kubernetes.io/managed-by=kimo";

/// All of IPv4, and the part of IPv6 that is routed globally.
const INTERNET: [&str; 2] = ["0.0.0.0/0", "2000::/3"];
/// What is in there and is not public. Clouds serve credentials on link-local addresses.
const NOT_PUBLIC: [&str; 14] = [
    "0.0.0.0/8",
    "10.0.0.0/8",
    "100.64.0.0/10",
    "127.0.0.0/8",
    // Azure's platform endpoint.
    "168.63.129.16/32",
    "169.254.0.0/16",
    "172.16.0.0/12",
    "192.0.0.0/24",
    "192.168.0.0/16",
    "198.18.0.0/15",
    "224.0.0.0/4",
    "240.0.0.0/4",
    // Teredo and 6to4, which can carry any IPv4 address.
    "2001::/32",
    "2002::/16",
];

pub(super) fn managed_label() -> (String, String) {
    (MANAGED_LABEL.0.to_owned(), MANAGED_LABEL.1.to_owned())
}

/// Belongs to no instance, so a pod that outlives its own policy is shut in and not set free.
pub(crate) fn standing_policy(instance: &ChallengeInstance) -> Blueprint {
    let metadata = ObjectMeta {
        name: Some(STANDING_POLICY.to_owned()),
        namespace: instance.metadata.namespace.clone(),
        labels: Some([managed_label()].into()),
        ..ObjectMeta::default()
    };
    let spec = json!({"podSelector": kimo_pods("Exists"), "policyTypes": ["Ingress", "Egress"]});
    Blueprint::new(Kind::NetworkPolicy, &metadata, &spec)
}

/// Opens the exposed ports, and what the template lets the pod connect to.
pub(crate) fn instance_policy(
    instance: &ChallengeInstance,
    wiring: &Wiring,
    site: &Site,
) -> Blueprint {
    let some = |rules: Vec<Value>| Some(rules).filter(|rules| !rules.is_empty());
    let spec = json!({
        "podSelector": {"matchLabels": selector(instance)},
        "policyTypes": ["Ingress", "Egress"],
        "ingress": some(ingress(wiring, site)),
        "egress": wiring.egress().and_then(|open| some(egress(open, site))),
    });
    Blueprint::new(Kind::NetworkPolicy, &metadata(instance, marks(instance, wiring)), &spec)
}

fn ingress(wiring: &Wiring, site: &Site) -> Vec<Value> {
    let others = json!({"namespaceSelector": {}, "podSelector": kimo_pods("DoesNotExist")});
    let proxies = site.ingress_ranges.iter().filter_map(|range| block(*range, &[]));
    let rules = [
        (&[Via::Cluster][..], json!([others])),
        (&[Via::Http, Via::Tls], proxies.chain([others.clone()]).collect()),
        // A node hides the sender behind an address of its own, which may lie in the pods' range.
        (&[Via::NodePort], Value::Null),
    ];
    let rules = rules.into_iter().filter_map(|(ways, from)| {
        let ports = wiring.ports().filter(|port| ways.contains(&port.via));
        let ports: Vec<_> = ports.map(|p| json!({"protocol": "TCP", "port": p.number})).collect();
        // A rule with no ports would open them all.
        (!ports.is_empty()).then(|| json!({"from": from, "ports": ports}))
    });
    rules.collect()
}

fn egress(open: &Egress, site: &Site) -> Vec<Value> {
    let dns = (open.dns || open.internet).then(|| Peer {
        namespace: Some("kube-system".to_owned()),
        pod_labels: [("k8s-app".to_owned(), "kube-dns".to_owned())].into(),
        cidr: None,
        ports: vec![53],
    });
    let mut rules: Vec<_> = dns.iter().chain(&open.peers).filter_map(to_peer).collect();
    if open.internet {
        let ranges =
            |texts: &[&str]| -> Vec<Range> { texts.iter().flat_map(|t| t.parse()).collect() };
        let closed = [ranges(&NOT_PUBLIC), site.cluster_ranges.clone()].concat();
        let blocks = ranges(&INTERNET).into_iter().filter_map(|range| block(range, &closed));
        // A rule with no destination would open them all.
        rules.extend(blocks.map(|block| json!({"to": [block]})));
    }
    rules
}

fn to_peer(peer: &Peer) -> Option<Value> {
    let to = if let Some(cidr) = &peer.cidr {
        block(cidr.parse().ok()?, &[])?
    } else {
        let mut pods = kimo_pods("DoesNotExist");
        pods["matchLabels"] = json!(peer.pod_labels);
        let named = |name| json!({"matchLabels": {"kubernetes.io/metadata.name": name}});
        json!({"namespaceSelector": peer.namespace.as_ref().map(named), "podSelector": pods})
    };
    let ports = peer.ports.iter().flat_map(|port| {
        ["TCP", "UDP"].map(|protocol| json!({"protocol": protocol, "port": port}))
    });
    Some(json!({"to": [to], "ports": ports.collect::<Value>()}))
}

/// `range` less what is `closed`, if anything is left.
fn block(range: Range, closed: &[Range]) -> Option<Value> {
    let inside = closed.iter().filter(|closed| range.contains(**closed));
    let except: Value = inside.map(Range::to_string).collect();
    let is_open = !closed.iter().any(|closed| closed.contains(range));
    is_open.then(|| json!({"ipBlock": {"cidr": range.to_string(), "except": except}}))
}

fn kimo_pods(operator: &str) -> Value {
    json!({"matchExpressions": [{"key": UID_LABEL, "operator": operator}]})
}
