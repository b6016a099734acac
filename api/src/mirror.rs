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
use kimo_runtime::{Cache, Catalog, CatalogView, Watchable};
use tokio::sync::Mutex;

const QUEUED: &str = "queued";
/// How many objects one list fetches at once.
const FETCHES: usize = 8;

type Listed<K> = Result<Vec<Arc<K>>, Error>;

/// The templates and instances of one namespace.
pub(crate) struct Mirror {
    namespace: String,
    client: Client,
    catalog: Catalog,
    instances: Arc<Cache<ChallengeInstance>>,
    all_instances: SharedList<ChallengeInstance>,
    all_templates: SharedList<ChallengeTemplate>,
}

impl Mirror {
    /// Returns once every cache is full.
    pub(crate) async fn fill(kube: &kube::Client, client: &Client, namespace: &str) -> Self {
        let instances = Cache::new(kube).within(namespace).indexed(|instance| {
            quota::is_queued(instance).then(|| QUEUED.to_owned()).into_iter().collect()
        });
        let ((catalog, _), instances) = tokio::join!(Catalog::fill(kube), instances.fill());
        Self {
            namespace: namespace.to_owned(),
            client: client.clone(),
            catalog,
            instances,
            all_instances: SharedList(Mutex::default()),
            all_templates: SharedList(Mutex::default()),
        }
    }

    pub(crate) async fn template(&self, name: &str) -> Result<Arc<ChallengeTemplate>, Error> {
        Ok(self
            .catalog
            .templates
            .remember(self.client.template(&self.namespace, name).await?.value))
    }

    pub(crate) async fn instance(&self, name: &str) -> Result<Arc<ChallengeInstance>, Error> {
        Ok(self.remember(self.client.instance(&self.namespace, name).await?.value))
    }

    /// By name.
    pub(crate) async fn templates(&self) -> Listed<ChallengeTemplate> {
        let fetch = |name: String| async move { self.template(&name).await };
        self.all_templates.get(self.list(&self.catalog.templates, &Filter::default(), fetch)).await
    }

    /// By name.
    pub(crate) async fn instances(&self, filter: &Filter) -> Listed<ChallengeInstance> {
        let fetch = |name: String| async move { self.instance(&name).await };
        let list = self.list(&self.instances, filter, fetch);
        if *filter == Filter::default() { self.all_instances.get(list).await } else { list.await }
    }

    /// Takes in what a write has returned, so that the next list need not fetch it.
    pub(crate) fn remember(&self, instance: ChallengeInstance) -> Arc<ChallengeInstance> {
        self.instances.remember(instance)
    }

    /// The template, sets and policies that bear on instances of `challenge`, from the caches.
    pub(crate) fn context(&self, challenge: &str) -> CatalogView {
        self.catalog.context(&self.namespace, Some(challenge), Utc::now())
    }

    /// The same for the challenge of each of `instances`.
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

/// The last list of a whole kind, and when it was begun. However many callers poll, the API server
/// works on one such list at a time.
struct SharedList<K>(Mutex<Option<(Instant, Listed<K>)>>);

impl<K> SharedList<K> {
    /// A list that was begun after this call: someone else's if there is one, else `list`.
    async fn get(&self, list: impl Future<Output = Listed<K>>) -> Listed<K> {
        let asked = Instant::now();
        let mut latest = self.0.lock().await;
        match &*latest {
            Some((begun, listed)) if *begun > asked => listed.clone(),
            _ => latest.insert((Instant::now(), list.await)).1.clone(),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::cell::Cell;

    use super::*;

    #[tokio::test]
    async fn readers_share_a_list_but_never_one_that_began_before_they_asked() {
        let (shared, lists) = (SharedList(Mutex::default()), Cell::new(0));
        let list = async || {
            lists.set(lists.get() + 1);
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            Ok(vec![Arc::new(lists.get())])
        };
        let read = async || *shared.get(list()).await.unwrap()[0];
        assert_eq!(tokio::join!(biased; read(), read(), read()), (1, 2, 2));
        assert_eq!(read().await, 3);
    }
}
