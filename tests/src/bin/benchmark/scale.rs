//! The rate of launches, memory, idle writes, a restart and a failover, with very many instances.

use std::time::Duration;

use anyhow::{Context, Result};
use chrono::{SubsecRound, TimeDelta, Utc};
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
use crate::{launch, writes};

/// Kubernetes' own controllers scan a namespace for each Deployment and each pod in it, so all in
/// one would take hours to set up.
const NAMESPACES: u16 = 10;
const RESTARTS: usize = 3;
const LEASE_SECONDS: f64 = 15.0;
/// Longer than a watch lasts, so that it covers the renewal of each.
const IDLE: Duration = Duration::from_secs(65);

pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let part = size / NAMESPACES;
    let bare_when_empty = launch::least_writes(&Cluster::start().await?, part).await?;
    let cluster = Cluster::start().await?;
    let (mut last, mut at_first, mut launches) = (None, None, Vec::new());
    for number in 1..=NAMESPACES {
        eprintln!("Launching up to {} instances", part * number);
        let mut fleet = Fleet::new(&cluster, &format!("event{number}"), "web", json!({})).await?;
        launches.push(Span::of(&cluster, fleet.launch(&fleet.names(part), Phase::Running)).await?);
        at_first = at_first.or(Some(peaks(&cluster)?));
        last = Some(fleet);
        usage::settle_after_rush(&cluster).await?;
    }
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
    let failover = failover(&cluster, &mut fleet, size).await?;
    let (measure, spans) = (
        format!("The last {part} launches of {size}"),
        [launches[launches.len() - 1], launches[0]],
    );
    let rate = Figure::race(measure, &format!("the first {part}"), spans, 1.1);
    cluster.controller().start().await?;
    let spans = [launch::least_writes(&cluster, part).await?, bare_when_empty];
    let measure = format!("The least writes of {part} launches, directly, beside {size}");
    let limit = Figure::race(measure, "in an empty cluster", spans, 1.0).without_target();

    let memory = |server: usize, name: &str, limit: f64| {
        let (first, grown, restarted) = (at_first[server], grown[server], restarted[server]);
        Figure::new(
            format!("Peak resident memory of the {name} at {size}"),
            format!("{grown:.1} MiB; {restarted:.1} MiB after a restart"),
            format!("at {part}: {first:.1} MiB"),
        )
        .aiming(&format!("≤ {limit} MiB"), grown.max(restarted), Some(first), limit)
    };
    let [controller, webhook] = [memory(0, "controller", 150.0), memory(1, "webhook", 20.0)];
    Ok(vec![rate, limit, idle, controller, webhook, restart, rewrites, failover])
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
        sleep_until(deadline).await;
        // A controller lists after it has written its Lease. Only if the cluster's last write was to an
        // instance could the API server take the later pages from its cache, three times as fast.
        let other = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name[0]}});
        cluster.control_plane().kubectl().apply(&[other]).await?;
        usage::settle(cluster).await?;
        bare.push(Span::of(cluster, list_instances(&client)).await?);
        usage::settle(cluster).await?;
        let expire = async { fleet.reached(name, Phase::Expired).await.map(drop) };
        let (span, ()) = tokio::try_join!(Span::of(cluster, expire), cluster.controller().start())?;
        kimo.push(span);
        usage::settle(cluster).await?;
    }
    let measure = format!("Restart at {size}, until an overdue one expires");
    let spans = [Span::median(kimo)?, Span::median(bare)?];
    Ok(Figure::race(measure, "listing the instances", spans, 1.3))
}

/// The leader is killed, and a deadline passes while its Lease runs out.
async fn failover(cluster: &Cluster, fleet: &mut Fleet, size: u16) -> Result<Figure> {
    eprintln!("Timing a failover");
    let _standby = cluster.start_rival(&[]).await?;
    let doomed = &fleet.names(size / NAMESPACES)[RESTARTS..=RESTARTS];
    let deadline = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(5);
    fleet.set_time(&doomed[0], "expiresAt", deadline).await?;
    let killed = Utc::now();
    cluster.controller().kill();
    let seconds = (fleet.reached(doomed, Phase::Expired).await?[0] - killed).as_seconds_f64();
    let figure = Figure::new(
        format!("From SIGKILL of the leader at {size}, until an overdue one expires"),
        format!("{seconds:.2} s ({:.2}×)", seconds / LEASE_SECONDS),
        format!("the Lease: {LEASE_SECONDS} s"),
    );
    Ok(figure.aiming("≤ 1.1×", seconds, Some(LEASE_SECONDS), LEASE_SECONDS * 1.1))
}

/// In pages, as kubectl asks for them. The objects are not decoded.
async fn list_instances(client: &Client) -> Result<()> {
    #[derive(serde::Deserialize)]
    struct Page {
        metadata: ListMeta,
    }
    let requests = Request::new(ChallengeInstance::url_path(&(), None));
    let mut params = ListParams::default().limit(500);
    loop {
        let Page { metadata } = client.request(requests.list(&params)?).await?;
        params.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if params.continue_token.is_none() {
            return Ok(());
        }
    }
}
