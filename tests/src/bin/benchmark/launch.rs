//! How long it takes until many instances that are launched together all run.

use std::collections::HashSet;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use k8s_openapi::api::apps::v1::Deployment;
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::Phase;
use kimo_tests::Cluster;
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams, PostParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::figure::Figure;
use crate::fleet::{Fleet, NAMESPACE, concurrently};
use crate::usage::Span;

pub(crate) async fn run(size: u16) -> Result<Vec<Figure>> {
    let kimo = by_kimo(size).await?;
    let bare = by_hand(&Cluster::start().await?, size, Writes::Children).await?;
    let least = least_writes(&Cluster::start().await?, size).await?;
    let measure = format!("{size} launches, until all are Running");
    let limit = Figure::race(measure.clone(), "their least writes, directly", [kimo, least], 1.0)
        .without_target();
    Ok(vec![Figure::race(measure, "creating their children directly", [kimo, bare], 1.1), limit])
}

/// How long a bare client takes for `size` launches. The cluster's controller must be running, to
/// launch a model, and is left stopped.
pub(crate) async fn least_writes(cluster: &Cluster, size: u16) -> Result<Span> {
    by_hand(cluster, size, Writes::ChildrenAndInstance).await
}

/// What the bare client writes for each launch.
#[derive(Clone, Copy, PartialEq)]
enum Writes {
    /// With an ordinary Service, which has a cluster IP.
    Children,
    /// The least that any controller must: the instance, its children with a headless Service, and
    /// the statuses Creating and Running.
    ChildrenAndInstance,
}

async fn by_kimo(size: u16) -> Result<Span> {
    let cluster = Cluster::start().await?;
    let mut fleet = Fleet::new(&cluster, NAMESPACE, "web", json!({})).await?;
    eprintln!("Timing {size} launches");
    Span::of(&cluster, fleet.launch(&fleet.names(size), Phase::Running)).await
}

/// Copies the children of a real instance, so that they are the same but for having no owner.
async fn by_hand(cluster: &Cluster, size: u16, writes: Writes) -> Result<Span> {
    let client = cluster.control_plane().client()?;
    let (fleet, names) = Box::pin(Fleet::running(cluster, 1)).await?;
    let (model, instance) = (&names[0], fleet.api.get(&names[0]).await?);
    let uid = instance.uid().unwrap_or_default();
    cluster.controller().kill();

    let mut children = Vec::new();
    for kind in [
        ApiResource::erase::<NetworkPolicy>(&()),
        ApiResource::erase::<Service>(&()),
        ApiResource::erase::<Deployment>(&()),
    ] {
        let api = Api::<DynamicObject>::namespaced_with(client.clone(), NAMESPACE, &kind);
        let mut child = json!(api.get(model).await?);
        let assigned = json!({
            "metadata": {"uid": null, "resourceVersion": null, "ownerReferences": null, "managedFields": null},
            "status": null,
        });
        json_patch::merge(&mut child, &assigned);
        if writes == Writes::Children {
            let headless =
                json!({"clusterIP": null, "clusterIPs": null, "publishNotReadyAddresses": null});
            json_patch::merge(&mut child["spec"], &headless);
        }
        children.push((api, child.to_string()));
    }
    let create = concurrently(0..size, async |number| {
        let name = format!("copy{number}");
        if writes == Writes::ChildrenAndInstance {
            fleet.create(&name).await?;
        }
        for (api, child) in &children {
            let copy = serde_json::from_str(&child.replace(model, &name).replace(&uid, &name))?;
            api.create(&PostParams::default(), &copy).await?;
        }
        if writes == Writes::ChildrenAndInstance {
            for phase in [Phase::Creating, Phase::Running] {
                let mut patch = json!({"status": instance.status});
                patch["status"]["phase"] = json!(phase);
                fleet
                    .api
                    .patch_status(&name, &PatchParams::default(), &Patch::Merge(patch))
                    .await?;
            }
        }
        Ok(())
    });
    eprintln!("Timing {size} sets of children");
    let both = async { tokio::try_join!(create, pods_run(&client, usize::from(size) + 1)) };
    Box::pin(Span::of(cluster, async { both.await.map(drop) })).await
}

async fn pods_run(client: &Client, count: usize) -> Result<()> {
    let config = watcher::Config::default().fields("status.phase=Running");
    let pods = watcher(Api::<Pod>::namespaced(client.clone(), NAMESPACE), config);
    let (mut pods, mut running) = (pin!(pods.applied_objects()), HashSet::new());
    while running.len() < count {
        let next = tokio::time::timeout(Duration::from_mins(3), pods.next()).await;
        ensure!(next.is_ok(), "only {} pods run", running.len());
        running.insert(next?.context("the watch has ended")??.name_any());
    }
    Ok(())
}
