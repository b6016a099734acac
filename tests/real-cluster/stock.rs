//! Challenges as their authors write them, each with one line of profile or straight from Compose.

use anyhow::{Context, Result, bail, ensure};
use kimo_core::{ChallengeInstance, ChallengeTemplate, Phase};
use kimo_tests::{programs, workspace};
use reqwest::StatusCode;
use serde_json::json;
use tokio::process::Command;

use crate::cluster::{ARENA, Cluster, eventually};
use crate::examples::{endpoint_of, remove, verify};
use crate::ingress::{Ingress, SECURE_PORT};
use crate::instances::pod_of;
use crate::{backend, command};

pub(crate) const COMPOSE: (&str, &str) = ("docker-compose", "docker-compose=5");

/// Sets the level of Pod Security among the challenges.
pub(crate) async fn enforce(cluster: &Cluster, level: &str) -> Result<()> {
    let label = format!("pod-security.kubernetes.io/enforce={level}");
    cluster.kubectl.stdout(["label", "namespace", ARENA, &label, "--overwrite"]).await.map(drop)
}

pub(crate) async fn nginx(cluster: &Cluster) -> Result<()> {
    let endpoint = start(cluster, "nginx", "nginx").await?;
    let page = eventually(&endpoint, || backend::fetch(cluster, &endpoint, &[])).await?;
    ensure!(page == "nginx", "it served {page}");
    let as_root = backend::fetch(cluster, &format!("{endpoint}/shadow"), &[]).await;
    ensure!(format!("{as_root:?}").contains("403"), "its workers run as root: {as_root:?}");
    remove(cluster, "nginx").await
}

pub(crate) async fn socat_and_readflag(cluster: &Cluster) -> Result<()> {
    let play = async |team: &str| -> Result<String> {
        let endpoint = start(cluster, team, "socat").await?;
        let ["nc", host, port] = endpoint.split(' ').collect::<Vec<_>>()[..] else {
            bail!("its endpoint is {endpoint}");
        };
        let line = "id -un; cat /flag; /readflag /flag; exit";
        let answer = eventually(&endpoint, || backend::say(cluster, host, port, line)).await?;
        let ["ctf", refusal, flag] = answer.lines().collect::<Vec<_>>()[..] else {
            bail!("it said {answer:?}");
        };
        ensure!(refusal.contains("Permission denied"), "anyone can read the flag: {refusal}");
        verify(cluster, "socat", team, flag, &json!({"verdict": "correct"})).await?;
        remove(cluster, team).await.map(|()| flag.to_owned())
    };
    let (delta, echo) = tokio::try_join!(play("delta"), play("echo"))?;
    ensure!(delta != echo, "both teams have the flag {delta}");
    Ok(())
}

pub(crate) async fn named_user(cluster: &Cluster) -> Result<()> {
    cluster.launch("unmended", "unmended").await?;
    let advises = |it: Option<&ChallengeInstance>| {
        let message = it.and_then(|it| it.status().message.as_ref());
        message.is_some_and(|text| text.contains("security: {profile: docker}"))
    };
    cluster.wait("unmended", advises).await?;
    remove(cluster, "unmended").await?;

    let endpoint = start(cluster, "named", "named").await?;
    let ["nc", "-u", host, port] = endpoint.split(' ').collect::<Vec<_>>()[..] else {
        bail!("its endpoint is {endpoint}");
    };
    // Busybox speaks no UDP, and an instance may open no connection.
    cluster.apply(include_str!("manifests/player.yaml")).await?;
    let script = format!("echo hello | socat - UDP4:{host}:{port}");
    eventually(&endpoint, || async {
        let answer = cluster.exec("player", &["sh", "-c", &script]).await?;
        ensure!(answer.trim() == "ctf", "it said {answer:?}");
        Ok(())
    })
    .await?;
    cluster.kubectl(ARENA, &["delete", "pod/player"]).await?;
    remove(cluster, "named").await
}

