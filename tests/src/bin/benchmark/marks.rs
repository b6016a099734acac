//! Marked ConfigMaps: how late they are deleted, and how much memory they take.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use chrono::{SubsecRound, TimeDelta, Utc};
use futures::StreamExt;
use futures::future::try_join_all;
use k8s_openapi::api::core::v1::ConfigMap;
use kimo_core::keys::{EXPIRES_AT_MARK, TTL_MARK};
use kimo_core::time::{self, Time};
use kimo_tests::Cluster;
use kube::api::{DeleteParams, PostParams, Preconditions};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::figure::Figure;
use crate::fleet::{NAMESPACE, concurrently, sleep_until};
use crate::sample::Sample;
use crate::usage;

/// How many objects share each deadline. Deadlines are a second apart.
const PER_SECOND: u16 = 3;
/// From a deadline to that of the bare deletes, so that they have the same load but not each other's.
const OFFBEAT: TimeDelta = TimeDelta::milliseconds(500);
/// How long the watch may be silent while a deletion is awaited.
const SILENCE: Duration = Duration::from_mins(1);
const LATENESS_FACTOR: f64 = 2.0;
const UNMARKED_PER_MARKED: u32 = 5;
const MEMORY_LIMIT_MIB: f64 = 60.0;

/// How long after its deadline a watcher sees a marked object deleted.
pub(crate) async fn lateness(count: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start_with_expiry().await?;
    let api = config_maps(&cluster)?;
    let (_watch, mut deletions) = watch_deletions(&api);
    let mut unmarked = Vec::new();
    for number in 0..count {
        unmarked.push(create(&api, &format!("bare-{number}"), json!({})).await?);
    }
    usage::settle(&cluster).await?;

    eprintln!("Timing the deletion of {count} marked ConfigMaps");
    // This leaves time to create them.
    let first = Utc::now().trunc_subsecs(0) + TimeDelta::seconds(10 + i64::from(count / 50));
    let deadline = |number: u16| first + TimeDelta::seconds((number / PER_SECOND).into());
    concurrently(0..count, async |number| {
        let mark = json!({EXPIRES_AT_MARK: time::format(deadline(number))});
        create(&api, &format!("marked-{number}"), mark).await.map(drop)
    })
    .await?;
    try_join_all(
        (0..count)
            .zip(&unmarked)
            .map(|(number, object)| delete_at(&api, object, deadline(number) + OFFBEAT)),
    )
    .await?;

    let mut seen = HashMap::new();
    while seen.len() < usize::from(count) * 2 {
        let next = tokio::time::timeout(SILENCE, deletions.recv()).await.ok().flatten();
        let (name, at) = next.context("some ConfigMaps were never deleted")?;
        seen.insert(name, at);
    }
    let sample = |prefix: &str, offset: TimeDelta| {
        let late =
            |number| Some(*seen.get(&format!("{prefix}-{number}"))? - deadline(number) - offset);
        let times: Vec<_> = (0..count).filter_map(late).collect();
        ensure!(
            times.iter().all(|late| *late >= TimeDelta::zero()),
            "a ConfigMap was deleted early"
        );
        Sample::new(times)
    };
    let (kimo, bare) = (sample("marked", TimeDelta::zero())?, sample("bare", OFFBEAT)?);
    let measure = "A marked object's deadline to its deletion".to_owned();
    Ok(vec![Figure::compare(
        measure,
        "a bare conditional delete",
        [&kimo, &bare],
        99,
        LATENESS_FACTOR,
    )])
}

/// What marked objects, and the unmarked ones that it must watch with them, add to the controller.
pub(crate) async fn memory(marked: u16) -> Result<Vec<Figure>> {
    let cluster = Cluster::start_with_expiry().await?;
    let (api, unmarked) = (config_maps(&cluster)?, u32::from(marked) * UNMARKED_PER_MARKED);
    let settled_peak = async || {
        usage::settle(&cluster).await?;
        usage::peak_memory(cluster.controller())
    };
    let empty = settled_peak().await?;

    eprintln!("Creating {unmarked} unmarked ConfigMaps");
    concurrently(0..unmarked, async |number| {
        create(&api, &format!("bare-{number}"), json!({})).await.map(drop)
    })
    .await?;
    let before_marks = settled_peak().await?;

    eprintln!("Creating {marked} marked ConfigMaps");
    concurrently(0..marked, async |number| {
        create(&api, &format!("marked-{number}"), json!({TTL_MARK: "7d"})).await.map(drop)
    })
    .await?;
    wait_accepted(&cluster, marked).await?;
    let grown = settled_peak().await?;

    cluster.controller().kill();
    cluster.controller().start().await?;
    wait_accepted(&cluster, marked).await?;
    let restarted = settled_peak().await?;

    let added = grown.max(restarted) - empty;
    let figure = Figure::new(
        format!("The controller's memory, {marked} marked among {unmarked} unmarked"),
        format!("+{added:.1} MiB: {grown:.1} MiB; {restarted:.1} MiB after a restart"),
        format!("with none: {empty:.1} MiB; with the unmarked alone: {before_marks:.1} MiB"),
    );
    Ok(vec![figure.aiming(&format!("≤ +{MEMORY_LIMIT_MIB} MiB"), added, None, MEMORY_LIMIT_MIB)])
}

fn config_maps(cluster: &Cluster) -> Result<Api<ConfigMap>> {
    Ok(Api::namespaced(cluster.control_plane().client()?, NAMESPACE))
}

async fn create(api: &Api<ConfigMap>, name: &str, annotations: Value) -> Result<ConfigMap> {
    let object = serde_json::from_value(json!({
        "metadata": {"name": name, "labels": {"app": "preview"}, "annotations": annotations},
        "data": {"url": "https://preview.example.org"},
    }))?;
    Ok(api.create(&PostParams::default(), &object).await?)
}

/// The least that an expiry could take: a timer, and a delete of this very version.
async fn delete_at(api: &Api<ConfigMap>, object: &ConfigMap, moment: Time) -> Result<()> {
    let only_if = Preconditions { uid: object.uid(), resource_version: object.resource_version() };
    sleep_until(moment).await;
    api.delete(&object.name_any(), &DeleteParams::background().preconditions(only_if)).await?;
    Ok(())
}

/// The name of each ConfigMap that is deleted and when that was seen, for as long as the task is held.
fn watch_deletions(api: &Api<ConfigMap>) -> (JoinSet<()>, mpsc::UnboundedReceiver<(String, Time)>) {
    let ((seen, deletions), mut task) = (mpsc::unbounded_channel(), JoinSet::new());
    let events = watcher(api.clone(), watcher::Config::default().labels("app=preview"));
    task.spawn(events.default_backoff().for_each(move |event| {
        if let Ok(watcher::Event::Delete(object)) = event {
            let _ = seen.send((object.name_any(), Utc::now()));
        }
        async {}
    }));
    (task, deletions)
}

/// Waits until the controller has a timer for each marked object, so that the memory is that of them all.
async fn wait_accepted(cluster: &Cluster, count: u16) -> Result<()> {
    let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
    let url = format!("{}/metrics", cluster.controller_admin_url());
    let wanted = format!(r#"kimo_marked_objects{{kind="configmaps",state="accepted"}} {count}"#);
    for _ in 0..600 {
        if client.get(&url).send().await?.text().await?.lines().any(|line| line == wanted) {
            return Ok(());
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    bail!("the controller has not counted {count} marked ConfigMaps after ten minutes")
}
