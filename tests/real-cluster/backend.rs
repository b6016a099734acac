//! A scoring backend's view of KIMO, from a pod: the REST API and the events.

use anyhow::{Context, Result, ensure};
use kimo_core::ChallengeInstance;
use serde_json::{Value, json};

use crate::cluster::{ARENA, Cluster, SYSTEM, eventually};
use crate::instances::pod_of;

pub(crate) const API_KEY: &str = "a-key-for-a-cluster-that-is-thrown-away";
const POD: &str = "backend";

pub(crate) async fn start(cluster: &Cluster) -> Result<()> {
    cluster.create_namespace(ARENA).await?;
    cluster.apply(include_str!("manifests/backend.yaml")).await?;
    let ready = ["wait", "pod", POD, "--for=condition=Ready", "--timeout=150s"];
    cluster.kubectl(ARENA, &ready).await.map(drop)
}

/// Makes an HTTP request from inside the cluster. `options` are those of busybox's `wget`.
pub(crate) async fn fetch(cluster: &Cluster, address: &str, options: &[&str]) -> Result<String> {
    let url = format!("http://{address}");
    // Unlike wget's -T, this also bounds the lookup of the name.
    let wget = ["timeout", "5", "wget", "-q", "-O", "-"];
    cluster.exec(POD, &[&wget, options, &[&url]].concat()).await
}

/// Sends one line to a TCP port from inside the cluster, and returns all that is answered.
pub(crate) async fn say(cluster: &Cluster, host: &str, port: &str, line: &str) -> Result<String> {
    let script = r#"echo "$3" | timeout 5 nc "$1" "$2""#;
    cluster.exec(POD, &["sh", "-c", script, "sh", host, port, line]).await
}

pub(crate) async fn await_api(cluster: &Cluster) -> Result<()> {
    let health = api("health");
    eventually("the API to answer", || fetch(cluster, &health, &[])).await.map(drop)
}

pub(crate) async fn post(cluster: &Cluster, route: &str, body: &Value) -> Result<String> {
    let key = format!("Authorization: Bearer {API_KEY}");
    fetch(cluster, &api(route), &["--header", &key, "--post-data", &body.to_string()]).await
}

fn api(route: &str) -> String {
    format!("kimo-api.{SYSTEM}.svc/api/v1/{route}")
}

pub(crate) async fn launch_and_hear(cluster: &Cluster) -> Result<()> {
    // A name that only the search path of the pod's resolver completes.
    let url = format!("http://{POD}.{ARENA}.svc:8080/cgi-bin/events");
    post(cluster, "webhooks/configure", &json!({"url": url, "secret": API_KEY})).await?;
    let launched = post(cluster, "instances", &json!({"template": "web", "team": "api"})).await?;
    let launched: ChallengeInstance = serde_json::from_str(&launched)?;
    let name = launched.metadata.name.context("the API named no instance")?;
    let instance = cluster.wait_serving(&name).await?;

    cluster.kubectl(ARENA, &["kimo", "set-expiry", &name, "--ttl=2s"]).await?;
    cluster.wait::<ChallengeInstance>(&name, |it| it.is_none()).await?;
    cluster.wait_pod_gone(pod_of(&instance)?).await?;

    eventually("the receiver to hear of its start and its end", || async {
        let log = cluster.exec(POD, &["cat", "/tmp/events"]).await?;
        let events = log.lines().map(serde_json::from_str).collect::<Result<Vec<Value>, _>>()?;
        for kind in ["instance.running", "instance.expired"] {
            let heard = events.iter().any(|it| it["instance"] == name && it["type"] == kind);
            ensure!(heard, "there is no {kind} in:\n{log}");
        }
        Ok(())
    })
    .await
}
