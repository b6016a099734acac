//! Real packets through the table of allowed and denied flows. They go only to this cluster's own pods,
//! Services and DNS. Flows to the internet or a metadata address are checked as objects, in `core`.

use anyhow::{Context, Result, ensure};
use futures::future::try_join_all;
use kimo_core::Phase;
use kube::ResourceExt;
use serde_json::Value;

use crate::cluster::{ARENA, Cluster, eventually};

const INSTANCES: [&str; 4] = ["closed", "online", "peering", "several"];
const API_SERVER: &str = "$KUBERNETES_SERVICE_HOST";

/// From a pod, to another or to `dns` or `api`, at a port, and whether that works. Each target and port
/// is open to someone, so that a refusal cannot come from a server that is not there.
const FLOWS: [(&str, &str, u16, bool); 24] = [
    ("player", "closed", 8080, true),
    ("player", "closed", 8000, true),
    ("player", "closed", 9000, false),
    ("player", "db", 9000, false),
    ("player", "api", 443, true),
    ("closed", "closed", 9000, true),
    ("closed", "backend", 8080, false),
    ("closed", "db", 9000, false),
    ("closed", "dns", 53, false),
    ("closed", "api", 443, false),
    ("online", "dns", 53, true),
    ("online", "closed", 8080, false),
    ("online", "closed", 8000, false),
    ("online", "backend", 8080, false),
    ("online", "api", 443, false),
    ("peering", "backend", 8080, true),
    ("peering", "closed", 8000, false),
    ("peering", "dns", 53, false),
    ("several", "db", 9000, true),
    ("db", "several", 9000, true),
    ("db", "dns", 53, true),
    ("db", "closed", 8000, false),
    ("db", "backend", 8080, false),
    ("db", "api", 443, false),
];

pub(crate) async fn flows(cluster: &Cluster) -> Result<()> {
    cluster.apply(include_str!("manifests/flows.yaml")).await?;
    cluster.apply(include_str!("manifests/player.yaml")).await?;
    for name in INSTANCES {
        cluster.launch(name, name).await?;
    }
    try_join_all(INSTANCES.map(|name| cluster.wait_phase(name, Phase::Running))).await?;
    // A policy may take a moment to reach a new pod, so the table has to hold all at once, in the end.
    eventually("every flow to be as the table says", || async {
        let check = async |(from, to, port, is_open): (&str, &str, u16, bool)| {
            let outcome = connects(cluster, from, to, port).await?;
            ensure!(outcome == is_open, "{from} to {to}:{port} should be open: {is_open}");
            Ok(())
        };
        try_join_all(FLOWS.map(check)).await
    })
    .await?;
    cluster.kubectl(ARENA, &["delete", "pod/player"]).await?;
    try_join_all(INSTANCES.map(|name| cluster.delete_instance(name))).await.map(drop)
}

async fn connects(cluster: &Cluster, from: &str, to: &str, port: u16) -> Result<bool> {
    let tcp = |host: &str| format!("socat -u /dev/null TCP:{host}:{port},connect-timeout=3");
    let attempt = match to {
        "dns" => "timeout 3 nslookup -type=a kubernetes.default.svc.cluster.local".to_owned(),
        "api" => tcp(API_SERVER),
        name => tcp(&pod(cluster, name).await?.1),
    };
    let script = format!("if {attempt} >/dev/null 2>&1; then echo yes; else echo no; fi");
    Ok(cluster.exec(&pod(cluster, from).await?.0, &["sh", "-c", &script]).await?.trim() == "yes")
}

/// The name and the address of the pod that the table calls `name`.
async fn pod(cluster: &Cluster, name: &str) -> Result<(String, String)> {
    let selector = match name {
        "backend" | "player" => format!("app={name}"),
        "db" => "kimo.io/instance=several,kimo.io/pod=db".to_owned(),
        _ => format!("kimo.io/instance={name},kimo.io/pod!=db"),
    };
    let pod = cluster.pods(ARENA, &selector).await?.pop().context(selector)?;
    let address = pod.status.as_ref().and_then(|status| status.pod_ip.clone());
    Ok((pod.name_any(), address.context("the pod has no address")?))
}

/// Runs `doctor --live`, and returns whether it found that NetworkPolicies are enforced.
pub(crate) async fn doctor_live(cluster: &Cluster) -> Result<bool> {
    let output =
        cluster.kubectl.run(["kimo", "doctor", "--live", "-n", ARENA, "-o", "json"]).await?;
    let report: Value = serde_json::from_str(&output.stdout).context(output.stderr)?;
    let checks = report["checks"].as_array().context("there are no checks")?;
    let others = checks.iter().filter(|check| check["result"] != "ok");
    let others: Vec<_> =
        others.map(|it| format!("{} {}", it["name"], it["result"]).replace('"', "")).collect();
    let is_enforced = output.code == 0 && others.is_empty();
    let is_open = output.code == 1 && others == ["separation failed", "egress failed"];
    ensure!((is_enforced || is_open) && checks.iter().any(|it| it["name"] == "dns"), "{report:#}");
    eventually("doctor's objects to go", || async {
        let left = cluster
            .kubectl(ARENA, &["get", "challengeinstances,challengetemplates,pods", "-oname"])
            .await?;
        ensure!(!left.contains("kimo-doctor"), "{left}");
        Ok(is_enforced)
    })
    .await
}
