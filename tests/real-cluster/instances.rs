//! Launching instances, and following them through watches.

use std::fmt::Debug;
use std::pin::pin;

use anyhow::{Context, Result, bail, ensure};
use futures::StreamExt;
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::Pod;
use kimo_core::{ChallengeInstance, Phase};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::backend;
use crate::cluster::{ARENA, Cluster, PATIENCE, eventually};

impl Cluster {
    /// Launches an instance for a team of the same name. It is kept as a record when it ends.
    pub(crate) async fn launch(&self, name: &str, template: &str) -> Result<()> {
        self.launch_in(ARENA, name, template).await
    }

    pub(crate) async fn launch_in(
        &self,
        namespace: &str,
        name: &str,
        template: &str,
    ) -> Result<()> {
        let instance = json!({
            "apiVersion": "kimo.kimo.io/v1alpha1",
            "kind": "ChallengeInstance",
            "metadata": {"name": name, "namespace": namespace},
            "spec": {"templateRef": template, "team": name, "lifecycle": {"shutdownPolicy": "Retain"}},
        });
        self.kubectl.apply(&[instance]).await
    }

    pub(crate) async fn instance(&self, name: &str) -> Result<ChallengeInstance> {
        Ok(Api::namespaced(self.client.clone(), ARENA).get(name).await?)
    }

    pub(crate) async fn delete_instance(&self, name: &str) -> Result<()> {
        self.kubectl(ARENA, &["delete", "challengeinstance", name, "--timeout=150s"])
            .await
            .map(drop)
    }

    pub(crate) async fn wait_phase(&self, name: &str, phase: Phase) -> Result<ChallengeInstance> {
        let reached = |now: Option<&ChallengeInstance>| now.is_some_and(|it| it.phase() == phase);
        let instance = self.wait(name, reached).await;
        instance.with_context(|| format!("{name} is not {phase}"))?.context("it is gone")
    }

    /// Waits until an object among the challenges, or its absence, is as wanted.
    pub(crate) async fn wait<K>(
        &self,
        name: &str,
        wanted: impl Fn(Option<&K>) -> bool,
    ) -> Result<Option<K>>
    where
        K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
        K: Clone + Debug + DeserializeOwned + Send + 'static,
    {
        let api = Api::<K>::namespaced(self.client.clone(), ARENA);
        let versions = watcher::watch_object(api, name).default_backoff();
        let mut versions = pin!(versions.take_until(tokio::time::sleep(PATIENCE)));
        let mut last = None;
        while let Some(version) = versions.next().await {
            match version {
                Ok(version) if wanted(version.as_ref()) => return Ok(version),
                other => last = Some(other),
            }
        }
        bail!("waited {PATIENCE:?} for {name}, and last saw {last:?}")
    }

    /// A kubelet lets a deleted pod go only once its containers have stopped.
    pub(crate) async fn wait_pod_gone(&self, name: &str) -> Result<()> {
        self.wait::<Pod>(name, |pod| pod.is_none()).await.map(drop)
    }

    /// Waits until a `web` instance is Running and its own pod answers at its endpoint.
    pub(crate) async fn wait_serving(&self, name: &str) -> Result<ChallengeInstance> {
        let instance = self.wait_phase(name, Phase::Running).await?;
        let endpoint = instance.status().endpoint.as_deref().context("it has no endpoint")?;
        // DNS and the proxy's rules follow a pod's readiness by a moment.
        let answer = eventually(endpoint, || backend::fetch(self, endpoint, &[])).await?;
        ensure!(answer.trim() == pod_of(&instance)?, "{endpoint} is served by {answer}");
        Ok(instance)
    }
}

pub(crate) fn pod_of(instance: &ChallengeInstance) -> Result<&str> {
    instance.status().pod_name.as_deref().context("the instance names no pod")
}