pub(crate) async fn jail(cluster: &Cluster) -> Result<()> {
    let asks_for_consent = |it: Option<&ChallengeTemplate>| {
        let message = it.and_then(|it| it.status.as_ref()?.message.as_ref());
        message.is_some_and(|text| text.contains("kubectl label namespace"))
    };
    cluster.wait("jail", asks_for_consent).await?;
    enforce(cluster, "privileged").await?;
    let play = async |name| {
        let endpoint = start(cluster, name, name).await?;
        let page = eventually(&endpoint, || backend::fetch(cluster, &endpoint, &[])).await?;
        ensure!(page.trim() == "jailed", "{name} served {page}");
        remove(cluster, name).await
    };
    tokio::try_join!(play("jail"), play("proc-jail")).map(drop)
}

pub(crate) async fn compose(cluster: &Cluster, ingress: &Ingress<'_>) -> Result<()> {
    let compose = programs::find(COMPOSE.0, COMPOSE.1).await?;
    let mut import = Command::new(workspace::output_folder()?.join("kubectl-kimo"));
    import.current_dir(workspace::root()).env("PATH", compose.parent().context("no folder")?);
    import.args(["import", "tests/real-cluster/shop", "--env"]);
    import.arg(format!("IMAGE={}", cluster.images.stock("root")));
    cluster.apply(&command::stdout(&mut import).await?).await?;

    let url = start(cluster, "shop", "shop").await?;
    let expected = format!("42 items at {url} with ctf{{from_compose}}");
    let answers = || async {
        let page = ingress.get(&url, StatusCode::OK).await?;
        ensure!(page.trim() == expected, "it served {page}");
        Ok(())
    };
    eventually(&url, answers).await?;
    // nginx looks the app up only once, so it must not be told of the old pod.
    let first = cluster.instance("shop").await?;
    cluster.kubectl(ARENA, &["kimo", "restart", "shop"]).await?;
    cluster.wait_pod_gone(pod_of(&first)?).await?;
    eventually(&url, answers).await?;
    let status = cluster.kubectl(ARENA, &["kimo", "status", "shop"]).await?;
    ensure!(status.contains("shop-app") && status.contains("db"), "{status}");
    cluster.kubectl(ARENA, &["kimo", "logs", "shop", "-c", "db"]).await?;
    let exec = ["kimo", "exec", "shop", "-c", "db", "--", "cat", "/proc/1/cmdline"];
    let process = cluster.kubectl(ARENA, &exec).await?;
    ensure!(process.contains("TCP-LISTEN:6379"), "the service db runs {process:?}");

    cluster.delete_instance("shop").await?;
    eventually("all its pods to go", || async {
        let pods = cluster.pods(ARENA, "kimo.io/instance=shop").await?;
        ensure!(pods.is_empty(), "{} are left", pods.len());
        Ok(())
    })
    .await
}

/// Connects once to each of 20 `via: tls` instances, the moment that `launch --wait` returns.
pub(crate) async fn first_connections(cluster: &Cluster, ingress: &Ingress<'_>) -> Result<()> {
    let mut failures = Vec::new();
    let attempt = async |number: u32| -> Result<Result<String>> {
        let (team, tunnel) = (format!("t{number}"), ingress.tunnel(SECURE_PORT).await?);
        let launch = ["kimo", "launch", "tls", "--team", &team, "--wait"];
        let output = cluster.kubectl(ARENA, &launch).await?;
        let host = output.split_whitespace().skip_while(|word| *word != "--ssl").nth(1);
        let url = format!("https://{}", host.context(output.clone())?);
        let outcome = tunnel.get(&url, StatusCode::OK).await;
        cluster.delete_instance(&format!("tls-{team}")).await.map(|()| outcome)
    };
    for pair in 0..10 {
        let outcomes = tokio::try_join!(attempt(2 * pair), attempt(2 * pair + 1))?;
        failures.extend([outcomes.0, outcomes.1].into_iter().filter_map(Result::err));
    }
    ensure!(failures.is_empty(), "{} of 20 failed: {:#}", failures.len(), failures[0]);
    Ok(())
}

/// Launches an instance, and returns its endpoint once it runs.
async fn start(cluster: &Cluster, name: &str, template: &str) -> Result<String> {
    cluster.launch(name, template).await?;
    endpoint_of(&cluster.wait_phase(name, Phase::Running).await?)
}
