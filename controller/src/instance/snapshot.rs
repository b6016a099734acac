//! Observing: what the caches hold about one instance at one moment.

use std::sync::Arc;

use chrono::Utc;
use kimo_core::context::network::NetworkConfig;
use kimo_core::plan::{self, FailedWrites, Need, Observation, Obstacle, Slot, Step};
use kimo_core::render::{self, Child, DEFAULT_DENY_POLICY};
use kimo_core::time::Time;
use kimo_core::{ChallengeInstance, ChildKind, deadline};
use kimo_runtime::CatalogView;

use crate::context::Context;
use crate::worker::Key;

pub(super) struct Snapshot {
    /// `None` once it is gone, when only its children may be left.
    pub(super) instance: Option<Arc<ChallengeInstance>>,
    pub(super) children: Vec<Child>,
    pub(super) context: CatalogView,
    pub(super) failed_writes: FailedWrites,
    network: Arc<NetworkConfig>,
    has_flag_secret: bool,
    has_default_deny_policy: bool,
    now: Time,
}

impl Snapshot {
    pub(super) fn take(ctx: &Context, Key { namespace, id: uid }: &Key) -> Self {
        let (instance, now) = (ctx.instance(namespace, uid), Utc::now());
        let challenge = instance.as_ref().map(|instance| instance.spec.template_ref.as_str());
        let context = ctx.catalog.context(namespace, challenge, now);
        let policies = ctx.children.of_kind(ChildKind::NetworkPolicy);
        // The site first: the children then have every kind of route that it calls listed.
        let network = ctx.network();
        let mut children = ctx.children.of_instance(namespace, uid);
        if let Some(instance) = &instance {
            children.extend(render::presumed_routes(instance, &network, &children));
        }
        Self {
            children,
            has_flag_secret: context.template().is_some_and(|t| ctx.has_flag_secret(namespace, t)),
            has_default_deny_policy: policies
                .is_ok_and(|all| all.get(namespace, DEFAULT_DENY_POLICY).is_some()),
            instance,
            context,
            failed_writes: FailedWrites::default(),
            network,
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
        deadline::of(self.instance.as_ref()?, self.context.rule_context())
    }

    /// Whether all that is left to do is to clean up.
    pub(super) fn is_over(&self) -> bool {
        self.instance.as_ref().is_none_or(|i| i.phase().is_terminal() || i.is_deleted())
    }

    fn observation(&self) -> Option<Observation<'_>> {
        let rule_ctx = self.context.rule_context().with_network(&self.network);
        let seen = Observation::new(self.instance.as_ref()?, rule_ctx, &self.children);
        Some(
            seen.with_flag_secret(self.has_flag_secret)
                .with_default_deny_policy(self.has_default_deny_policy)
                .with_failed_writes(self.failed_writes),
        )
    }
}
