//! The controller's picture of the cluster, which all workers share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use kimo_core::context::network::{Discovered, NetworkConfig};
use kimo_core::render::{Child, SourceVersions};
use kimo_core::{ChallengeInstance, ChallengeTemplate, ChildKind};
use kimo_notify::Outbox;
use kimo_runtime::retry::CallError;
use kimo_runtime::work_queue::Key;
use kimo_runtime::{Cache, Catalog, CatalogChanges, Changes, SingleFlight};
use kube::Client;
use parking_lot::{Mutex, RwLock};
use tokio::sync::{SetOnce, mpsc, watch};

use crate::children::Children;
use crate::discovery;
use crate::expiry::Expiry;
use crate::index::{By, instance_terms};
use crate::limiter::Limiter;
use crate::metrics::Metrics;
use crate::routes::{self, Listing};
use crate::rush::Rush;
use crate::slots::{Enqueue, Queues};
use crate::sources::Sources;

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) instances: Arc<Cache<ChallengeInstance>>,
    pub(crate) catalog: Catalog,
    /// Set once they and the children have been listed.
    sources: SetOnce<Sources>,
    pub(crate) children: Children,
    /// It changes with the kinds of route that can be listed.
    network: RwLock<Arc<NetworkConfig>>,
    /// The kinds of route whose first list has neither succeeded nor failed yet.
    untried_routes: watch::Sender<BTreeSet<ChildKind>>,
    is_discovered: watch::Sender<bool>,
    /// The admission records that could not be stored on their children, by the child's UID.
    pub(crate) admitted: Mutex<HashMap<String, String>>,
    /// Set once kinds that can be marked are being looked after.
    pub(crate) expiry: OnceLock<Arc<Expiry>>,
    pub(crate) queues: Queues,
    pub(crate) outbox: Arc<Outbox>,
    /// The live reads of a template and its rounds, which all that expire at one moment share.
    pub(crate) challenge_reads: SingleFlight<Key, (), CallError>,
    pub(crate) limiter: Limiter,
    pub(crate) rush: Rush,
    pub(crate) metrics: Metrics,
}

/// The changes of the caches that [`Context::sync`] fills.
pub(crate) struct Watches {
    pub(crate) instances: Changes<ChallengeInstance>,
    pub(crate) catalog: CatalogChanges,
    pub(crate) enqueued: mpsc::UnboundedReceiver<Enqueue>,
}

/// The changes of the caches that [`Context::sync_children`] fills.
pub(crate) struct ChildWatches {
    pub(crate) secrets: Changes<String>,
    pub(crate) config_maps: Changes<String>,
    pub(crate) children: Vec<Changes<Child>>,
    pub(crate) routes: mpsc::UnboundedReceiver<(ChildKind, Listing)>,
    pub(crate) discoveries: mpsc::UnboundedReceiver<Discovered>,
}

impl Context {
    /// Returns once all that a deadline depends on has been listed.
    pub(crate) async fn sync(
        client: Client,
        served: &[String],
        mut network: NetworkConfig,
        outbox: Arc<Outbox>,
        metrics: Metrics,
    ) -> (Arc<Self>, Watches) {
        network.unlisted =
            ChildKind::ROUTES.map(|kind| (kind, "it has not tried yet".to_owned())).into();
        let listener = Arc::clone(&outbox);
        let (instances, catalog) = tokio::join!(
            Cache::new(&client)
                .within(served)
                .indexed(instance_terms)
                .observed_by(move |change| listener.observe(change))
                .sync_and_watch(),
            Catalog::sync(&client, served),
        );
        let (queues, enqueued) = Queues::new();
        let ctx = Self {
            client,
            instances: instances.0,
            catalog: catalog.0,
            sources: SetOnce::new(),
            children: Children::default(),
            network: RwLock::new(Arc::new(network)),
            untried_routes: watch::Sender::new(ChildKind::ROUTES.into()),
            is_discovered: watch::Sender::new(false),
            admitted: Mutex::default(),
            expiry: OnceLock::new(),
            queues,
            outbox,
            challenge_reads: SingleFlight::default(),
            limiter: Limiter::new(),
            rush: Rush::default(),
            metrics,
        };
        (Arc::new(ctx), Watches { instances: instances.1, catalog: catalog.1, enqueued })
    }

