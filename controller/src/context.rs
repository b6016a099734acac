//! The controller's picture of the cluster, which all workers share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kimo_core::context::network::{Discovered, NetworkConfig};
use kimo_core::render::{Child, SourceVersions};
use kimo_core::{ChallengeInstance, ChallengeTemplate, ChildKind};
use kimo_notify::Outbox;
use kimo_runtime::retry::CallError;
use kimo_runtime::work_queue::Key;
use kimo_runtime::{Cache, Catalog, CatalogChanges, Changes, SingleFlight};
use kube::Client;
use kube::core::{Expression, PartialObjectMeta};
use parking_lot::{Mutex, RwLock};
use tokio::sync::{mpsc, watch};

use crate::children::Children;
use crate::discovery;
use crate::expiry::Expiry;
use crate::index::{By, instance_terms};
use crate::limiter::Limiter;
use crate::metrics::Metrics;
use crate::routes::{self, Listing};
use crate::slots::{Enqueue, Queues};

pub(crate) struct Context {
    pub(crate) client: Client,
    pub(crate) instances: Arc<Cache<ChallengeInstance>>,
    pub(crate) catalog: Catalog,
    /// Only the version of each Secret and ConfigMap. Their data is not watched.
    secrets: Arc<Cache<PartialObjectMeta<Secret>, String>>,
    config_maps: Arc<Cache<PartialObjectMeta<ConfigMap>, String>>,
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
    pub(crate) metrics: Metrics,
}

/// The changes of each cache of a [`Context`].
pub(crate) struct Watches {
    pub(crate) instances: Changes<ChallengeInstance>,
    pub(crate) catalog: CatalogChanges,
    pub(crate) secrets: Changes<String>,
    pub(crate) config_maps: Changes<String>,
    pub(crate) children: Vec<Changes<Child>>,
    pub(crate) routes: mpsc::UnboundedReceiver<(ChildKind, Listing)>,
    pub(crate) discoveries: mpsc::UnboundedReceiver<Discovered>,
    pub(crate) enqueued: mpsc::UnboundedReceiver<Enqueue>,
}

impl Context {
    /// Returns once every cache has synced: a child that is merely not listed yet would be made again.
    /// It does not wait for those of routes, which may never be.
    pub(crate) async fn sync(
        client: Client,
        served: &[String],
        mut network: NetworkConfig,
        outbox: Arc<Outbox>,
        metrics: Metrics,
    ) -> (Arc<Self>, Watches) {
        let routes = routes::follow(&client, served, &network.wanted().collect::<Vec<_>>());
        network.unlisted =
            ChildKind::ROUTES.map(|kind| (kind, "it has not tried yet".to_owned())).into();
        let discoveries = discovery::follow(&client, network.gateway.clone());
        let not_a_ledger = Expression::DoesNotExist(kimo_notify::LEDGER_LABEL.to_owned());
        let listener = Arc::clone(&outbox);
        let (instances, catalog, secrets, config_maps, children) = tokio::join!(
            Cache::new(&client)
                .within(served)
                .indexed(instance_terms)
                .observed_by(move |change| listener.observe(change))
                .sync_and_watch(),
            Catalog::sync(&client, served),
            Cache::transforming(&client, version).within(served).sync_and_watch(),
            Cache::transforming(&client, version)
                .within(served)
                .selecting(not_a_ledger)
                .sync_and_watch(),
            Children::sync(&client, served),
        );
        let (queues, enqueued) = Queues::new();
        let ctx = Self {
            client,
            instances: instances.0,
            catalog: catalog.0,
            secrets: secrets.0,
            config_maps: config_maps.0,
            children: children.0,
            network: RwLock::new(Arc::new(network)),
            untried_routes: watch::Sender::new(ChildKind::ROUTES.into()),
            is_discovered: watch::Sender::new(false),
            admitted: Mutex::default(),
            expiry: OnceLock::new(),
            queues,
            outbox,
            challenge_reads: SingleFlight::default(),
            limiter: Limiter::new(),
            metrics,
        };
        let watches = Watches {
            instances: instances.1,
            catalog: catalog.1,
            secrets: secrets.1,
            config_maps: config_maps.1,
            children: children.1,
            routes,
            discoveries,
            enqueued,
        };
        (Arc::new(ctx), watches)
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

    /// Resolves once the cluster's facts have been read, and the first list of each kind of route has
    /// succeeded, failed or timed out.
    ///
    /// Until then it is not known which templates are ready, or what a NetworkPolicy should say, so all
    /// but a deadline waits for this.
    pub(crate) async fn network_known(&self) {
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
        template.spec.config_maps().find(|name| self.config_maps.get(namespace, name).is_none())
    }

    /// The versions of the template's flag Secret and ConfigMaps.
    pub(crate) fn source_versions(&self, template: &ChallengeTemplate) -> SourceVersions {
        let namespace = template.metadata.namespace.as_deref().unwrap_or_default();
        let config_maps = template.spec.config_maps().filter_map(|name| {
            Some((name.to_owned(), Arc::unwrap_or_clone(self.config_maps.get(namespace, name)?)))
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
        self.secrets.get(namespace, template.spec.flag_secret()?)
    }
}

fn version<K>(object: PartialObjectMeta<K>) -> String {
    object.metadata.resource_version.unwrap_or_default()
}
