//! The instances of one template, and one watch that timestamps all that happens to them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result};
use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use kimo_core::keys::CHALLENGE_LABEL;
use kimo_core::time::{self, Time};
use kimo_core::{ChallengeInstance, Phase};
use kimo_tests::Cluster;
use kube::api::{Patch, PatchParams, PostParams};
use kube::runtime::watcher::Event;
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, ResourceExt};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::task::JoinSet;

use crate::usage;

pub(crate) const NAMESPACE: &str = "default";
/// How many calls a client of the benchmark makes at once: as many as `kubectl kimo` does.
const CONCURRENT_CALLS: usize = 16;
/// How long the watch may be silent while something is awaited.
const SILENCE: Duration = Duration::from_mins(3);

/// When the watch saw which instance, and in what state. A deleted one has none.
type Observation = (Time, String, Option<ChallengeInstance>);

pub(crate) struct Fleet {
    pub(crate) api: Api<ChallengeInstance>,
    template: String,
    /// The `ttlOverride` that instances are created with.
    pub(crate) ttl_override: Option<&'static str>,
    observations: mpsc::UnboundedReceiver<Observation>,
    _watch: JoinSet<()>,
}

impl Fleet {
    /// Creates a template of a small web challenge, with `changes` to its spec, and no instance yet.
    pub(crate) async fn new(
        cluster: &Cluster,
        namespace: &str,
        template: &str,
        changes: Value,
    ) -> Result<Self> {
        let mut spec = json!({"ttl": "8h", "container": {
            "image": "example.org/web:1",
            "ports": [{"name": "http", "containerPort": 8080, "expose": true}],
        }});
        json_patch::merge(&mut spec, &changes);
        let objects = [
            json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}}),
            json!({
                "apiVersion": "kimo.kimo.io/v1alpha1",
                "kind": "ChallengeTemplate",
                "metadata": {"name": template, "namespace": namespace},
                "spec": spec,
            }),
        ];
        cluster.control_plane().kubectl().apply(&objects).await?;

        let api: Api<ChallengeInstance> =
            Api::namespaced(cluster.control_plane().client()?, namespace);
        let config = watcher::Config::default().labels(&format!("{CHALLENGE_LABEL}={template}"));
        let ((seen, observations), mut watch) = (mpsc::unbounded_channel(), JoinSet::new());
        watch.spawn(watcher(api.clone(), config).default_backoff().for_each(move |event| {
            let _ = match event {
                Ok(Event::Apply(it) | Event::InitApply(it)) => {
                    seen.send((Utc::now(), it.name_any(), Some(it)))
                }
                Ok(Event::Delete(it)) => seen.send((Utc::now(), it.name_any(), None)),
                _ => Ok(()),
            };
            async {}
        }));
        let template = template.to_owned();
        Ok(Self { api, template, ttl_override: None, observations, _watch: watch })
    }

    /// Launches `size` instances, and returns their names once all run and the cluster is calm.
    pub(crate) async fn running(cluster: &Cluster, size: u16) -> Result<(Self, Vec<String>)> {
        let mut fleet = Self::new(cluster, NAMESPACE, "web", json!({})).await?;
        let names = fleet.fill(cluster, size).await?;
        Ok((fleet, names))
    }

    /// Launches so many instances, and returns their names once the cluster is idle again.
    pub(crate) async fn fill(&mut self, cluster: &Cluster, size: u16) -> Result<Vec<String>> {
        eprintln!("Launching {size} instances");
        let names = self.names(size);
        self.launch(&names, Phase::Running).await?;
        usage::settle_after_rush(cluster).await?;
        Ok(names)
    }

    pub(crate) fn names(&self, count: u16) -> Vec<String> {
        (0..count).map(|number| format!("{}-team{number}", self.template)).collect()
    }

    pub(crate) async fn create(&self, name: &str) -> Result<()> {
        let spec = serde_json::from_value(json!({"templateRef": self.template, "team": name}))?;
        let mut instance = ChallengeInstance::new(name, spec);
        instance.spec.ttl_override = self.ttl_override.map(str::to_owned);
        // So that the watch has the same work when no webhook stamps it.
        instance.labels_mut().insert(CHALLENGE_LABEL.to_owned(), self.template.clone());
        self.api.create(&PostParams::default(), &instance).await?;
        Ok(())
    }

    /// Creates instances, and returns once each has reached `phase`.
    pub(crate) async fn launch(&mut self, names: &[String], phase: Phase) -> Result<()> {
        concurrently(names, async |name| self.create(name).await).await?;
        self.reached(names, phase).await.map(drop)
    }

    /// Puts `time` in `field`, a path in the spec with dots. It replaces the `ttlOverride`, if it is `extendedUntil`.
    pub(crate) async fn set_time(&self, name: &str, field: &str, time: Time) -> Result<()> {
        let mut spec =
            field.rsplit('.').fold(json!(time::format(time)), |to, key| json!({key: to}));
        if field == "extendedUntil" {
            spec["ttlOverride"] = Value::Null;
        }
        let patch = Patch::Merge(json!({"spec": spec}));
        self.api.patch(name, &PatchParams::default(), &patch).await?;
        Ok(())
    }

    pub(crate) async fn reached(&mut self, names: &[String], phase: Phase) -> Result<Vec<Time>> {
        self.first_seen(names, |it| it.is_some_and(|it| it.status().phase == Some(phase))).await
    }

    /// When the watch next saw each of `names` in a `wanted` state, in the same order.
    pub(crate) async fn first_seen(
        &mut self,
        names: &[String],
        wanted: impl Fn(Option<&ChallengeInstance>) -> bool,
    ) -> Result<Vec<Time>> {
        let mut awaited: HashMap<_, _> = names.iter().zip(0..).collect();
        let mut times = vec![Time::default(); names.len()];
        while !awaited.is_empty() {
            let observation =
                tokio::time::timeout(SILENCE, self.observations.recv()).await.ok().flatten();
            let (at, name, instance) =
                observation.with_context(|| format!("{} never got there", awaited.len()))?;
            if wanted(instance.as_ref())
                && let Some(index) = awaited.remove(&name)
            {
                times[index] = at;
            }
        }
        Ok(times)
    }
}

/// Acts on all `items`, a few at a time.
pub(crate) async fn concurrently<T>(
    items: impl IntoIterator<Item = T>,
    act: impl AsyncFn(T) -> Result<()>,
) -> Result<()> {
    stream::iter(items).map(|item| act(item)).buffer_unordered(CONCURRENT_CALLS).try_collect().await
}

pub(crate) async fn sleep_until(moment: Time) {
    tokio::time::sleep((moment - Utc::now()).to_std().unwrap_or_default()).await;
}
