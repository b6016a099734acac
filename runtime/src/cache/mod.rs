//! A local copy of all objects of one kind, kept current by a watch.
//!
//! Unlike kube's reflector it has an index, keeps only what its user needs of each object, and
//! shows its user's own writes at once.

mod encoded;
mod index;
mod store;
mod watch;

use std::collections::HashSet;
use std::fmt::Debug;
use std::sync::Arc;

use kube::api::{GetParams, ListParams, ObjectList};
use kube::core::{Request, Selector, SelectorExt};
use kube::{Client, Resource, ResourceExt};
use parking_lot::RwLock;
use serde::de::DeserializeOwned;
use tokio::sync::mpsc;

use encoded::Encoded;
pub use store::Change;
use store::{Report, Store};

/// Every change of a [`Cache`], in order, starting with one for each object that it first lists.
pub type Changes<T> = mpsc::UnboundedReceiver<Change<T>>;

type Listener<T> = Box<dyn Fn(&Change<T>) + Send + Sync>;

/// The objects of kind `K`, in all namespaces or in one, each kept as a `T`.
///
/// The namespace of a cluster-scoped object is the empty string.
pub struct Cache<K, T = K> {
    client: Client,
    selector: Selector,
    /// Empty for all namespaces.
    scope: String,
    page_size: u32,
    keep: fn(K) -> T,
    store: RwLock<Store<T>>,
    listener: Option<Listener<T>>,
    subscriber: Option<mpsc::UnboundedSender<Change<T>>>,
}

impl<K: Watchable + PartialEq> Cache<K> {
    /// A cache of whole objects, less the bulk that only the API server and kubectl read.
    pub fn new(client: &Client) -> Self {
        Self::keeping(client, |mut object| {
            // The watch drops these as it decodes, but the reply to a write still has them.
            object.meta_mut().managed_fields = None;
            if let Some(annotations) = &mut object.meta_mut().annotations {
                annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
            }
            object
        })
    }
}

/// What a [`Cache`] can watch.
pub trait Watchable:
    Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K> Watchable for K where
    K: Resource<DynamicType = ()> + Clone + Debug + DeserializeOwned + Send + Sync + 'static
{
}

