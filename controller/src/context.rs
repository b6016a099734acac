//! The controller's picture of the cluster, which all workers share.

use std::collections::BTreeSet;
use std::sync::Arc;

use k8s_openapi::api::core::v1::Secret;
use kimo_core::context::network::NetworkConfig;
use kimo_core::render::Child;
use kimo_core::{ChallengeInstance, ChallengeTemplate, ChildKind, names};
use kimo_runtime::{Cache, Catalog, CatalogChanges, Changes};
use kube::core::PartialObjectMeta;
use kube::{Client, ResourceExt};
use parking_lot::RwLock;
use tokio::sync::{mpsc, watch};

use crate::children::Children;
use crate::freshness::Freshness;
use crate::lanes::PriorityLimiter;
use crate::metrics::Metrics;
use crate::outbox::Outbox;
use crate::queue::{Nudge, Queues};
use crate::routes::{self, Listing};

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) instances: Arc<Cache<ChallengeInstance>>,
    pub(crate) catalog: Catalog,
    /// Only the version of each. Their data is not watched.
    secrets: Arc<Cache<PartialObjectMeta<Secret>, String>>,
    pub(crate) children: Children,
    /// It changes with the kinds of route that can be listed.
    network: RwLock<Arc<NetworkConfig>>,
    /// The kinds of route whose first list has neither succeeded nor failed yet.
    untried_routes: watch::Sender<BTreeSet<ChildKind>>,
    pub(crate) queues: Queues,
    pub(crate) outbox: Arc<Outbox>,
    pub(crate) challenge_reads: Freshness,
    pub(crate) limiter: PriorityLimiter,
    pub(crate) metrics: Metrics,
}

/// The changes of each cache of a [`Context`].
pub(crate) struct Feeds {
    pub(crate) instances: Changes<ChallengeInstance>,
    pub(crate) catalog: CatalogChanges,
    pub(crate) secrets: Changes<String>,
    pub(crate) children: Vec<Changes<Child>>,
    pub(crate) routes: mpsc::UnboundedReceiver<(ChildKind, Listing)>,
    pub(crate) nudges: mpsc::UnboundedReceiver<Nudge>,
}

/// What objects are looked up by, so that nothing scans a cache.
#[derive(Clone, Copy)]
pub(crate) enum By<'a> {
    /// An instance and its children, by the instance's UID.
    Uid(&'a str),
    /// Instances, by the name that their children get.
    ChildName(&'a str),
    /// Instances, by their template.
    Template(&'a str),
    /// Live instances, by their template.
    LiveOf(&'a str),
    /// Instances that are still to be launched.
    Waiting,
}

impl By<'_> {
    pub(crate) fn term(self) -> String {
        match self {
            Self::Uid(uid) => format!("uid/{uid}"),
            Self::ChildName(name) => format!("child/{name}"),
            Self::Template(name) => format!("template/{name}"),
            Self::LiveOf(name) => format!("live/{name}"),
            Self::Waiting => "waiting".to_owned(),
        }
    }
}

impl Context {
    /// Returns once every cache is full: a child that is merely not listed yet would be made again.
    /// It does not wait for those of routes, which may never be.
    pub(crate) async fn fill(
        client: Client,
        mut network: NetworkConfig,
        outbox: Arc<Outbox>,
        metrics: Metrics,
    ) -> (Arc<Self>, Feeds) {
        let routes = routes::follow(&client, &network.wanted().collect::<Vec<_>>());
        network.unlisted =
            ChildKind::ROUTES.map(|kind| (kind, "it has not tried yet".to_owned())).into();
        let listener = Arc::clone(&outbox);
        let (instances, catalog, secrets, children) = tokio::join!(
            Cache::new(&client)
                .indexed(instance_terms)
                .observed_by(move |change| listener.observe(change))
                .fill_and_follow(),
            Catalog::fill(&client),
            Cache::keeping(&client, |it: PartialObjectMeta<Secret>| it
                .metadata
                .resource_version
                .unwrap_or_default())
            .fill_and_follow(),
            Children::fill(&client),
        );
        let (queues, nudges) = Queues::new();
        let ctx = Self {
            client,
            instances: instances.0,
            catalog: catalog.0,
            secrets: secrets.0,
            children: children.0,
            network: RwLock::new(Arc::new(network)),
            untried_routes: watch::Sender::new(ChildKind::ROUTES.into()),
            queues,
            outbox,
            challenge_reads: Freshness::default(),
            limiter: PriorityLimiter::new(),
            metrics,
        };
        let feeds = Feeds {
            instances: instances.1,
            catalog: catalog.1,
            secrets: secrets.1,
            children: children.1,
            routes,
            nudges,
        };
        (Arc::new(ctx), feeds)
    }

    pub(crate) fn network(&self) -> Arc<NetworkConfig> {
        Arc::clone(&self.network.read())
    }

    /// Takes in the outcome of listing a kind of route. Returns the changes of its new cache, if it
    /// has one now.
    pub(crate) fn note_listing(&self, kind: ChildKind, listing: Listing) -> Option<Changes<Child>> {
        let (mut network, mut changes) = (NetworkConfig::clone(&self.network()), None);
        let last_error = network.unlisted.remove(&kind);
        match listing {
            Listing::NotServed => {}
            Listing::Failed(error) => {
                if last_error.as_ref() != Some(&error) {
                    tracing::warn!(%kind, error, "cannot list this kind of route; trying again");
                }
                network.unlisted.insert(kind, error);
            }
            Listing::Watched(cache, feed) => {
                // Before the site says so, or a worker could take a route for missing.
                self.children.add(kind, cache);
                network.served.insert(kind);
                changes = Some(feed);
            }
        }
        *self.network.write() = Arc::new(network);
        self.untried_routes.send_if_modified(|untried| untried.remove(&kind));
        changes
    }

    /// Resolves once the first list of each kind of route has succeeded, failed or timed out.
    ///
    /// Until then it is not known which templates are ready, so all but a deadline waits for this.
    pub(crate) async fn routes_tried(&self) {
        // It fails only without the sender, which is a field of `self`.
        let _ = self.untried_routes.subscribe().wait_for(BTreeSet::is_empty).await;
    }

    pub(crate) fn instance(&self, namespace: &str, uid: &str) -> Option<Arc<ChallengeInstance>> {
        self.instances.find(namespace, &By::Uid(uid).term()).pop()
    }

    pub(crate) fn has_flag_secret(&self, namespace: &str, template: &ChallengeTemplate) -> bool {
        self.flag_secret_version(namespace, template).is_some()
    }

    pub(crate) fn flag_secret_version(
        &self,
        namespace: &str,
        template: &ChallengeTemplate,
    ) -> Option<Arc<String>> {
        self.secrets.get(namespace, template.spec.flag_secret()?)
    }
}

fn instance_terms(instance: &ChallengeInstance) -> Vec<String> {
    let template = &instance.spec.template_ref;
    let uid = instance.metadata.uid.as_deref().unwrap_or_default();
    [By::Uid(uid), By::ChildName(&names::child_name(&instance.name_any())), By::Template(template)]
        .into_iter()
        .chain(instance.is_live().then_some(By::LiveOf(template)))
        .chain(instance.is_waiting().then_some(By::Waiting))
        .map(By::term)
        .collect()
}
