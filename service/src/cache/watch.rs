//! The watch behind a cache.

use std::borrow::Cow;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBuilder};
use futures::StreamExt;
use kube::api::ObjectMeta;
use kube::core::DynamicResourceScope;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Resource};
use serde::{Deserialize, Deserializer};
use serde_json::Value;
use tokio::sync::oneshot;

use super::store::Report;
use super::{Cache, Kind};

/// A connection that has gone silent is noticed only when its watch times out.
const WATCH_SECONDS: u32 = 60;

/// Short, as deadlines that are set while the watch is down go unseen.
const RETRY: ExponentialBuilder = ExponentialBuilder::new()
    .with_min_delay(Duration::from_millis(100))
    .with_max_delay(Duration::from_secs(2))
    .with_jitter()
    .without_max_times();

/// Keeps `cache` current for ever, and signals `filled` after the first complete list.
pub(super) async fn follow<K: Kind, T: PartialEq + Send + Sync + 'static>(
    cache: Arc<Cache<K, T>>,
    filled: oneshot::Sender<()>,
) {
    let mut config = watcher::Config::default().timeout(WATCH_SECONDS);
    if !cache.selector.selects_all() {
        config = config.labels_from(&cache.selector);
    }
    let client = cache.client.clone();
    let api = match cache.scope.as_str() {
        "" => Api::<Decoded<K>>::all(client),
        namespace => Api::namespaced_with(client, namespace, &()),
    };
    let mut events = pin!(watcher::watcher(api, config));
    let report = |decoded| match decoded {
        Decoded::Readable(object) => cache.report(object).0,
        Decoded::Unreadable(meta) => Report::of_deleted(&meta),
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
                tokio::time::sleep(delays.next().unwrap_or_default()).await;
            }
        }
    }
}

/// An object that may not decode. One such would otherwise fail every list of its kind, for ever.
///
/// kube's `DeserializeGuard` does the same, but turns a watch of metadata into one of whole objects.
#[derive(Clone, Debug)]
pub(super) enum Decoded<K> {
    Readable(K),
    Unreadable(Box<ObjectMeta>),
}

impl<'de, K: Kind> Deserialize<'de> for Decoded<K> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut json = Value::deserialize(deserializer)?;
        // Half of a typical object, and a whole page of them is decoded at once.
        if let Some(Value::Object(metadata)) = json.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        K::deserialize(&json).map(Self::Readable).or_else(|error| {
            let meta = ObjectMeta::deserialize(&json["metadata"]).map_err(serde::de::Error::custom)?;
            let (kind, ObjectMeta { namespace, name, .. }) = (K::kind(&()), &meta);
            tracing::warn!(%kind, namespace, name, %error, "ignoring an object that cannot be read");
            Ok(Self::Unreadable(Box::new(meta)))
        })
    }
}

impl<K: Kind> Resource for Decoded<K> {
    type DynamicType = ();
    /// Chosen at run time, by [`Cache::within`].
    type Scope = DynamicResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        K::kind(&())
    }

    fn group((): &()) -> Cow<'_, str> {
        K::group(&())
    }

    fn version((): &()) -> Cow<'_, str> {
        K::version(&())
    }

    fn plural((): &()) -> Cow<'_, str> {
        K::plural(&())
    }

    fn metadata_api() -> bool {
        K::metadata_api()
    }

    fn meta(&self) -> &ObjectMeta {
        match self {
            Self::Readable(object) => object.meta(),
            Self::Unreadable(meta) => meta,
        }
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        match self {
            Self::Readable(object) => object.meta_mut(),
            Self::Unreadable(meta) => meta,
        }
    }
}
