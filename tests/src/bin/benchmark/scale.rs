//! Memory, idle writes and a restart, with very many instances.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{SubsecRound, TimeDelta, Utc};
use futures::future::try_join_all;
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::{Cluster, Write};
use kube::api::ListParams;
use kube::core::{ListMeta, Request};
use kube::{Client, Resource};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, sleep_until};
use crate::usage::{self, Span};
use crate::writes;

/// Kubernetes' own controllers scan a namespace for each Deployment and each pod in it, so all in
/// one would take hours to set up.
const NAMESPACES: u16 = 10;
const RESTARTS: usize = 3;
/// Longer than a watch lasts, so that it covers the renewal of each.
const IDLE: Duration = Duration::from_secs(65);

pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let (cluster, part) = (Cluster::start().await?, size / NAMESPACES);
    let (mut last, mut at_first) = (None, None);
    for number in 1..=NAMESPACES {
        eprintln!("Launching up to {} instances", part * number);
        let mut fleet = Fleet::new(&cluster, &format!("event{number}"), "web", json!({})).await?;
        fleet.launch(&fleet.names(part), Phase::Running).await?;
        at_first = at_first.or(Some(peaks(&cluster)?));
        last = Some(fleet);
    }
    usage::settle(&cluster).await?;
    let (mut fleet, at_first) = last.zip(at_first).context("there is no fleet")?;
    let (size, began) = (part * NAMESPACES, Utc::now());
    tokio::time::sleep(IDLE).await;
    let idle = none_of(format!("Writes in {IDLE:?} idle at {size}"), &cluster, began, &[])?;
    let grown = peaks(&cluster)?;

    let (doomed, began) = (&fleet.names(part)[..RESTARTS], Utc::now());
    let restart = restarts(&cluster, &mut fleet, doomed, size).await?;
    let rewrites = none_of("Writes to others after a restart".to_owned(), &cluster, began, doomed)?;
    cluster.webhook().kill();
    cluster.webhook().start().await?;
    let restarted = peaks(&cluster)?;

    let memory = |server: usize, name: &str, limit: f64| {
        let (first, grown, restarted) = (at_first[server], grown[server], restarted[server]);
        Figure::new(
            format!("Peak resident memory of the {name} at {size}"),
            format!("{grown:.1} MiB; {restarted:.1} MiB after a restart"),
            format!("at {part}: {first:.1} MiB"),
        )
        .aiming(&format!("≤ {limit} MiB"), grown.max(restarted), Some(first), limit)
    };
    Ok(vec![idle, memory(0, "controller", 150.0), memory(1, "webhook", 20.0), restart, rewrites])
}

fn peaks(cluster: &Cluster) -> Result<[f64; 2]> {
    Ok([usage::peak_memory(cluster.controller())?, usage::peak_memory(cluster.webhook())?])
}

/// The writes since `began`, but for those that the end of the `doomed` calls for.
fn none_of(measure: String, cluster: &Cluster, began: Time, doomed: &[String]) -> Result<Figure> {
    let writes = writes::since(cluster, began)?;
    let is_due = |write: &&Write| {
        let name = write.name.split('.').next().unwrap_or_default();
        let is_count = write.resource == "challengetemplates/status";
        write.namespace == format!("event{NAMESPACES}")
            && doomed.iter().any(|doomed| is_count || doomed == name)
    };
    let count = u32::try_from(writes.iter().filter(|write| !is_due(write)).count())?;
    Ok(Figure::new(measure, count, "").aiming("0", count.into(), None, 0.0))
}

/// Each time, one deadline passes while no controller runs.
async fn restarts(
    cluster: &Cluster,
    fleet: &mut Fleet,
    doomed: &[String],
    size: u16,
) -> Result<Figure> {
    let client = cluster.control_plane().client()?;
    let (mut kimo, mut bare) = (Vec::new(), Vec::new());
    for name in doomed.chunks(1) {
        eprintln!("Timing a restart");
        cluster.controller().kill();
        let deadline = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(3);
        fleet.set_time(&name[0], "expiresAt", deadline).await?;
        bare.push(Span::of(cluster, list_all(&client)).await?);
        sleep_until(deadline).await;
        usage::settle(cluster).await?;
        let expire = async { fleet.reached(name, Phase::Expired).await.map(drop) };
        let (span, ()) = tokio::try_join!(Span::of(cluster, expire), cluster.controller().start())?;
        kimo.push(span);
        usage::settle(cluster).await?;
    }
    let measure = format!("Restart at {size}, until an overdue one expires");
    let spans = [Span::median(kimo)?, Span::median(bare)?];
    Ok(Figure::race(measure, "listing the same objects", spans, 1.5))
}

/// All kinds at once, in pages as kubectl asks for them. The objects are not decoded.
async fn list_all(client: &Client) -> Result<()> {
    try_join_all([
        list(client, ChallengeInstance::url_path(&(), None), false),
        list(client, NetworkPolicy::url_path(&(), None), false),
        list(client, Service::url_path(&(), None), false),
        list(client, Deployment::url_path(&(), None), false),
        list(client, ReplicaSet::url_path(&(), None), true),
        list(client, Pod::url_path(&(), None), false),
    ])
    .await
    .map(drop)
}

async fn list(client: &Client, path: String, only_metadata: bool) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Page {
        metadata: ListMeta,
    }
    let (requests, mut params) = (Request::new(path), ListParams::default().limit(500));
    loop {
        let request =
            if only_metadata { requests.list_metadata(&params) } else { requests.list(&params) };
        let Page { metadata } = client.request(request?).await?;
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
