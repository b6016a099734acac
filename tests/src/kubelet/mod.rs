//! A stand-in for the kubelet. It runs no container: it only writes the status of KIMO's pods.

mod status;

use std::thread::{self, JoinHandle};
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use futures::StreamExt;
use k8s_openapi::api::core::v1::{Namespace, Pod};
use kimo_core::keys::UID_LABEL;
use kube::api::{Patch, PatchParams};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Client, ResourceExt};
use serde_json::json;
use tokio::sync::oneshot;

pub use status::PodState;

use crate::ControlPlane;

/// New pods in a namespace with this label stay Pending, until [`report`] says otherwise.
pub const MANUAL_LABEL: &str = "test.kimo.io/manual-pods";

const CONCURRENT_PODS: usize = 16;

/// Makes each new pod of an instance Ready, until it is dropped.
pub(crate) struct Kubelet {
    running: Option<(oneshot::Sender<()>, JoinHandle<()>)>,
}

impl Kubelet {
    /// Runs on a thread of its own, so that it outlives the caller's runtime.
    pub(crate) fn start(control_plane: &ControlPlane) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let client = {
            let _inside = runtime.enter();
            Client::try_from(control_plane.config())?
        };
        let (stop, stopped) = oneshot::channel();
        let thread = thread::Builder::new().name("kubelet".into()).spawn(move || {
            runtime.spawn(run(client));
            let _ = runtime.block_on(stopped);
        })?;
        Ok(Self { running: Some((stop, thread)) })
    }
}

impl Drop for Kubelet {
    fn drop(&mut self) {
        if let Some((stop, thread)) = self.running.take() {
            drop(stop);
            let _ = thread.join();
        }
    }
}

/// Writes the status that a kubelet would report for a pod in `state`.
pub async fn report(client: &Client, pod: &Pod, state: &PodState) -> Result<Pod> {
    let pods = pods_beside(client, pod);
    let name = pod.name_any();
    // Restart counts and transition times carry on from the latest status.
    let latest = pods.get(&name).await?;
    let status = status::of(&latest, state, Utc::now());
    let patch = Patch::Merge(json!({"metadata": {"uid": pod.uid()}, "status": status}));
    let written = pods.patch_status(&name, &PatchParams::default(), &patch).await;
    written.with_context(|| format!("cannot report pod {name} as {state:?}"))
}

async fn run(client: Client) {
    let selection = watcher::Config::default().labels(UID_LABEL);
    watcher(Api::<Pod>::all(client.clone()), selection)
        .default_backoff()
        .applied_objects()
        .filter_map(|pod| async { pod.ok().filter(is_new) })
        .for_each_concurrent(CONCURRENT_PODS, |pod| {
            let client = &client;
            async move {
                while start(client, &pod).await.is_err_and(|error| !is_outdated(&error)) {
                    tokio::time::sleep(Duration::from_millis(500)).await;
                }
            }
        })
        .await;
}

fn is_new(pod: &Pod) -> bool {
    pod.metadata.deletion_timestamp.is_none()
        && pod.status.as_ref().is_none_or(|status| status.conditions.is_none())
}

/// The pod is gone, or has changed and so will come by again.
fn is_outdated(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.is_not_found() || status.is_conflict())
}

async fn start(client: &Client, pod: &Pod) -> kube::Result<()> {
    // A cache of namespaces could miss a label that was set just before the pod was made.
    let namespaces = Api::<Namespace>::all(client.clone());
    let namespace = namespaces.get(&pod.namespace().unwrap_or_default()).await?;
    if namespace.labels().contains_key(MANUAL_LABEL) {
        return Ok(());
    }
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": pod.resource_version()},
        "status": status::of(pod, &PodState::Ready, Utc::now()),
    }));
    pods_beside(client, pod).patch_status(&pod.name_any(), &PatchParams::default(), &patch).await?;
    Ok(())
}

fn pods_beside(client: &Client, pod: &Pod) -> Api<Pod> {
    Api::namespaced(client.clone(), &pod.namespace().unwrap_or_default())
}
