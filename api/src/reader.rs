//! Reads that come from caches and are never stale.
//!
//! A cache cannot tell that it is behind: the write it lacks may have gone through another replica,
//! and its watch is as silent when the cluster is down as when nothing happens. Nor does the version
//! of a list tell, since that moves with every other kind. So a list asks the API server for names
//! and versions alone, takes from the cache each object that it has in that version, and fetches the
//! rest. For a single object, the question would cost as much as the object.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use chrono::Utc;
use futures::{StreamExt, TryStreamExt, stream};
use kimo_client::{Client, Error, Filter, Version};
use kimo_core::{ChallengeInstance, ChallengeTemplate, Code, quota};
use kimo_runtime::{Cache, Catalog, CatalogView, SingleFlight, Watchable};

const QUEUED: &str = "queued";
/// How many objects one list fetches at once.
const FETCHES: usize = 8;

type Listed<K> = Result<Vec<Arc<K>>, Error>;
/// However many callers poll, the API server works on one list of a whole kind at a time.
type SharedList<K> = SingleFlight<(), Vec<Arc<K>>, Error>;

/// The templates and instances of one namespace.
pub(crate) struct Reader {
    namespace: String,
    client: Client,
    catalog: Catalog,
    instances: Arc<Cache<ChallengeInstance>>,
    all_instances: SharedList<ChallengeInstance>,
    all_templates: SharedList<ChallengeTemplate>,
}

impl Reader {
    /// Returns once every cache has synced.
    pub(crate) async fn sync(kube: &kube::Client, client: &Client, namespace: &str) -> Self {
        let served = [namespace.to_owned()];
        let instances = Cache::new(kube).within(&served).indexed(|instance| {
            quota::is_queued(instance).then(|| QUEUED.to_owned()).into_iter().collect()
        });
        let ((catalog, _), instances) =
            tokio::join!(Catalog::sync(kube, &served), instances.sync());
        Self {
            namespace: namespace.to_owned(),
            client: client.clone(),
            catalog,
            instances,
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
        Ok(self.write_through(self.client.instance(&self.namespace, name).await?.value))
    }

    /// By name.
    pub(crate) async fn templates(&self) -> Listed<ChallengeTemplate> {
        let fetch = |name: String| async move { self.template(&name).await };
        self.all_templates
            .get((), Instant::now(), self.list(&self.catalog.templates, &Filter::default(), fetch))
            .await
    }

    /// By name.
    pub(crate) async fn instances(&self, filter: &Filter) -> Listed<ChallengeInstance> {
        let fetch = |name: String| async move { self.instance(&name).await };
        let list = self.list(&self.instances, filter, fetch);
        if *filter == Filter::default() {
            self.all_instances.get((), Instant::now(), list).await
        } else {
            list.await
        }
    }

    /// Takes in what a write has returned, so that the next list need not fetch it.
    pub(crate) fn write_through(&self, instance: ChallengeInstance) -> Arc<ChallengeInstance> {
        self.instances.write_through(instance)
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

    /// The instances that wait for a slot, from the cache.
    pub(crate) fn queued(&self) -> Vec<Arc<ChallengeInstance>> {
        self.instances.find(&self.namespace, QUEUED)
    }

    async fn list<K: Watchable + PartialEq, F: Future<Output = Result<Arc<K>, Error>>>(
        &self,
        cache: &Cache<K>,
        filter: &Filter,
        fetch: impl Fn(String) -> F,
    ) -> Listed<K> {
        let (mut found, mut lacking) = (Vec::new(), Vec::new());
        for Version { name, resource_version, .. } in
            self.client.versions::<K>(&self.namespace, filter).await?.value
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

/// An object that has just gone, or that cannot be read, must not hide the others.
fn if_present<K>(fetched: Result<K, Error>) -> Result<Option<K>, Error> {
    match fetched {
        Err(Error::Refused { code: Code::NotFound, .. } | Error::Unreadable { .. }) => Ok(None),
        other => other.map(Some),
    }
}
