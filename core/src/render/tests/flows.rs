//! Which connections an instance's policies let through, by Kubernetes' rules for NetworkPolicies.

use std::collections::BTreeMap;
use std::net::IpAddr;

use ipnet::IpNet;
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

use crate::context::network::{Discovered, NetworkConfig};
use crate::context::resolver::Resolver;
use crate::fixtures::{instance, merged, network, template};
use crate::render::{NetworkSpec, default_deny_policy, instance_policies};

/// One end of a connection. Address blocks match pods too, as they do with most CNIs.
#[derive(Clone, Debug)]
struct End {
    address: IpAddr,
    /// Its namespace and labels.
    pod: Option<(&'static str, BTreeMap<String, String>)>,
}

fn host(address: &str) -> End {
    End { address: address.parse().unwrap(), pod: None }
}

fn pod(namespace: &'static str, labels: &[(&str, &str)]) -> End {
    let labels = labels.iter().map(|(key, value)| ((*key).to_owned(), (*value).to_owned()));
    End { pod: Some((namespace, labels.collect())), ..host("10.244.0.9") }
}

fn own() -> End {
    pod("ctf", &[("kimo.io/uid", "uid-1")])
}

fn rival(namespace: &'static str) -> End {
    pod(namespace, &[("kimo.io/uid", "uid-2"), ("app", "oracle"), ("k8s-app", "kube-dns")])
}

fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    selector.is_none_or(|selector| Selector::try_from(selector.clone()).unwrap().matches(labels))
}

fn is_peer(peer: &NetworkPolicyPeer, end: &End) -> bool {
    let has = |range: &String| range.parse::<IpNet>().unwrap().contains(&end.address);
    if let Some(block) = &peer.ip_block {
        return has(&block.cidr) && !block.except.iter().flatten().any(has);
    }
    end.pod.as_ref().is_some_and(|(namespace, labels)| {
        let named = [("kubernetes.io/metadata.name".to_owned(), (*namespace).to_owned())].into();
        let selector = peer.namespace_selector.as_ref();
        (selector.is_some() || *namespace == "ctf")
            && selects(selector, &named)
            && selects(peer.pod_selector.as_ref(), labels)
    })
}

/// An absent or empty list matches everything.
fn any_of<T>(list: Option<&Vec<T>>, matches: impl Fn(&T) -> bool) -> bool {
    list.is_none_or(|list| list.is_empty() || list.iter().any(matches))
}

/// The policies of the namespace, and the pod of the instance that they are asked about.
struct Policies(Vec<NetworkPolicy>, End);

impl Policies {
    fn of(spec: &Value, network: &NetworkConfig) -> Self {
        let ports = json!([
            {"containerPort": 9000},
            {"containerPort": 8080, "expose": true},
            {"containerPort": 80, "expose": true, "via": "http"},
            {"containerPort": 1337, "expose": true, "via": "nodePort"},
        ]);
        let spec = template(&merged(json!({"container": {"ports": ports}}), spec)).spec;
        let alpha = instance(&json!({}), &Value::Null);
        let all = [default_deny_policy("ctf")].into_iter().chain(instance_policies(
            &alpha,
            &NetworkSpec::of(&spec),
            network,
        ));
        Self(all.map(|policy| serde_json::from_value(policy.object).unwrap()).collect(), own())
    }

    fn lets(&self, direction: &str, other: &End, port: i32) -> bool {
        self.lets_by("TCP", direction, other, port)
    }

    fn lets_by(&self, protocol: &str, direction: &str, other: &End, port: i32) -> bool {
        let labels = self.1.pod.clone().unwrap().1;
        let specs = self.0.iter().filter_map(|policy| policy.spec.as_ref());
        let specs: Vec<_> = (specs.filter(|spec| selects(spec.pod_selector.as_ref(), &labels)))
            .filter(|spec| spec.policy_types.iter().flatten().any(|kind| kind == direction))
            .collect();
        let is_port = |rule: &NetworkPolicyPort| {
            rule.port == Some(IntOrString::Int(port)) && rule.protocol.as_deref() == Some(protocol)
        };
        let fits =
            |peers, ports| any_of(peers, |peer| is_peer(peer, other)) && any_of(ports, is_port);
        specs.is_empty()
            || specs.iter().any(|spec| match direction {
                "Ingress" => {
                    spec.ingress.iter().flatten().any(|r| fits(r.from.as_ref(), r.ports.as_ref()))
                }
                _ => spec.egress.iter().flatten().any(|r| fits(r.to.as_ref(), r.ports.as_ref())),
            })
    }
}