impl<K: Watchable, T: PartialEq + Send + Sync + 'static> Cache<K, T> {
    /// A cache of what `keep` makes of each object. An update that makes no difference to that is
    /// not reported as a change.
    pub fn keeping(client: &Client, keep: fn(K) -> T) -> Self {
        let store = RwLock::new(Store::new(|_| Vec::new()));
        Self {
            client: client.clone(),
            selector: Selector::default(),
            scope: String::new(),
            page_size: 500,
            keep,
            store,
            listener: None,
            subscriber: None,
        }
    }

    /// Holds only the objects whose labels match.
    pub fn selecting(self, selector: impl Into<Selector>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// Holds only the objects of one namespace, and needs no rights in any other.
    pub fn within(self, namespace: &str) -> Self {
        Self { scope: namespace.to_owned(), ..self }
    }

    /// Lists this many objects at a time. Fewer take longer, and less memory.
    pub fn in_pages_of(self, page_size: u32) -> Self {
        Self { page_size, ..self }
    }

    /// Tells `listener` of each change before anyone can read it from the cache. The cache is
    /// locked meanwhile, so the listener must be quick and must not read it.
    pub fn observed_by(self, listener: impl Fn(&Change<T>) + Send + Sync + 'static) -> Self {
        Self { listener: Some(Box::new(listener)), ..self }
    }

    /// Files each object under its `terms`, for [`Self::find`] and [`Self::count`].
    pub fn indexed(self, terms: fn(&T) -> Vec<String>) -> Self {
        Self { store: RwLock::new(Store::new(terms)), ..self }
    }

    /// Lists the objects, trying for as long as it takes, and keeps them current from then on.
    pub async fn fill(self) -> Arc<Self> {
        let cache = Arc::new(self);
        let (filled, is_filled) = tokio::sync::oneshot::channel();
        tokio::spawn(watch::follow(Arc::clone(&cache), filled));
        // The watch only ends with the runtime.
        let _ = is_filled.await;
        cache
    }

    /// The same as [`Self::fill`], and reports every change.
    pub async fn fill_and_follow(self) -> (Arc<Self>, Changes<T>) {
        let (subscriber, changes) = mpsc::unbounded_channel();
        (Self { subscriber: Some(subscriber), ..self }.fill().await, changes)
    }

    /// The object with this name.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.store.read().get(namespace, name).map(|entry| Arc::clone(&entry.value))
    }

    /// All objects of a namespace, in no order.
    pub fn all(&self, namespace: &str) -> Vec<Arc<T>> {
        self.store.read().all(namespace).cloned().collect()
    }

    /// Whether a namespace has no object.
    pub fn is_empty(&self, namespace: &str) -> bool {
        self.store.read().all(namespace).next().is_none()
    }

    /// The namespaces that have an object, in no order.
    pub fn namespaces(&self) -> Vec<String> {
        self.store.read().namespaces().cloned().collect()
    }

    /// The objects of a namespace that are filed under `term`, in no order.
    pub fn find(&self, namespace: &str, term: &str) -> Vec<Arc<T>> {
        let store = self.store.read();
        let names = store.index(namespace).into_iter().flat_map(|index| index.names(term));
        names.filter_map(|name| Some(Arc::clone(&store.get(namespace, name)?.value))).collect()
    }

    /// How many objects [`Self::find`] would return, in constant time.
    pub fn count(&self, namespace: &str, term: &str) -> usize {
        self.store.read().index(namespace).map_or(0, |index| index.count(term))
    }

    /// Takes in an object that the API server has just returned, ahead of the watch.
    pub fn remember(&self, object: K) -> Arc<T> {
        let belongs = self.selector.matches(object.labels());
        let (report, value) = self.report(object);
        if belongs && (self.scope.is_empty() || self.scope == report.namespace) {
            self.update(|store| store.replied(report));
        }
        value
    }

    /// Asks the API server for an object, whatever its labels, and takes in the answer.
    ///
    /// One that cannot be decoded is absent, as it is for the watch.
    pub async fn refresh(&self, namespace: &str, name: &str) -> kube::Result<Option<Arc<T>>> {
        let known = self.store.read().get(namespace, name).map(|it| (it.version, it.identity));
        let request = Self::requests(namespace).get(name, &GetParams::default());
        match self.client.request::<Encoded<K>>(request.map_err(kube::Error::BuildRequest)?).await {
            Ok(encoded) => {
                let object = encoded.decode();
                if object.is_none() {
                    self.update(|store| store.replied(Report::of_deleted(encoded.meta())));
                }
                Ok(object.map(|object| self.remember(object)))
            }
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                // The answer is about the version known when we asked, not one that came since.
                if let Some((version, identity)) = known {
                    let (namespace, name) = (namespace.to_owned(), name.to_owned());
                    self.update(|store| {
                        store.missed(Report { namespace, name, version, identity, value: None })
                    });
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// The same for all objects of a namespace, in one request. It suits kinds of which there are few.
    pub async fn refresh_all(&self, namespace: &str) -> kube::Result<()> {
        let mut unlisted: HashSet<_> = self.store.read().all_names(namespace).cloned().collect();
        let request = Self::requests(namespace).list(&ListParams::default());
        let list: ObjectList<Encoded<K>> =
            self.client.request(request.map_err(kube::Error::BuildRequest)?).await?;
        for object in list.iter().filter_map(Encoded::decode) {
            unlisted.remove(object.name_any().as_str());
            self.remember(object);
        }
        for name in unlisted {
            self.refresh(namespace, &name).await?;
        }
        Ok(())
    }

    fn requests(namespace: &str) -> Request {
        Request::new(K::url_path(&(), Some(namespace).filter(|namespace| !namespace.is_empty())))
    }

    fn report(&self, object: K) -> (Report<T>, Arc<T>) {
        let report = Report::of_deleted(object.meta());
        let value = Arc::new((self.keep)(object));
        (Report { value: Some(Arc::clone(&value)), ..report }, value)
    }

    /// Reports under the lock, so that the subscriber sees changes in the order they were made.
    fn update<C: IntoIterator<Item = Change<T>>>(&self, update: impl FnOnce(&mut Store<T>) -> C) {
        let mut store = self.store.write();
        for change in update(&mut store) {
            if let Some(listener) = &self.listener {
                listener(&change);
            }
            if let Some(subscriber) = &self.subscriber {
                // A subscriber that has gone needs no more.
                let _ = subscriber.send(change);
            }
        }
    }
}
