//! The challenges in `manifests/examples/challenges`, played as a team would play them.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::workspace;
use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::backend;
use crate::cluster::{ARENA, Cluster, eventually};
use crate::ingress::{DOMAIN, Ingress};
use crate::instances::pod_of;

const PUBLIC_IMAGE: &str = "busybox:1.37";

pub(crate) async fn web(cluster: &Cluster, ingress: &Ingress<'_>) -> Result<()> {
    apply(cluster, "web.yaml").await?;
    let play = async |team: &str| -> Result<(String, String)> {
        cluster.launch(team, "robots").await?;
        let url = endpoint_of(&cluster.wait_phase(team, Phase::Running).await?)?;
        ensure!(url.starts_with("https://") && url.ends_with(DOMAIN), "its endpoint is {url}");
        let draft = format!("{url}/draft.txt");
        let flag = eventually(&draft, || ingress.get(&draft, StatusCode::OK)).await?;
        Ok((url, flag.trim().to_owned()))
    };
    let ((url, alpha), (_, bravo)) = tokio::try_join!(play("alpha"), play("bravo"))?;
    ensure!(alpha.starts_with("ctf{") && alpha != bravo, "the flags are {alpha} and {bravo}");
    ingress.get(&format!("https://robots.{DOMAIN}/draft.txt"), StatusCode::NOT_FOUND).await?;
    let plain = format!("{}/draft.txt", url.replace("https:", "http:"));
    ingress.tunnel(8000).await?.get(&plain, StatusCode::NOT_FOUND).await?;

    let verdicts = async || {
        let correct = json!({"verdict": "correct"});
        verify(cluster, "robots", "alpha", &alpha, &correct).await?;
        verify(cluster, "robots", "bravo", &bravo, &correct).await?;
        let shared = json!({"verdict": "other_team", "team": "alpha"});
        verify(cluster, "robots", "bravo", &alpha, &shared).await?;
        verify(cluster, "robots", "alpha", "ctf{guess}", &json!({"verdict": "wrong"})).await
    };
    verdicts().await?;

    // One at a time, since Traefik drops the certificate with the last Ingress that names it.
    remove(cluster, "alpha").await?;
    eventually("the route to go", || ingress.get(&url, StatusCode::NOT_FOUND)).await?;
    failing_sidecar(cluster, "bravo").await?;
    remove(cluster, "bravo").await?;
    verdicts().await
}

async fn failing_sidecar(cluster: &Cluster, name: &str) -> Result<()> {
    let instance = cluster.instance(name).await?;
    let unready = ["exec", pod_of(&instance)?, "--container=editor", "--", "rm", "/tmp/published"];
    cluster.kubectl(ARENA, &unready).await?;
    let unhealthy = cluster.wait_phase(name, Phase::Unhealthy).await?;
    let status = unhealthy.status();
    let is_named = status.message.as_deref().is_some_and(|it| it.contains("sidecar editor"));
    ensure!(is_named && status.reason.as_deref() == Some("ProbeFailing"), "{status:?}");
    Ok(())
}

pub(crate) async fn pwn(cluster: &Cluster) -> Result<()> {
    let team = "charlie";
    apply(cluster, "pwn.yaml").await?;
    cluster.launch(team, "notes").await?;
    let endpoint = endpoint_of(&cluster.wait_phase(team, Phase::Running).await?)?;
    let ["nc", host, port] = endpoint.split(' ').collect::<Vec<_>>()[..] else {
        bail!("its endpoint is {endpoint}");
    };
    ensure!(host == cluster.node_address().await?, "its endpoint is {endpoint}");

    let answer = eventually(&endpoint, || backend::say(cluster, host, port, "../../flag")).await?;
    let flag = answer.lines().last().context("it said nothing")?;
    verify(cluster, "notes", team, flag, &json!({"verdict": "correct"})).await?;
    remove(cluster, team).await
}

pub(crate) async fn job(cluster: &Cluster) -> Result<()> {
    let (name, team) = ("quiz-alpha", "alpha");
    apply(cluster, "job.yaml").await?;
    cluster.wait_phase(name, Phase::Finished).await?;

    let logs = cluster.kubectl(ARENA, &["kimo", "logs", name]).await?;
    let flag = logs.lines().find_map(|line| line.strip_prefix("Right: "));
    let flag = flag.with_context(|| format!("its logs are {logs:?}"))?;
    verify(cluster, "quiz", team, flag, &json!({"verdict": "correct"})).await?;
    remove(cluster, name).await
}

/// Applies an example as it is but for its image.
async fn apply(cluster: &Cluster, file: &str) -> Result<()> {
    let path = format!("manifests/examples/challenges/{file}");
    cluster.kubectl(ARENA, &["kimo", "validate", "--filename", &path]).await?;
    let text = fs::read_to_string(workspace::root().join(&path))?;
    ensure!(text.contains(PUBLIC_IMAGE), "{path} does not run {PUBLIC_IMAGE}");
    cluster.apply(&text.replace(PUBLIC_IMAGE, &cluster.images.busybox())).await
}

pub(crate) async fn verify(
    cluster: &Cluster,
    template: &str,
    team: &str,
    flag: &str,
    expected: &Value,
) -> Result<()> {
    let submission = json!({"template": template, "team": team, "flag": flag});
    let verdict = backend::post(cluster, "flags/verify", &submission).await?;
    ensure!(serde_json::from_str::<Value>(&verdict)? == *expected, "{submission} is {verdict}");
    Ok(())
}

pub(crate) async fn remove(cluster: &Cluster, name: &str) -> Result<()> {
    let instance = cluster.instance(name).await?;
    cluster.delete_instance(name).await?;
    cluster.wait_pod_gone(pod_of(&instance)?).await
}

pub(crate) fn endpoint_of(instance: &ChallengeInstance) -> Result<String> {
    instance.status().endpoint.clone().context("the instance has no endpoint")
}
