//! Kinds of route that a cluster has only once their CRDs are installed.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use k8s_openapi::NamespaceResourceScope;
use kimo_core::children::{Child, Kind};
use kimo_service::Changes;
use kube::api::ObjectMeta;
use kube::{Client, Resource};
use serde::Deserialize;

use crate::children::{self, OneKind};
use crate::cluster::Cluster;
use crate::retry::{Backoff, CallError, QUICK_CALL, call};
use crate::worker::sleep_until;

/// Discovery cannot be watched.
const LOOK_GAP: Duration = Duration::from_secs(5);

/// The metadata of an object of the kind at this place in [`Kind::EXTENSIONS`].
#[derive(Clone, Debug, Deserialize)]
struct Route<const PLACE: usize> {
    metadata: ObjectMeta,
}

impl<const PLACE: usize> Route<PLACE> {
    const KIND: Kind = Kind::EXTENSIONS[PLACE];

    async fn fill(client: &Client) -> (Arc<dyn OneKind>, Changes<Child>) {
        children::fill_owned(client, |route: Self| Child::of_route(Self::KIND, &route.metadata))
            .await
    }
}

impl<const PLACE: usize> Resource for Route<PLACE> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        Self::KIND.as_str().into()
    }

    fn group((): &()) -> Cow<'_, str> {
        Self::KIND.api_version().split_once('/').unwrap_or_default().0.into()
    }

    fn version((): &()) -> Cow<'_, str> {
        Self::KIND.api_version().split_once('/').unwrap_or_default().1.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        format!("{}s", Self::KIND.as_str().to_lowercase()).into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}

/// Starts to watch `kind` if the cluster serves it, and returns its changes.
///
/// It asks until it has an answer: taking a failure for a no would empty the endpoints of instances.
pub(crate) async fn adopt(cluster: &Cluster, kind: Kind) -> Option<Changes<Child>> {
    let (client, mut backoff) = (&cluster.client, Backoff::default());
    loop {
        match call(QUICK_CALL, client.list_api_group_resources(kind.api_version())).await {
            Ok(served) if served.resources.iter().any(|it| it.kind == kind.as_str()) => break,
            Ok(_) => return None,
            Err(CallError::Refused(status)) if status.code == 404 => return None,
            Err(error) => {
                tracing::warn!(%kind, %error, "cannot tell if it is served; trying again");
            }
        }
        sleep_until(Some(backoff.after_failure(LOOK_GAP))).await;
    }
    let fills = [
        Route::<0>::fill(client).boxed(),
        Route::<1>::fill(client).boxed(),
        Route::<2>::fill(client).boxed(),
    ];
    let (_, fill) = Kind::EXTENSIONS.into_iter().zip(fills).find(|(other, _)| *other == kind)?;
    let (cache, changes) = fill.await;
    cluster.children.add(kind, cache);
    Arc::make_mut(&mut cluster.site.write()).served.insert(kind);
    Some(changes)
}

/// Resolves once the cluster serves `kind`.
pub(crate) async fn adopt_later(cluster: Arc<Cluster>, kind: Kind) -> Changes<Child> {
    loop {
        tokio::time::sleep(LOOK_GAP).await;
        if let Some(changes) = adopt(&cluster, kind).await {
            return changes;
        }
    }
}
