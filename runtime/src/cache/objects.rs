//! Setting up a cache, reading it, and bringing single objects up to date.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use kube::api::{GetParams, ListParams, ObjectList};
use kube::core::{ApiResource, DynamicObject, Request, Selector, SelectorExt};
use kube::{Client, Resource, ResourceExt};
use parking_lot::RwLock;
use tokio::sync::{Notify, mpsc};

use super::encoded::{Encoded, Watchable};
use super::store::{Change, Report, Store};

/// Every change of a [`Cache`], in order, starting with one for each object that it first lists.
pub type Changes<T> = mpsc::UnboundedReceiver<Change<T>>;

type Listener<T> = Box<dyn Fn(&Change<T>) + Send + Sync>;

/// The objects of kind `K`, in all namespaces or in some, each kept as a `T`.
///
/// The namespace of a cluster-scoped object is the empty string. A list, which follows a broken watch,
/// shows one page at a time, and its deletions show with the last page.
pub struct Cache<K, T = K> {
    pub(super) client: Client,
    pub(super) resource: ApiResource,
    pub(super) selector: Selector,
    pub(super) page_size: u32,
    transform: fn(K) -> T,
    terms: fn(&T) -> Vec<String>,
    /// One store for each watch, by its namespace. A watch of all namespaces has the empty name.
    pub(super) stores: HashMap<String, RwLock<Store<T>>>,
    listener: Option<Listener<T>>,
    pub(super) subscriber: Option<mpsc::UnboundedSender<Change<T>>>,
    updated: Notify,
}

impl<K: Watchable + PartialEq> Cache<K> {
    /// A cache of whole objects, less the bulk that only the API server and kubectl read.
    pub fn new(client: &Client) -> Self {
        Self::transforming(client, |mut object| {
            // The watch drops these as it decodes, but the reply to a write still has them.
            object.meta_mut().managed_fields = None;
            if let Some(annotations) = &mut object.meta_mut().annotations {
                annotations.remove("kubectl.kubernetes.io/last-applied-configuration");
            }
            // Decoding leaves spare room in each list, and a clone has none.
            object.clone()
        })
    }
}

