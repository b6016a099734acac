//! The lives of challenges whose containers really run.

use anyhow::{Context, Result, ensure};
use chrono::TimeDelta;
use kimo_core::{ChallengeInstance, Phase};
use serde_json::json;

use crate::backend;
use crate::cluster::{ARENA, Cluster};
use crate::instances::pod_of;

pub(crate) async fn web(cluster: &Cluster) -> Result<()> {
    let name = "web";
    cluster.launch(name, "web").await?;
    let instance = cluster.wait_serving(name).await?;
    let pod = pod_of(&instance)?;

    cluster.exec(pod, &["rm", "/tmp/healthy"]).await?;
    cluster.wait_phase(name, Phase::Unhealthy).await?;
    cluster.exec(pod, &["touch", "/tmp/healthy"]).await?;
    let recovered = cluster.wait_serving(name).await?;
    ensure!(pod_of(&recovered)? == pod, "a failing probe replaced the pod");

    let address =
        cluster.kubectl(ARENA, &["get", "pod", pod, "-o=jsonpath={.status.podIP}"]).await?;
    let address = std::net::SocketAddr::new(address.parse()?, 8080).to_string();
    ensure!(backend::fetch(cluster, &address, &[]).await?.trim() == pod);

    cluster.kubectl(ARENA, &["kimo", "set-expiry", name, "--ttl=15s"]).await?;
    let first = cluster.wait_phase(name, Phase::Expiring).await?.status().expires_at;
    let extended = first.context("it has no deadline")? + TimeDelta::seconds(5);
    cluster.kubectl(ARENA, &["kimo", "extend", name, "--by=5s"]).await?;

    let expired = cluster.wait_phase(name, Phase::Expired).await?;
    let status = expired.status();
    ensure!(status.expires_at == Some(extended), "not extended to {extended}: {status:?}");
    let ready = status.conditions.iter().find(|it| it.r#type == "Ready").context("no condition")?;
    let ended = ready.last_transition_time.context("the condition has no time")?;
    ensure!(ended >= extended, "it ended at {ended}, before {extended}");

    cluster.wait_pod_gone(pod).await?;
    // Another pod may have the address by now.
    let answer = backend::fetch(cluster, &address, &[]).await;
    ensure!(!answer.is_ok_and(|it| it.trim() == pod), "the container still answers");
    Ok(())
}

pub(crate) async fn run_to_completion(cluster: &Cluster) -> Result<()> {
    let name = "grader";
    cluster.launch(name, "grader").await?;
    let instance = cluster.wait_phase(name, Phase::Running).await?;
    let pod = pod_of(&instance)?;

    // The container may end, and take this command with it, before the command has returned.
    let finish = cluster.exec(pod, &["touch", "/tmp/finish"]).await;
    let finished = cluster.wait_phase(name, Phase::Finished).await;
    finished.with_context(|| format!("telling it to finish gave {finish:?}"))?;
    let logs = cluster.kubectl(ARENA, &["kimo", "logs", name]).await?;
    ensure!(logs.contains("graded"), "its logs are {logs:?}");

    // Set only now, so that no slow machine misses the phase above.
    let lifecycle = json!({"ttlSecondsAfterFinished": 3, "shutdownPolicy": "Delete"});
    let patch = json!({"spec": {"lifecycle": lifecycle}}).to_string();
    let args = ["patch", "challengeinstance", name, "--type=merge", "--patch", &patch];
    cluster.kubectl(ARENA, &args).await?;
    cluster.wait::<ChallengeInstance>(name, |it| it.is_none()).await?;
    cluster.wait_pod_gone(pod).await
}

pub(crate) async fn missing_image(cluster: &Cluster) -> Result<()> {
    cluster.launch("missing", "missing").await?;
    let failed = cluster.wait_phase("missing", Phase::Failed).await?;
    let status = failed.status();
    let message = status.message.as_deref().unwrap_or_default();
    ensure!(status.reason.as_deref() == Some("StartupTimeout"), "{status:?}");
    ensure!(message.contains("pull") && message.contains("localhost/kimo-missing:1"), "{status:?}");
    Ok(())
}
