//! Reads that come from caches, and show every write that a replica has answered.
//!
//! A single object is read from the API server. A list of instances comes from the cache, once its
//! watch has reached the [last write](crate::last_write). Reading that also shows that the cluster is
//! up, as a watch is as silent in an outage as when nothing happens.
//!
//! While the watch lags, and for templates, a list asks the API server for names and versions alone,
//! takes from the cache each object that it has in that version, and fetches the rest.

use std::collections::HashMap;
use std::sync::Arc;

use std::time::{Duration, Instant};

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use kimo_client::{Client, Error, Version};
use kimo_core::keys::{CHALLENGE_LABEL, STOP_ANNOTATION, TEAM_LABEL};
use kimo_core::quota::Lines;
use kimo_core::{ChallengeInstance, ChallengeTemplate, Code, RuleContext, names};
use kimo_runtime::{Cache, Catalog, CatalogView, SingleFlight, Watchable, version_number};
use kube::ResourceExt;
use parking_lot::{Mutex, RwLock};
use tokio::time::timeout;

use crate::last_write::LastWrite;

/// How many objects one list fetches at once.
const FETCHES: usize = 8;
/// How long the watch gets to report a write, before the API server is asked instead.
const WATCH_TIMEOUT: Duration = Duration::from_secs(1);
/// How long the answer to a write waits for its record.
const RECORD_TIMEOUT: Duration = Duration::from_secs(2);

type Listed<K> = Result<Vec<Arc<K>>, Error>;
/// However many callers poll, the API server works on one list of a whole kind at a time.
type SharedList<K> = SingleFlight<(), Vec<Arc<K>>, Error>;

/// The templates and instances of one namespace.
pub(crate) struct Reader {
    namespace: String,
    client: Client,
    catalog: Catalog,
    instances: Arc<Cache<ChallengeInstance>>,
    lines: Arc<RwLock<Lines>>,
    last_write: LastWrite,
    /// A recorded write that a list has shown the cache to have, and the cache's epoch then. The watch
    /// may never reach its version, as when it was a deletion from before the cache's own list.
    verified_write: Mutex<Option<(u64, u64)>>,
    all_instances: SharedList<ChallengeInstance>,
    all_templates: SharedList<ChallengeTemplate>,
}

impl Reader {
    /// Returns once every cache has synced.
    pub(crate) async fn sync(kube: &kube::Client, client: &Client, namespace: &str) -> Self {
        let served = [namespace.to_owned()];
        let last_write = LastWrite::new(client, namespace);
        let recorded = last_write.read().await.ok();
        let lines = Arc::<RwLock<Lines>>::default();
        let instances = Cache::new(kube).within(&served).indexed(terms).observed_by({
            let lines = Arc::clone(&lines);
            move |change| {
                let mut lines = lines.write();
                change.old.iter().for_each(|old| lines.leave(old));
                change.new.iter().for_each(|new| lines.join(new));
            }
        });
        let ((catalog, _), instances) =
            tokio::join!(Catalog::sync(kube, &served), instances.sync());
        Self {
            namespace: namespace.to_owned(),
            client: client.clone(),
            verified_write: Mutex::new(recorded.zip(instances.epoch(namespace))),
            catalog,
            instances,
            lines,
            last_write,
            all_instances: SingleFlight::default(),
            all_templates: SingleFlight::default(),
        }
    }

    pub(crate) async fn template(&self, name: &str) -> Result<Arc<ChallengeTemplate>, Error> {
        Ok(self
            .catalog
            .templates
            .write_through(self.client.template(&self.namespace, name).await?.value))
    }

    pub(crate) async fn instance(&self, name: &str) -> Result<Arc<ChallengeInstance>, Error> {
        Ok(self.instances.write_through(self.client.instance(&self.namespace, name).await?.value))
    }

    /// By name.
    pub(crate) async fn templates(&self) -> Listed<ChallengeTemplate> {
        let fetch = |name: String| async move { self.template(&name).await };
        self.all_templates.get((), Instant::now(), self.list(&self.catalog.templates, fetch)).await
    }

    /// The instances of a team, of a challenge, of both or of all, by name.
    pub(crate) async fn instances(
        &self,
        team: Option<&str>,
        challenge: Option<&str>,
    ) -> Listed<ChallengeInstance> {
        let wanted: Vec<_> = [(TEAM_LABEL, team), (CHALLENGE_LABEL, challenge)]
            .into_iter()
            .filter_map(|(key, text)| Some((key, names::label_value(text?))))
            .collect();
        let needed = match self.last_write.read().await {
            Err(Error::Forbidden(_)) => None,
            outcome => Some(outcome?),
        };
        let mut found = match (self.has_write(needed).await, wanted.first()) {
            (true, Some((key, value))) => self.instances.find(&self.namespace, &term(key, value)),
            (true, None) => self.instances.all(&self.namespace),
            (false, _) => self.list_instances(needed).await?,
        };
        found.retain(|it| wanted.iter().all(|(key, value)| it.labels().get(*key) == Some(value)));
        found.sort_by(|a, b| a.metadata.name.cmp(&b.metadata.name));
        Ok(found)
    }

    /// Takes in what a write has returned, and sees to it that every replica shows it from now on.
    pub(crate) async fn note_write(&self, instance: ChallengeInstance) -> Arc<ChallengeInstance> {
        let instance = self.instances.write_through(instance);
        self.record(async { Ok(version_number(instance.metadata.resource_version.as_deref())) })
            .await;
        instance
    }

