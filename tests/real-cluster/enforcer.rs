//! NetworkPolicies for the suite's own node, whose CNI knows none. It is for tests alone: IPv4, ports
//! by number, and a pod is open until its address shows in its status.

use std::collections::BTreeMap;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ipnet::Ipv4Net;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use k8s_openapi::api::networking::v1::{NetworkPolicy, NetworkPolicyPeer, NetworkPolicyPort};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::api::ListParams;
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::Command;

const INTERVAL: Duration = Duration::from_millis(500);
/// Each line of the filter table's INPUT and FORWARD chains that leads into the two chains of rules.
const HOOKS: [&str; 3] = [
    "FORWARD -m conntrack --ctstate NEW -j TEST-EGRESS",
    "FORWARD -m conntrack --ctstate NEW -j TEST-INGRESS",
    // The API server and DNS are on the node itself.
    "INPUT -m conntrack --ctstate NEW -j TEST-EGRESS",
];
/// Declaring a chain empties it.
const CHAINS: &str = ":TEST-EGRESS - [0:0]\n:TEST-INGRESS - [0:0]";

/// Enforces NetworkPolicies while `work` runs. This process must be in the node's network namespace.
pub(crate) async fn during(client: &Client, work: impl Future<Output = Result<()>>) -> Result<()> {
    restore(&HOOKS.map(|hook| format!("-I {hook}"))).await?;
    let enforce = async {
        let mut applied = Vec::new();
        loop {
            let rules = Snapshot::take(client).await?.rules()?;
            if rules != applied {
                restore(&rules).await?;
                applied = rules;
            }
            tokio::time::sleep(INTERVAL).await;
        }
    };
    tokio::select! {
        outcome = work => outcome?,
        outcome = enforce => return outcome,
    }
    restore(&HOOKS.map(|hook| format!("-D {hook}"))).await
}

/// Replaces the rules in both chains at once.
async fn restore(lines: &[String]) -> Result<()> {
    let mut command = Command::new("iptables-restore");
    let mut child = command.args(["--noflush", "--wait"]).stdin(Stdio::piped()).spawn()?;
    let text = format!("*filter\n{CHAINS}\n{}\nCOMMIT\n", lines.join("\n"));
    child.stdin.take().context("no pipe")?.write_all(text.as_bytes()).await?;
    ensure!(child.wait().await?.success(), "iptables refused:\n{text}");
    Ok(())
}

struct Snapshot {
    policies: Vec<NetworkPolicy>,
    pods: Vec<(Pod, Ipv4Net)>,
    namespaces: Vec<Namespace>,
}

impl Snapshot {
    async fn take(client: &Client) -> Result<Self> {
        let all = ListParams::default().match_any();
        let pods =
            Api::<Pod>::all(client.clone()).list(&all).await?.into_iter().filter_map(|pod| {
                let address =
                    format!("{}/32", pod.status.as_ref()?.pod_ip.as_ref()?).parse().ok()?;
                Some((pod, address))
            });
        Ok(Self {
            pods: pods.collect(),
            policies: Api::all(client.clone()).list(&all).await?.items,
            namespaces: Api::all(client.clone()).list(&all).await?.items,
        })
    }

    fn rules(&self) -> Result<Vec<String>> {
        let mut lines = Vec::new();
        for (pod, address) in &self.pods {
            for (direction, own, other) in [("Ingress", "-d", "-s"), ("Egress", "-s", "-d")] {
                let start = format!("-A TEST-{} {own} {address}", direction.to_uppercase());
                let Some(allowed) = self.allowed(pod, direction)? else { continue };
                lines.extend(
                    allowed
                        .iter()
                        .map(|(range, port)| format!("{start} {other} {range} {port} -j RETURN")),
                );
                lines.push(format!("{start} -j DROP"));
            }
        }
        lines.sort_by_key(|line| (line.ends_with("DROP"), line.clone()));
        Ok(lines)
    }

    /// Each range that `pod` may talk to in one direction, with the options that match its port. `None`
    /// if no policy isolates the pod.
    fn allowed(&self, pod: &Pod, direction: &str) -> Result<Option<Vec<(Ipv4Net, String)>>> {
        let mut allowed = None;
        let here = self.policies.iter().filter(|policy| policy.namespace() == pod.namespace());
        for spec in here.filter_map(|policy| policy.spec.as_ref()) {
            let is_about_direction = spec.policy_types.iter().flatten().any(|it| it == direction);
            if !is_about_direction || !selects(spec.pod_selector.as_ref(), pod.labels())? {
                continue;
            }
            let allowed: &mut Vec<_> = allowed.get_or_insert_default();
            let rules: Vec<_> = match direction {
                "Ingress" => {
                    spec.ingress.iter().flatten().map(|it| (&it.from, &it.ports)).collect()
                }
                _ => spec.egress.iter().flatten().map(|it| (&it.to, &it.ports)).collect(),
            };
            for (peers, ports) in rules {
                let mut ranges = Vec::from_iter(peers.is_none().then(Ipv4Net::default));
                for peer in peers.iter().flatten() {
                    ranges.extend(self.ranges(peer, pod)?);
                }
                let ports = ports
                    .as_ref()
                    .map_or(vec![String::new()], |all| all.iter().map(options).collect());
                allowed.extend(
                    ranges.iter().flat_map(|range| ports.iter().map(|it| (*range, it.clone()))),
                );
            }
        }
        Ok(allowed)
    }

    fn ranges(&self, peer: &NetworkPolicyPeer, own: &Pod) -> Result<Vec<Ipv4Net>> {
        if let Some(block) = &peer.ip_block {
            let except: Vec<_> = block.except.iter().flatten().flat_map(|it| it.parse()).collect();
            return Ok(block
                .cidr
                .parse()
                .map(|range| subtract(range, &except))
                .unwrap_or_default());
        }
        let mut ranges = Vec::new();
        for (pod, address) in &self.pods {
            let namespace =
                self.namespaces.iter().find(|it| it.metadata.name == pod.metadata.namespace);
            let is_in_scope = match (&peer.namespace_selector, namespace) {
                (Some(selector), Some(namespace)) => selects(Some(selector), namespace.labels())?,
                _ => pod.namespace() == own.namespace(),
            };
            if is_in_scope && selects(peer.pod_selector.as_ref(), pod.labels())? {
                ranges.push(*address);
            }
        }
        Ok(ranges)
    }
}

fn selects(selector: Option<&LabelSelector>, labels: &BTreeMap<String, String>) -> Result<bool> {
    Ok(Selector::try_from(selector.cloned().unwrap_or_default())?.matches(labels))
}

fn options(port: &NetworkPolicyPort) -> String {
    format!("-p {} --dport {}", port.protocol.as_deref().unwrap_or("TCP"), json!(port.port))
}

fn subtract(range: Ipv4Net, except: &[Ipv4Net]) -> Vec<Ipv4Net> {
    if except.iter().any(|other| other.contains(&range)) {
        Vec::new()
    } else if except.iter().any(|other| range.contains(other)) {
        let halves = range.subnets(range.prefix_len() + 1).into_iter().flatten();
        halves.flat_map(|half| subtract(half, except)).collect()
    } else {
        vec![range]
    }
}
