//! The caches of what instances own, behind one interface whatever the kind.

use std::sync::Arc;

use futures::FutureExt;
use futures::future::{BoxFuture, join_all};
use k8s_openapi::api::apps::v1::{Deployment, ReplicaSet};
use k8s_openapi::api::core::v1::{Pod, Service};
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kimo_core::children::{Child, Kind, MANAGED_LABEL};
use kimo_core::names::UID_LABEL;
use kimo_service::{Cache, Changes};
use kube::Client;
use kube::core::{Expression, PartialObjectMeta, Request};
use serde_json::Value;

use crate::cluster::By;
use crate::retry::CallError;

pub(crate) struct Children(Vec<(Kind, Arc<dyn OneKind>)>);

/// The cache of one kind of child.
pub(crate) trait OneKind: Send + Sync {
    fn requests(&self, namespace: &str) -> Request;
    fn get(&self, namespace: &str, name: &str) -> Option<Arc<Child>>;
    fn find(&self, namespace: &str, term: &str) -> Vec<Arc<Child>>;
    fn all(&self, namespace: &str) -> Vec<Arc<Child>>;
    fn remember(&self, object: Value) -> kube::Result<()>;
    fn refresh<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, kube::Result<Option<Arc<Child>>>>;
}

impl Children {
    /// Watches only objects with KIMO's labels, however many others the cluster has.
    pub(crate) async fn fill(client: &Client) -> (Self, Vec<Changes<Child>>) {
        let owned = || Expression::Exists(UID_LABEL.to_owned());
        // The standing policy belongs to no instance.
        let (label, value) = MANAGED_LABEL;
        let managed = Expression::Equal(label.to_owned(), value.to_owned());
        let filled = join_all([
            fill::<NetworkPolicy>(Kind::NetworkPolicy, client, managed).boxed(),
            fill::<Service>(Kind::Service, client, owned()).boxed(),
            fill::<Deployment>(Kind::Deployment, client, owned()).boxed(),
            fill::<PartialObjectMeta<ReplicaSet>>(Kind::ReplicaSet, client, owned()).boxed(),
            fill::<Pod>(Kind::Pod, client, owned()).boxed(),
        ]);
        let (caches, feeds) = filled.await.into_iter().unzip();
        (Self(caches), feeds)
    }

    pub(crate) fn of_kind(&self, kind: Kind) -> Result<&dyn OneKind, CallError> {
        let found = self.0.iter().find(|(candidate, _)| *candidate == kind);
        found.map(|(_, cache)| &**cache).ok_or(CallError::Unwatched(kind))
    }

    pub(crate) fn in_namespace(&self, namespace: &str) -> impl Iterator<Item = Arc<Child>> {
        self.0.iter().flat_map(|(_, cache)| cache.all(namespace))
    }

    /// All that carries this instance's UID.
    pub(crate) fn of_instance(&self, namespace: &str, uid: &str) -> Vec<Child> {
        let term = By::Uid(uid).term();
        let found = self.0.iter().flat_map(|(_, cache)| cache.find(namespace, &term));
        found.map(Arc::unwrap_or_clone).collect()
    }
}

async fn fill<K: kimo_service::Kind>(
    kind: Kind,
    client: &Client,
    labels: Expression,
) -> ((Kind, Arc<dyn OneKind>), Changes<Child>)
where
    Child: for<'a> From<&'a K>,
{
    let (cache, changes) = Cache::keeping(client, |object: K| Child::from(&object))
        .selecting(labels)
        .indexed(|child| child.owner.iter().map(|owner| By::Uid(&owner.uid).term()).collect())
        .fill_and_follow()
        .await;
    ((kind, cache), changes)
}

impl<K: kimo_service::Kind> OneKind for Cache<K, Child> {
    fn requests(&self, namespace: &str) -> Request {
        Request::new(K::url_path(&(), Some(namespace)))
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

    fn remember(&self, object: Value) -> kube::Result<()> {
        self.remember(serde_json::from_value(object).map_err(kube::Error::SerdeError)?);
        Ok(())
    }

    fn refresh<'a>(
        &'a self,
        namespace: &'a str,
        name: &'a str,
    ) -> BoxFuture<'a, kube::Result<Option<Arc<Child>>>> {
        self.refresh(namespace, name).boxed()
    }
}
