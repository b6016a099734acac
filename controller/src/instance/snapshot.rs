//! Observing: what the caches hold about one instance at one moment.

use std::sync::Arc;

use chrono::Utc;
use kimo_core::children::{self, Child, Kind, STANDING_POLICY};
use kimo_core::plan::{self, FailedWrites, Need, Observation, Obstacle, Slot, Step};
use kimo_core::site::Site;
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, deadline};
use kimo_service::Context;

use crate::cluster::Cluster;
use crate::worker::Key;

pub(super) struct Snapshot {
    /// `None` once it is gone, when only its children may be left.
    pub(super) instance: Option<Arc<ChallengeInstance>>,
    pub(super) children: Vec<Child>,
    pub(super) context: Context,
    pub(super) failed_writes: FailedWrites,
    site: Arc<Site>,
    has_flag_secret: bool,
    has_standing_policy: bool,
    now: Time,
}

impl Snapshot {
    pub(super) fn take(cluster: &Cluster, Key { namespace, id: uid }: &Key) -> Self {
        let (instance, now) = (cluster.instance(namespace, uid), Utc::now());
        let challenge = instance.as_ref().map(|instance| instance.spec.template_ref.as_str());
        let context = cluster.catalog.context(namespace, challenge, now);
        let policies = cluster.children.of_kind(Kind::NetworkPolicy);
        // The site first: the children then have every kind of route that it calls listed.
        let site = cluster.site();
        let mut children = cluster.children.of_instance(namespace, uid);
        if let Some(instance) = &instance {
            children.extend(children::presumed_routes(instance, &site, &children));
        }
        Self {
            children,
            has_flag_secret: context
                .template()
                .is_some_and(|t| cluster.has_flag_secret(namespace, t)),
            has_standing_policy: policies
                .is_ok_and(|all| all.get(namespace, STANDING_POLICY).is_some()),
            instance,
            context,
            failed_writes: FailedWrites::default(),
            site,
            now,
        }
    }

    pub(super) fn need(&self) -> Need {
        match self.observation() {
            Some(seen) => seen.need(self.now),
            None if Need::is_holder(None, &self.children) => Need::Holds,
            None => Need::Nothing,
        }
    }

    pub(super) fn next_step(&self, slot: &Slot, obstacle: Option<&Obstacle>) -> Step {
        match self.observation() {
            Some(seen) => plan::next_step(&seen.with_slot(slot).with_obstacle(obstacle), self.now),
            None => plan::next_step_for_leftovers(&self.children),
        }
    }

    pub(super) fn deadline(&self) -> Option<Time> {
        deadline::of(self.instance.as_ref()?, self.context.surroundings())
    }

    /// Whether all that is left to do is to clean up.
    pub(super) fn is_over(&self) -> bool {
        self.instance.as_ref().is_none_or(|i| i.phase().is_terminal() || i.is_deleted())
    }

    fn observation(&self) -> Option<Observation<'_>> {
        let around = self.context.surroundings().with_site(&self.site);
        let seen = Observation::new(self.instance.as_ref()?, around, &self.children);
        Some(
            seen.with_flag_secret(self.has_flag_secret)
                .with_standing_policy(self.has_standing_policy)
                .with_failed_writes(self.failed_writes),
        )
    }
}
