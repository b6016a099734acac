//! The watch behind a cache.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::core::{ApiResource, PartialObjectMeta};
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client};
use tokio::sync::{mpsc, oneshot};

use super::encoded::{Encoded, Watchable, Watched};
use super::objects::{Cache, Changes};
use super::pages::Pages;
use super::store::Report;
use crate::retry::{QUICK_CALL, call};

/// A connection that has gone silent is noticed only when its watch times out.
const WATCH_SECONDS: u32 = 60;

/// Short, as deadlines that are set while the watch is down go unseen.
const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

impl<K: Watchable, T: PartialEq + Send + Sync + 'static> Cache<K, T> {
    /// Lists the objects, trying for as long as it takes, and keeps them current from then on.
    pub async fn sync(self) -> Arc<Self> {
        let cache = Arc::new(self);
        let syncs = cache.stores.keys().map(|namespace| {
            let (synced, is_synced) = oneshot::channel();
            tokio::spawn(follow(Arc::clone(&cache), namespace.clone(), synced));
            is_synced
        });
        // A watch only ends with the runtime.
        futures::future::join_all(syncs).await;
        cache
    }

    /// Lists the objects and keeps them current, like [`Self::sync`], and reports every change.
    pub async fn sync_and_watch(mut self) -> (Arc<Self>, Changes<T>) {
        let (subscriber, changes) = mpsc::unbounded_channel();
        self.subscriber = Some(subscriber);
        (self.sync().await, changes)
    }
}

/// Keeps one store of `cache` current for ever, and signals `synced` after the first complete list.
async fn follow<K: Watchable, T: PartialEq + Send + Sync + 'static>(
    cache: Arc<Cache<K, T>>,
    namespace: String,
    synced: oneshot::Sender<()>,
) {
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(cache.page_size);
    if !cache.selector.selects_all() {
        config = config.labels_from(&cache.selector);
    }
    let open = if K::metadata_api() { open::<true> } else { open::<false> };
    let watch = || open(&cache.client, &cache.resource, &namespace, &config);
    let mut events = watch();

    let (mut synced, mut delays) = (Some(synced), RETRY.build());
    let mut pages = Pages::new(&cache, &namespace);
    while let Some(event) = events.next().await {
        if !matches!(event, Err(_) | Ok(Event::Init)) {
            delays = RETRY.build();
        }
        match event {
            Ok(Event::Init) => pages.begin().await,
            Ok(Event::InitApply(object)) => pages.push(object).await,
            Ok(Event::InitDone) => {
                pages.end().await;
                if let Some(synced) = synced.take() {
                    let _ = synced.send(());
                }
            }
            Ok(Event::Apply(object)) => {
                let report = cache.decode(&object);
                cache.update(&namespace, |store| store.watched(report));
            }
            Ok(Event::Delete(object)) => {
                cache.update(&namespace, |store| store.watched(Report::of_deleted(&object.meta)));
            }
            Err(error) => {
                tracing::warn!(kind = cache.resource.kind, namespace, %error, "cannot watch; trying again");
                // A namespace that is deleted takes its RoleBindings along. It must not keep the
                // instances of the others from ending.
                if let watcher::Error::InitialListFailed(kube::Error::Api(status)) = &error
                    && status.code == 403
                    && synced.is_some()
                    && is_gone(&cache.client, &namespace).await
                    && let Some(synced) = synced.take()
                {
                    let _ = synced.send(());
                }
                // kube would go on without the event that it could not read.
                if let watcher::Error::WatchFailed(kube::Error::SerdeError(_)) = error {
                    events = watch();
                }
                tokio::time::sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }
}

/// Lists and then watches. The empty namespace stands for all.
fn open<const ONLY_METADATA: bool>(
    client: &Client,
    resource: &ApiResource,
    namespace: &str,
    config: &watcher::Config,
) -> BoxStream<'static, watcher::Result<Event<Encoded>>> {
    let api = match namespace {
        "" => Api::<Watched<ONLY_METADATA>>::all_with(client.clone(), resource),
        namespace => Api::namespaced_with(client.clone(), namespace, resource),
    };
    let unwrap = |event: Event<Watched<ONLY_METADATA>>| match event {
        Event::Init => Event::Init,
        Event::InitApply(object) => Event::InitApply(object.0),
        Event::InitDone => Event::InitDone,
        Event::Apply(object) => Event::Apply(object.0),
        Event::Delete(object) => Event::Delete(object.0),
    };
    watcher::watcher(api, config.clone()).map_ok(unwrap).boxed()
}

/// Whether a namespace is known not to exist, or to be on its way out.
async fn is_gone(client: &Client, namespace: &str) -> bool {
    let named = ListParams::default().fields(&format!("metadata.name={namespace}"));
    let namespaces = Api::<Namespace>::all(client.clone());
    let is_leaving = |it: &PartialObjectMeta<Namespace>| it.metadata.deletion_timestamp.is_some();
    !namespace.is_empty()
        && call(QUICK_CALL, namespaces.list_metadata(&named))
            .await
            .is_ok_and(|all| all.iter().all(is_leaving))
}