impl<K: Watchable, T: PartialEq + Send + Sync + 'static> Cache<K, T> {
    /// A cache of what `transform` makes of each object. An update that makes no difference to that is
    /// not reported as a change.
    pub fn transforming(client: &Client, transform: fn(K) -> T) -> Self {
        Self {
            client: client.clone(),
            resource: ApiResource::erase::<K>(&()),
            selector: Selector::default(),
            page_size: 500,
            transform,
            terms: |_| Vec::new(),
            stores: HashMap::new(),
            listener: None,
            subscriber: None,
            updated: Notify::new(),
        }
        .within(&[])
    }

    /// Watches a kind that is known only at run time, and decodes each object as a `K`.
    pub fn of_resource(self, resource: ApiResource) -> Self {
        Self { resource, ..self }
    }

    /// Holds only the objects whose labels match.
    pub fn selecting(self, selector: impl Into<Selector>) -> Self {
        Self { selector: selector.into(), ..self }
    }

    /// Holds only the objects of these namespaces, and needs no rights in any other. None means all.
    pub fn within(self, namespaces: &[String]) -> Self {
        let names = namespaces.iter().cloned().chain(namespaces.is_empty().then(String::new));
        Self {
            stores: names.map(|name| (name, RwLock::new(Store::new(self.terms)))).collect(),
            ..self
        }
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
        let namespaces: Vec<_> = self.stores.keys().cloned().collect();
        Self { terms, ..self }.within(&namespaces)
    }

    /// The object with this name.
    pub fn get(&self, namespace: &str, name: &str) -> Option<Arc<T>> {
        self.read(namespace, |store| Some(Arc::clone(&store.get(namespace, name)?.value)))
    }

    /// All objects of a namespace, in no order.
    pub fn all(&self, namespace: &str) -> Vec<Arc<T>> {
        self.read(namespace, |store| store.all(namespace).cloned().collect())
    }

    /// All objects of a namespace with their names, in no order.
    pub fn named(&self, namespace: &str) -> Vec<(String, Arc<T>)> {
        self.read(namespace, |store| {
            let names = store.all_names(namespace).map(ToString::to_string);
            names.zip(store.all(namespace).cloned()).collect()
        })
    }

    /// Whether a namespace has no object.
    pub fn is_empty(&self, namespace: &str) -> bool {
        !self.read(namespace, |store| store.all(namespace).next().is_some())
    }

    /// The namespaces that have an object, in no order.
    pub fn namespaces(&self) -> Vec<String> {
        let of = |store: &RwLock<Store<T>>| {
            store.read().namespaces().map(str::to_owned).collect::<Vec<_>>()
        };
        self.stores.values().flat_map(of).collect()
    }

    /// The objects of a namespace that are filed under `term`, in no order.
    pub fn find(&self, namespace: &str, term: &str) -> Vec<Arc<T>> {
        self.read(namespace, |store| {
            let names = store.index(namespace).into_iter().flat_map(|index| index.names(term));
            names.filter_map(|name| Some(Arc::clone(&store.get(namespace, name)?.value))).collect()
        })
    }

    /// How many objects [`Self::find`] would return, in constant time.
    pub fn count(&self, namespace: &str, term: &str) -> usize {
        self.read(namespace, |store| store.index(namespace).map_or(0, |index| index.count(term)))
    }

    /// The `resourceVersion` up to which the watch of a namespace has reported every change.
    pub fn watermark(&self, namespace: &str) -> u64 {
        self.read(namespace, Store::watermark)
    }

    /// A number that changes with each list of a namespace, and is `None` during one. Only a list can
    /// take the cache back to an older state.
    pub fn epoch(&self, namespace: &str) -> Option<u64> {
        self.read(namespace, Store::epoch)
    }

    /// Resolves once `condition` holds. It is checked now, and after each update of the cache.
    pub async fn wait_until(&self, condition: impl Fn() -> bool) {
        loop {
            let updated = self.updated.notified();
            if condition() {
                return;
            }
            updated.await;
        }
    }

    /// Takes in an object that the API server has just returned, ahead of the watch.
    pub fn write_through(&self, object: K) -> Arc<T> {
        let belongs = self.selector.matches(object.labels());
        let (report, value) = self.report(object);
        if belongs {
            self.update(&report.namespace.clone(), |store| store.replied(report));
        }
        value
    }

    /// Asks the API server for an object, whatever its labels, and takes in the answer.
    ///
    /// One that cannot be decoded is absent, as it is for the watch.
    pub async fn refresh(&self, namespace: &str, name: &str) -> kube::Result<Option<Arc<T>>> {
        let known = self.read(namespace, |store| {
            store.get(namespace, name).map(|it| (it.version, it.identity))
        });
        let request = self.requests(namespace).get(name, &GetParams::default());
        match self.client.request::<Encoded>(request.map_err(kube::Error::BuildRequest)?).await {
            Ok(encoded) => {
                let object = encoded.decode();
                if object.is_none() {
                    self.update(namespace, |store| {
                        store.replied(Report::of_deleted(&encoded.meta))
                    });
                }
                Ok(object.map(|object| self.write_through(object)))
            }
            Err(kube::Error::Api(status)) if status.is_not_found() => {
                // The answer is about the version known when we asked, not one that came since.
                if let Some((version, identity)) = known {
                    self.update(namespace, |store| {
                        let (namespace, name) = (namespace.to_owned(), name.to_owned());
                        store.missed(Report { namespace, name, version, identity, value: None })
                    });
                }
                Ok(None)
            }
            Err(error) => Err(error),
        }
    }

    /// Asks for all objects of a namespace, and takes in the answer. It suits kinds of which there are few.
    pub async fn refresh_all(&self, namespace: &str) -> kube::Result<()> {
        let mut unlisted: HashSet<_> =
            self.read(namespace, |store| store.all_names(namespace).cloned().collect());
        let request = self.requests(namespace).list(&ListParams::default());
        let list: ObjectList<Encoded> =
            self.client.request(request.map_err(kube::Error::BuildRequest)?).await?;
        for object in list.iter().filter_map(Encoded::decode::<K>) {
            unlisted.remove(object.name_any().as_str());
            self.write_through(object);
        }
        for name in unlisted {
            self.refresh(namespace, &name).await?;
        }
        Ok(())
    }

    fn store(&self, namespace: &str) -> Option<&RwLock<Store<T>>> {
        self.stores.get("").or_else(|| self.stores.get(namespace))
    }

    /// A namespace that is not watched reads as empty.
    fn read<R: Default>(&self, namespace: &str, read: impl FnOnce(&Store<T>) -> R) -> R {
        self.store(namespace).map(|store| read(&store.read())).unwrap_or_default()
    }

    /// The builder of requests for the objects of a namespace.
    pub fn requests(&self, namespace: &str) -> Request {
        Request::new(DynamicObject::url_path(
            &self.resource,
            Some(namespace).filter(|it| !it.is_empty()),
        ))
    }

    /// An object that cannot be decoded is reported as gone.
    pub(super) fn decode(&self, encoded: &Encoded) -> Report<T> {
        match encoded.decode() {
            Some(object) => self.report(object).0,
            None => Report::of_deleted(&encoded.meta),
        }
    }

    fn report(&self, object: K) -> (Report<T>, Arc<T>) {
        let report = Report::of_deleted(object.meta());
        let value = Arc::new((self.transform)(object));
        (Report { value: Some(Arc::clone(&value)), ..report }, value)
    }

    /// Reports under the lock, so that the subscriber sees changes in the order they were made.
    pub(super) fn update<C: IntoIterator<Item = Change<T>>>(
        &self,
        namespace: &str,
        update: impl FnOnce(&mut Store<T>) -> C,
    ) {
        let Some(mut store) = self.store(namespace).map(RwLock::write) else { return };
        for change in update(&mut store) {
            if let Some(listener) = &self.listener {
                listener(&change);
            }
            if let Some(subscriber) = &self.subscriber {
                // A subscriber that has gone needs no more.
                let _ = subscriber.send(change);
            }
        }
        drop(store);
        self.updated.notify_waiters();
    }
}