    /// Lists the rest. It does not wait for routes, which may never be listed.
    pub(crate) async fn sync_children(&self, served: &[String]) -> ChildWatches {
        let (client, network) = (&self.client, self.network());
        let routes = routes::follow(client, served, &network.wanted().collect::<Vec<_>>());
        let discoveries = discovery::follow(client, network.gateway.clone());
        let ((sources, [secrets, config_maps]), children) =
            tokio::join!(Sources::sync(client, served), self.children.sync(client, served));
        let _ = self.sources.set(sources);
        ChildWatches { secrets, config_maps, children, routes, discoveries }
    }

    /// Until this is true, a child that is merely not listed yet would be made again.
    pub(crate) fn has_listed_children(&self) -> bool {
        self.sources.initialized()
    }

    pub(crate) fn network(&self) -> Arc<NetworkConfig> {
        Arc::clone(&self.network.read())
    }

    pub(crate) fn note_discovery(&self, discovered: Discovered) {
        Arc::make_mut(&mut self.network.write()).discovered = discovered;
        self.is_discovered.send_replace(true);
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
            Listing::Watched(cache, watched) => {
                // Before the network settings say so, or a worker could take a route for missing.
                self.children.add(kind, cache);
                network.served.insert(kind);
                changes = Some(watched);
            }
        }
        *self.network.write() = Arc::new(network);
        self.untried_routes.send_if_modified(|untried| untried.remove(&kind));
        changes
    }

    /// Resolves once the children have been listed, the cluster's facts have been read, and the first
    /// list of each kind of route has succeeded, failed or timed out.
    ///
    /// Until then it is not known which templates are ready, or what a NetworkPolicy should say, so all
    /// but a deadline waits for this.
    pub(crate) async fn network_known(&self) {
        self.sources.wait().await;
        // These fail only without their senders, which are fields of `self`.
        let _ = self.untried_routes.subscribe().wait_for(BTreeSet::is_empty).await;
        let _ = self.is_discovered.subscribe().wait_for(|it| *it).await;
    }

    pub(crate) fn instance(&self, namespace: &str, uid: &str) -> Option<Arc<ChallengeInstance>> {
        self.instances.find(namespace, &By::Uid(uid).term()).pop()
    }

    /// One of the template's ConfigMaps that does not exist, if there is one.
    pub(crate) fn missing_config_map<'a>(
        &self,
        template: &'a ChallengeTemplate,
    ) -> Option<&'a str> {
        let namespace = template.metadata.namespace.as_deref().unwrap_or_default();
        template.spec.config_maps().find(|name| self.config_map_version(namespace, name).is_none())
    }

    /// The versions of the template's flag Secret and ConfigMaps.
    pub(crate) fn source_versions(&self, template: &ChallengeTemplate) -> SourceVersions {
        let namespace = template.metadata.namespace.as_deref().unwrap_or_default();
        let config_maps = template.spec.config_maps().filter_map(|name| {
            Some((name.to_owned(), Arc::unwrap_or_clone(self.config_map_version(namespace, name)?)))
        });
        SourceVersions {
            flag_secret: self.flag_secret_version(namespace, template).map(Arc::unwrap_or_clone),
            config_maps: config_maps.collect(),
        }
    }

    pub(crate) fn has_flag_secret(&self, namespace: &str, template: &ChallengeTemplate) -> bool {
        self.flag_secret_version(namespace, template).is_some()
    }

    pub(crate) fn flag_secret_version(
        &self,
        namespace: &str,
        template: &ChallengeTemplate,
    ) -> Option<Arc<String>> {
        self.sources.get()?.secrets.get(namespace, template.spec.flag_secret()?)
    }

    fn config_map_version(&self, namespace: &str, name: &str) -> Option<Arc<String>> {
        self.sources.get()?.config_maps.get(namespace, name)
    }
}