    /// Sees to it that every replica shows that `stopped`, which [`Self::instance`] has read, is
    /// stopped. The reply to a deletion has no version, so that is taken from the watch.
    pub(crate) async fn note_stop(&self, stopped: &ChallengeInstance) {
        let cached = || self.instances.get(&self.namespace, &stopped.name_any());
        let is_shown = || {
            cached().is_none_or(|it| {
                it.uid() != stopped.uid()
                    || it.is_over()
                    || it.annotations().contains_key(STOP_ANNOTATION)
            })
        };
        self.record(async {
            if timeout(WATCH_TIMEOUT, self.instances.wait_until(is_shown)).await.is_err() {
                let revision = self.client.revision::<ChallengeInstance>(&self.namespace).await?;
                return Ok(version_number(revision.as_deref()));
            }
            let shown = version_number(cached().and_then(|it| it.resource_version()).as_deref());
            Ok(shown.max(self.instances.watermark(&self.namespace)))
        })
        .await;
    }

    /// The write has succeeded, so its caller is told so whatever becomes of the record.
    async fn record(&self, version: impl Future<Output = Result<u64, Error>>) {
        let record = async { self.last_write.raise_to(version.await?).await };
        let error = match timeout(RECORD_TIMEOUT, record).await {
            Ok(Ok(())) => return,
            Ok(Err(error)) => error.to_string(),
            Err(elapsed) => elapsed.to_string(),
        };
        tracing::warn!(error, "cannot record a write; other replicas may show it a moment late");
    }

    /// Whether the cache of instances has the write of this version, or gets it within a moment.
    async fn has_write(&self, version: Option<u64>) -> bool {
        let Some(version) = version else { return false };
        let has_reached = || self.instances.watermark(&self.namespace) >= version;
        let epoch = self.instances.epoch(&self.namespace);
        let is_verified =
            epoch.is_some_and(|it| *self.verified_write.lock() == Some((version, it)));
        is_verified || timeout(WATCH_TIMEOUT, self.instances.wait_until(has_reached)).await.is_ok()
    }

    /// Asks the API server, which gives the cache what it lacks. If the cache holds nothing else
    /// either, it has the `recorded` write, and later polls need not ask again.
    async fn list_instances(&self, recorded: Option<u64>) -> Listed<ChallengeInstance> {
        let fetch = |name: String| async move { self.instance(&name).await };
        let list = async {
            let epoch = self.instances.epoch(&self.namespace);
            let found = self.list(&self.instances, fetch).await?;
            let is_found = |cached: &Arc<ChallengeInstance>| {
                found.binary_search_by(|it| it.metadata.name.cmp(&cached.metadata.name)).is_ok()
            };
            if self.instances.all(&self.namespace).iter().all(is_found) {
                *self.verified_write.lock() = recorded.zip(epoch);
            }
            Ok(found)
        };
        self.all_instances.get((), Instant::now(), list).await
    }

    /// The template, rounds and policies that bear on instances of `challenge`, from the caches.
    pub(crate) fn context(&self, challenge: &str) -> CatalogView {
        self.catalog.context(&self.namespace, Some(challenge), Utc::now())
    }

    /// The template, rounds and policies of each of `instances`, by the name of the template.
    pub(crate) fn contexts<'a>(
        &self,
        instances: impl IntoIterator<Item = &'a Arc<ChallengeInstance>>,
    ) -> HashMap<&'a str, CatalogView> {
        let mut contexts = HashMap::new();
        for challenge in instances.into_iter().map(|instance| instance.spec.template_ref.as_str()) {
            contexts.entry(challenge).or_insert_with(|| self.context(challenge));
        }
        contexts
    }

    /// The place of an instance that waits for a slot, from the cache.
    pub(crate) fn place(&self, instance: &ChallengeInstance, ctx: RuleContext) -> Option<usize> {
        self.lines.read().place(instance, ctx)
    }

    async fn list<K: Watchable + PartialEq, F: Future<Output = Result<Arc<K>, Error>>>(
        &self,
        cache: &Cache<K>,
        fetch: impl Fn(String) -> F,
    ) -> Listed<K> {
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        for Version { name, resource_version, .. } in
            self.client.versions::<K>(&self.namespace).await?.value
        {
            match cache.get(&self.namespace, &name) {
                Some(copy) if copy.meta().resource_version == Some(resource_version) => {
                    found.push(copy);
                }
                _ => lacking.push(name),
            }
        }
        let fetched = stream::iter(lacking).map(fetch).buffer_unordered(FETCHES).map(if_present);
        found.extend(fetched.try_collect::<Vec<_>>().await?.into_iter().flatten());
        found.sort_by(|a, b| a.meta().name.cmp(&b.meta().name));
        Ok(found)
    }
}

fn terms(instance: &ChallengeInstance) -> Vec<String> {
    let label = |key| Some(term(key, instance.labels().get(key)?));
    [TEAM_LABEL, CHALLENGE_LABEL].into_iter().filter_map(label).collect()
}

fn term(label: &str, value: &str) -> String {
    format!("{label}={value}")
}

/// An object that has just gone, or that cannot be read, must not hide the others.
fn if_present<K>(fetched: Result<K, Error>) -> Result<Option<K>, Error> {
    match fetched {
        Err(Error::Refused { code: Code::NotFound, .. } | Error::Unreadable { .. }) => Ok(None),
        other => other.map(Some),
    }
}
