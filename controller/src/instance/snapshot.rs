//! Observing: what the caches hold about one instance at one moment.

use std::sync::Arc;

use chrono::Utc;
use kimo_core::context::network::NetworkConfig;
use kimo_core::plan::{Need, Observation};
use kimo_core::render::{self, Child, DEFAULT_DENY_POLICY, SourceVersions};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, ChildKind, deadline, names};
use kimo_runtime::CatalogView;
use kimo_runtime::work_queue::Key;
use kube::ResourceExt;

use crate::context::Context;

pub(super) struct Snapshot {
    /// `None` once it is gone, when only its children may be left.
    pub(super) instance: Option<Arc<ChallengeInstance>>,
    pub(super) children: Vec<Child>,
    pub(super) now: Time,
    others: Vec<Child>,
    catalog: CatalogView,
    network: Arc<NetworkConfig>,
    versions: SourceVersions,
    missing_config_map: Option<String>,
}

impl Snapshot {
    pub(super) fn take(ctx: &Context, Key { namespace, id: uid }: &Key) -> Self {
        let (instance, now) = (ctx.instance(namespace, uid), Utc::now());
        let challenge = instance.as_ref().map(|instance| instance.spec.template_ref.as_str());
        let catalog = ctx.catalog.context(namespace, challenge, now);
        // The settings first: the children then have every kind of route that those call listed.
        let network = ctx.network();
        let (mut children, mut others) = (ctx.children.of_instance(namespace, uid), Vec::new());
        if let Some(instance) = &instance {
            children.extend(render::presumed_routes(instance, &network, &children));
            let name = names::child_name(&instance.name_any());
            others.extend(
                ChildKind::WORKLOADS
                    .iter()
                    .filter_map(|it| ctx.children.get(*it, namespace, &name)),
            );
            others.retain(|other| other.owner.as_ref().is_some_and(|owner| owner.uid != *uid));
            others.extend(ctx.children.get(
                ChildKind::NetworkPolicy,
                namespace,
                DEFAULT_DENY_POLICY,
            ));
        }
        let admitted = ctx.admitted.lock();
        for child in children.iter_mut().chain(&mut others) {
            if let Some(record) = admitted.get(&child.uid) {
                child.admitted = Some(record.as_str().into());
            }
        }
        drop(admitted);
        let versions = catalog.template().map(|it| ctx.source_versions(it)).unwrap_or_default();
        // From the same look at the cache, or a workload could be made with no version recorded.
        let missing_config_map = catalog
            .template()
            .and_then(|it| {
                it.spec.config_maps().find(|name| !versions.config_maps.contains_key(*name))
            })
            .map(str::to_owned);
        Self { instance, children, now, others, catalog, network, versions, missing_config_map }
    }

    pub(super) fn observation(&self) -> Option<Observation<'_>> {
        let rule_ctx = self
            .catalog
            .rule_context()
            .with_network(&self.network)
            .with_missing_config_map(self.missing_config_map.as_deref());
        let seen = Observation::new(self.instance.as_ref()?, rule_ctx, &self.children);
        let seen = seen.with_flag_secret(self.versions.flag_secret.is_some());
        Some(seen.with_versions(&self.versions).with_others(&self.others))
    }

    pub(super) fn need(&self) -> Need {
        match self.observation() {
            Some(seen) => seen.need(self.now),
            None if Need::is_holder(None, &self.children) => Need::Holds,
            None => Need::Nothing,
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        deadline::of(self.instance.as_ref()?, self.catalog.rule_context())
    }

    /// Whether all that is left to do is to clean up.
    pub(super) fn is_over(&self) -> bool {
        self.instance.as_ref().is_none_or(|instance| instance.is_over())
    }
}