#[test]
fn only_exposed_ports_are_open_and_to_no_other_instance_but_for_a_node_port() {
    let network =
        NetworkConfig { ingress_ranges: vec!["10.0.5.0/24".parse().unwrap()], ..network() };
    let policies = Policies::of(&json!({}), &network);
    for (from, open) in [
        (pod("ingress", &[]), &[8080, 80, 1337][..]),
        (host("10.0.5.1"), &[80, 1337]),
        (host("203.0.113.9"), &[1337]),
        (rival("ctf"), &[1337]),
        (rival("other"), &[1337]),
    ] {
        let ports = [9000, 8080, 80, 1337, 22].into_iter();
        let found: Vec<_> = ports.filter(|port| policies.lets("Ingress", &from, *port)).collect();
        assert_eq!(found, open, "{from:?}");
        assert!(!policies.lets_by("UDP", "Ingress", &from, 1337));
    }
}

#[test]
fn a_pod_connects_only_to_what_its_template_names() {
    let ranges = ["198.51.100.0/24", "2001:db8:c::/48"].map(|range| range.parse().unwrap());
    let network = NetworkConfig {
        cluster_ranges: ranges.into(),
        node_address: "203.0.113.1".parse().ok(),
        resolver: Resolver::parse("search svc.cluster.local\nnameserver 169.254.169.254"),
        discovered: Discovered {
            api_servers: vec!["192.0.2.10".parse().unwrap()],
            ..Discovered::default()
        },
        ..network()
    };
    let peers = json!([
        {"podLabels": {"app": "oracle"}, "ports": [443]},
        {"namespace": "tools"},
        {"cidr": "192.168.7.0/24", "ports": [443]},
    ]);
    let choices = [
        ("none", json!({})),
        ("dns", json!({"dns": true})),
        ("internet", json!({"internet": true})),
        ("peers", json!({"peers": peers})),
        ("all", json!({"peers": [{"cidr": "0.0.0.0/0"}, {"cidr": "2000::/3"}]})),
    ];
    let dns = pod("kube-system", &[("k8s-app", "kube-dns")]);
    for (to, port, allowed_by) in [
        (dns.clone(), 53, "dns internet"),
        (dns, 9153, ""),
        (pod("kube-system", &[("k8s-app", "node-local-dns")]), 53, "dns internet"),
        (
            pod("openshift-dns", &[("dns.operator.openshift.io/daemonset-dns", "default")]),
            5353,
            "dns internet",
        ),
        (host("169.254.169.254"), 53, "dns internet"),
        (host("169.254.169.254"), 5353, ""),
        (host("192.0.2.10"), 443, ""),
        (pod("kube-system", &[]), 53, ""),
        (host("203.0.113.9"), 53, "internet all"),
        (host("2001:db8:1::1"), 443, "internet all"),
        (pod("ctf", &[("app", "oracle")]), 443, "peers"),
        (pod("ctf", &[("app", "oracle")]), 80, ""),
        (pod("other", &[("app", "oracle")]), 443, ""),
        (pod("tools", &[]), 22, "peers"),
        (host("192.168.7.7"), 443, "peers"),
        (host("192.168.7.7"), 22, ""),
        // Other instances, even on their node ports and with labels that are asked for.
        (rival("ctf"), 1337, ""),
        (End { address: "2001:db8:c::9".parse().unwrap(), ..rival("ctf") }, 1337, ""),
        (host("203.0.113.1"), 31337, ""),
        (rival("ctf"), 443, ""),
        (rival("tools"), 22, ""),
        (rival("kube-system"), 53, ""),
        // The cluster's own, private, link-local and disguised addresses.
        (host("198.51.100.4"), 443, ""),
        (host("2001:db8:c::4"), 443, ""),
        (host("10.96.0.1"), 443, ""),
        (host("172.31.255.254"), 443, ""),
        (host("100.100.100.200"), 80, ""),
        (host("169.254.169.254"), 80, ""),
        (host("168.63.129.16"), 80, ""),
        (host("fd00:ec2::254"), 80, ""),
        (host("fe80::1"), 80, ""),
        (host("64:ff9b::a9fe:a9fe"), 80, ""),
        (host("2002:a9fe:a9fe::"), 80, ""),
    ] {
        for protocol in ["TCP", "UDP"] {
            let lets = |egress| {
                Policies::of(&json!({"egress": egress}), &network)
                    .lets_by(protocol, "Egress", &to, port)
            };
            let found: Vec<_> =
                choices.iter().filter(|(_, it)| lets(it)).map(|(name, _)| *name).collect();
            assert_eq!(found.join(" "), allowed_by, "{to:?} port {port}/{protocol}");
        }
    }
}

