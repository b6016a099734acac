//! The kinds of route. A cluster may lack them, and KIMO may lack the right to them.
//!
//! Nothing about a deadline depends on a route, so the controller starts without these caches and
//! adds each one when its kind can be listed.

use std::borrow::Cow;
use std::sync::Arc;
use std::time::Duration;

use futures::FutureExt;
use futures::future::BoxFuture;
use k8s_openapi::NamespaceResourceScope;
use kimo_core::ChildKind;
use kimo_core::keys::UID_LABEL;
use kimo_core::render::Child;
use kimo_runtime::Changes;
use kimo_runtime::retry::{CallError, QUICK_CALL, call};
use kube::api::{ListParams, ObjectMeta};
use kube::{Api, Client, Resource};
use serde::Deserialize;
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};

use crate::children::{self, OneKind};

/// How often a kind is tried again. Neither discovery nor one's own rights can be watched.
const RETRY_INTERVAL: Duration = Duration::from_secs(5);

/// The outcome of one attempt to list a kind of route.
pub(crate) enum Listing {
    /// The cluster does not serve the kind, so no such route exists.
    NotServed,
    /// Routes of the kind may exist. This says why they cannot be seen.
    Failed(String),
    /// The cache is full, and stays current. No other outcome follows.
    Watched(Arc<dyn OneKind>, Changes<Child>),
}

/// Starts to list each kind of route, and reports the outcome of every attempt.
///
/// That includes kinds that are not `wanted` by the settings, as instances may still own some. If
/// the cluster does not serve such a kind, it is not tried again.
pub(crate) fn follow(
    client: &Client,
    served: &[String],
    wanted: &[ChildKind],
) -> mpsc::UnboundedReceiver<(ChildKind, Listing)> {
    let (outcomes, receiver) = mpsc::unbounded_channel();
    let followers: [Follower; ChildKind::ROUTES.len()] =
        [Route::<0>::follow, Route::<1>::follow, Route::<2>::follow, Route::<3>::follow];
    for (kind, follow) in ChildKind::ROUTES.into_iter().zip(followers) {
        tokio::spawn(follow(
            client.clone(),
            served.to_vec(),
            wanted.contains(&kind),
            outcomes.clone(),
        ));
    }
    receiver
}

type Outcomes = mpsc::UnboundedSender<(ChildKind, Listing)>;
type Follower = fn(Client, Vec<String>, bool, Outcomes) -> BoxFuture<'static, ()>;

/// What matters of an object of the kind at this index of [`ChildKind::ROUTES`].
#[derive(Clone, Debug, Deserialize)]
struct Route<const INDEX: usize> {
    metadata: ObjectMeta,
    #[serde(default)]
    status: serde_json::Value,
}

impl<const INDEX: usize> Route<INDEX> {
    const KIND: ChildKind = ChildKind::ROUTES[INDEX];

    fn follow(
        client: Client,
        served: Vec<String>,
        is_wanted: bool,
        outcomes: Outcomes,
    ) -> BoxFuture<'static, ()> {
        // The receiver only goes when the controller stops.
        let report = move |listing| drop(outcomes.send((Self::KIND, listing)));
        let attempts = async move {
            loop {
                match Self::is_served_in_any(&client, &served).await {
                    Ok(true) => break,
                    Ok(false) if !is_wanted => return report(Listing::NotServed),
                    Ok(false) => report(Listing::NotServed),
                    Err(error) => report(Listing::Failed(error.to_string())),
                }
                sleep(RETRY_INTERVAL).await;
            }
            let transform =
                |route: Self| Child::of_route(Self::KIND, &route.metadata, &route.status);
            let mut sync = children::sync_owned(&client, &served, transform).boxed();
            // The cache tries for as long as it takes, so a timeout is only reported.
            loop {
                match timeout(QUICK_CALL, &mut sync).await {
                    Ok((cache, changes)) => return report(Listing::Watched(cache, changes)),
                    Err(_) => report(Listing::Failed(CallError::TimedOut(QUICK_CALL).to_string())),
                }
            }
        };
        attempts.boxed()
    }

    /// Whether the cluster serves the kind, by the first of the `served` namespaces that can tell.
    async fn is_served_in_any(client: &Client, served: &[String]) -> Result<bool, CallError> {
        let mut outcome = None;
        for namespace in served {
            outcome =
                Some(Self::is_served(client, Api::namespaced(client.clone(), namespace)).await);
            if let Some(Ok(_)) = outcome {
                break;
            }
        }
        match outcome {
            Some(outcome) => outcome,
            None => Self::is_served(client, Api::all(client.clone())).await,
        }
    }

    /// Whether the cluster serves the kind. It is an error if it may, and a list fails.
    async fn is_served(client: &Client, api: Api<Self>) -> Result<bool, CallError> {
        let one = ListParams::default().labels(UID_LABEL).limit(1);
        match call(QUICK_CALL, api.list(&one)).await {
            Ok(_) => Ok(true),
            Err(CallError::Refused(status)) if status.code == 404 => Ok(false),
            // Authorization comes first, so a kind that does not exist can be forbidden too.
            Err(CallError::Refused(status)) if status.code == 403 => {
                if Self::is_absent_from_discovery(client).await {
                    Ok(false)
                } else {
                    Err(CallError::Refused(status))
                }
            }
            Err(error) => Err(error),
        }
    }

    async fn is_absent_from_discovery(client: &Client) -> bool {
        match call(QUICK_CALL, client.list_api_group_resources(Self::KIND.api_version())).await {
            Ok(served) => served.resources.iter().all(|it| it.kind != Self::KIND.as_str()),
            Err(error) => matches!(error, CallError::Refused(status) if status.code == 404),
        }
    }
}

impl<const INDEX: usize> Resource for Route<INDEX> {
    type DynamicType = ();
    type Scope = NamespaceResourceScope;

    fn kind((): &()) -> Cow<'_, str> {
        Self::KIND.as_str().into()
    }

    fn group((): &()) -> Cow<'_, str> {
        Self::KIND.group().into()
    }

    fn version((): &()) -> Cow<'_, str> {
        Self::KIND.api_version().split_once('/').unwrap_or_default().1.into()
    }

    fn plural((): &()) -> Cow<'_, str> {
        Self::KIND.plural().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
