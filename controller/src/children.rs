//! The caches of what instances own, behind one interface whatever the kind.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, Secret, Service};
use k8s_openapi::api::discovery::v1::EndpointSlice;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::ChildKind;
use kimo_core::keys::{MANAGED_LABEL, SLICE_LABEL, UID_LABEL};
use kimo_core::render::Child;
use kimo_runtime::retry::CallError;
use kimo_runtime::{Cache, Changes};
use kube::Client;
use kube::core::{Expression, PartialObjectMeta, Request};
use parking_lot::RwLock;
use serde_json::Value;

use crate::index::By;

/// All kinds are listed at once, and a page of pods takes a few times its size while it is decoded.
const PAGE_SIZE: u32 = 250;

#[derive(Default)]
pub(crate) struct Children(RwLock<Vec<(ChildKind, Arc<dyn OneKind>)>>);

/// The cache of one kind of child.
pub(crate) trait OneKind: Send + Sync {
    fn requests(&self, namespace: &str) -> Request;
    fn get(&self, namespace: &str, name: &str) -> Option<Arc<Child>>;
    fn find(&self, namespace: &str, term: &str) -> Vec<Arc<Child>>;
    fn all(&self, namespace: &str) -> Vec<Arc<Child>>;
    fn write_through(&self, object: Value) -> Result<Arc<Child>, CallError>;
    fn refresh<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, kube::Result<Option<Arc<Child>>>>;
}

impl Children {
    /// Watches only objects with KIMO's labels, however many others the cluster has. The kinds of
    /// route are [added](Self::add) later.
    pub(crate) async fn sync(&self, client: &Client, served: &[String]) -> Vec<Changes<Child>> {
        // The default-deny policy belongs to no instance, and
        // Kubernetes copies the labels of each Service to its own EndpointSlices.
        let [managed, own_slices] = [MANAGED_LABEL, SLICE_LABEL]
            .map(|(label, value)| Expression::Equal(label.to_owned(), value.to_owned()));
        let (kinds, syncs): (Vec<_>, Vec<_>) = [
            (
                ChildKind::NetworkPolicy,
                sync(client, served, managed, read::<NetworkPolicy>).boxed(),
            ),
            (ChildKind::Service, sync_owned(client, served, read::<Service>).boxed()),
            (
                ChildKind::EndpointSlice,
                sync(client, served, own_slices, read::<EndpointSlice>).boxed(),
            ),
            (ChildKind::Deployment, sync_owned(client, served, read::<Deployment>).boxed()),
            (
                ChildKind::ReplicaSet,
                sync_owned(client, served, read::<PartialObjectMeta<ReplicaSet>>).boxed(),
            ),
            (ChildKind::Pod, sync_owned(client, served, read::<Pod>).boxed()),
            (
                ChildKind::Secret,
                sync_owned(client, served, read::<PartialObjectMeta<Secret>>).boxed(),
            ),
        ]
        .into_iter()
        .unzip();
        let (caches, changes): (Vec<_>, _) = join_all(syncs).await.into_iter().unzip();
        self.0.write().extend(kinds.into_iter().zip(caches));
        changes
    }

    pub(crate) fn add(&self, kind: ChildKind, cache: Arc<dyn OneKind>) {
        self.0.write().push((kind, cache));
    }

    pub(crate) fn of_kind(&self, kind: ChildKind) -> Result<Arc<dyn OneKind>, CallError> {
        let caches = self.0.read();
        let found = caches.iter().find(|(candidate, _)| *candidate == kind);
        found.map(|(_, cache)| Arc::clone(cache)).ok_or_else(|| {
            CallError::Other(format!("this controller does not watch the kind {kind}"))
        })
    }

    pub(crate) fn get(&self, kind: ChildKind, namespace: &str, name: &str) -> Option<Child> {
        self.of_kind(kind).ok()?.get(namespace, name).map(Arc::unwrap_or_clone)
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> Vec<Arc<Child>> {
        self.0.read().iter().flat_map(|(_, cache)| cache.all(namespace)).collect()
    }

    /// All that carries this instance's UID.
    pub(crate) fn of_instance(&self, namespace: &str, uid: &str) -> Vec<Child> {
        let term = By::Uid(uid).term();
        let caches = self.0.read();
        let found = caches.iter().flat_map(|(_, cache)| cache.find(namespace, &term));
        found.map(Arc::unwrap_or_clone).collect()
    }
}

#[expect(clippy::needless_pass_by_value, reason = "a cache hands each object over")]
fn read<K>(object: K) -> Child
where
    Child: for<'a> From<&'a K>,
{
    Child::from(&object)
}

/// A cache of the objects of one kind that belong to instances.
pub(crate) async fn sync_owned<K: kimo_runtime::Watchable>(
    client: &Client,
    served: &[String],
    transform: fn(K) -> Child,
) -> (Arc<dyn OneKind>, Changes<Child>) {
    sync(client, served, Expression::Exists(UID_LABEL.to_owned()), transform).await
}

async fn sync<K: kimo_runtime::Watchable>(
    client: &Client,
    served: &[String],
    labels: Expression,
    transform: fn(K) -> Child,
) -> (Arc<dyn OneKind>, Changes<Child>) {
    let (cache, changes) = Cache::transforming(client, transform)
        .within(served)
        .selecting(labels)
        .in_pages_of(PAGE_SIZE)
        .indexed(|child| child.owner.iter().map(|owner| By::Uid(&owner.uid).term()).collect())
        .sync_and_watch()
        .await;
    (cache, changes)
}

impl<K: kimo_runtime::Watchable> OneKind for Cache<K, Child> {
    fn requests(&self, namespace: &str) -> Request {
        self.requests(namespace)
    }

    fn get(&self, namespace: &str, name: &str) -> Option<Arc<Child>> {
        self.get(namespace, name)
    }

    fn find(&self, namespace: &str, term: &str) -> Vec<Arc<Child>> {
        self.find(namespace, term)
    }

    fn all(&self, namespace: &str) -> Vec<Arc<Child>> {
        self.all(namespace)
    }

    fn write_through(&self, object: Value) -> Result<Arc<Child>, CallError> {
        // Serde's own error could quote a Secret.
        let unreadable = |_| CallError::Other(format!("cannot read a {}", K::kind(&())));
        Ok(self.write_through(serde_json::from_value(object).map_err(unreadable)?))
    }

    fn refresh<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, kube::Result<Option<Arc<Child>>>> {
        self.refresh(namespace, name).boxed()
    }
}
