//! The watch behind a cache.

use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use tokio::sync::oneshot;

use super::encoded::Encoded;
use super::store::Report;
use super::{Cache, Watchable};

/// A connection that has gone silent is noticed only when its watch times out.
const WATCH_SECONDS: u32 = 60;

/// Short, as deadlines that are set while the watch is down go unseen.
const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

/// Keeps `cache` current for ever, and signals `filled` after the first complete list.
pub(super) async fn follow<K: Watchable, T: PartialEq + Send + Sync + 'static>(
    cache: Arc<Cache<K, T>>,
    filled: oneshot::Sender<()>,
) {
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS).page_size(cache.page_size);
    if !cache.selector.selects_all() {
        config = config.labels_from(&cache.selector);
    }
    let client = cache.client.clone();
    let api = match cache.scope.as_str() {
        "" => Api::<Encoded<K>>::all(client),
        namespace => Api::namespaced_with(client, namespace, &()),
    };
    let watch = || watcher::watcher(api.clone(), config.clone()).boxed();
    let mut events = watch();
    let report = |encoded: Encoded<K>| match encoded.decode() {
        Some(object) => cache.report(object).0,
        None => Report::of_deleted(encoded.meta()),
    };

    let (mut filled, mut list, mut delays) = (Some(filled), Vec::new(), RETRY.build());
    while let Some(event) = events.next().await {
        if !matches!(event, Err(_) | Ok(Event::Init)) {
            delays = RETRY.build();
        }
        match event {
            Ok(Event::Init) => {
                list.clear();
                cache.store.write().begin_list();
            }
            Ok(Event::InitApply(object)) => list.push(report(object)),
            Ok(Event::InitDone) => {
                cache.update(|store| store.listed(std::mem::take(&mut list)));
                if let Some(filled) = filled.take() {
                    let _ = filled.send(());
                }
            }
            Ok(Event::Apply(object)) => {
                let report = report(object);
                cache.update(|store| store.watched(report));
            }
            Ok(Event::Delete(object)) => {
                cache.update(|store| store.watched(Report::of_deleted(object.meta())));
            }
            Err(error) => {
                tracing::warn!(kind = %K::kind(&()), %error, "cannot watch; trying again");
                // kube would go on without the event that it could not read.
                if let watcher::Error::WatchFailed(kube::Error::SerdeError(_)) = error {
                    events = watch();
                }
                tokio::time::sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }
}