#[test]
fn a_pod_whose_own_policy_is_gone_is_shut_in() {
    let mut policies = Policies::of(&json!({"egress": {"internet": true}}), &network());
    let (outside, flows) = (host("203.0.113.9"), ["Ingress", "Egress"]);
    assert_eq!(flows.map(|direction| policies.lets(direction, &outside, 1337)), [true, true]);
    policies.0.pop();
    assert_eq!(flows.map(|direction| policies.lets(direction, &outside, 1337)), [false, false]);
}

#[test]
fn a_cluster_range_that_covers_a_whole_family_closes_it() {
    let network = NetworkConfig { cluster_ranges: vec!["::/0".parse().unwrap()], ..network() };
    let policies = Policies::of(&json!({"egress": {"internet": true}}), &network);
    assert!(policies.lets("Egress", &host("203.0.113.9"), 443));
    assert!(!policies.lets("Egress", &host("2001:db8:1::1"), 443));
}

#[test]
fn the_pods_of_an_instance_reach_one_another_and_each_opens_only_its_own_ports() {
    let bot = json!([{"containerPort": 53, "protocol": "UDP", "expose": true, "via": "nodePort"}]);
    let services =
        json!([{"name": "db", "image": "db"}, {"name": "bot", "image": "bot", "ports": bot}]);
    let mut policies = Policies::of(&json!({"services": services}), &network());
    let member = |name| pod("ctf", &[("kimo.io/uid", "uid-1"), ("kimo.io/pod", name)]);
    for (name, tcp, udp) in
        [("challenge", &[80, 1337][..], &[][..]), ("db", &[], &[]), ("bot", &[], &[53])]
    {
        policies.1 = member(name);
        let open = |protocol| -> Vec<_> {
            let is_open =
                |port: &i32| policies.lets_by(protocol, "Ingress", &pod("ingress", &[]), *port);
            [53, 80, 1337, 5432].into_iter().filter(is_open).collect()
        };
        assert_eq!((&open("TCP")[..], &open("UDP")[..]), (tcp, udp), "{name}");
        for direction in ["Ingress", "Egress"] {
            assert!(policies.lets(direction, &member("db"), 5432), "{name}");
            assert!(!policies.lets(direction, &rival("ctf"), 5432), "{name}");
        }
        assert!(policies.lets_by(
            "UDP",
            "Egress",
            &pod("kube-system", &[("k8s-app", "kube-dns")]),
            53
        ));
        assert!(!policies.lets("Egress", &host("203.0.113.9"), 443));
    }
}

#[test]
fn on_cilium_a_public_port_takes_a_source_that_is_neither_a_pod_nor_in_any_range() {
    let mut network = network();
    network.discovered.has_cilium = true;
    let policies = Policies::of(&json!({}), &network);
    let open = |port: &i32| policies.lets("Ingress", &host("10.0.5.1"), *port);
    assert_eq!([9000, 8080, 80, 1337].into_iter().filter(open).collect::<Vec<_>>(), [80, 1337]);
    assert!(!policies.lets("Ingress", &rival("ctf"), 8080));
}
