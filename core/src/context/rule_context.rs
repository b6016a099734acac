//! The other objects that bear on an instance, and the defaults that it takes from them.

use std::collections::BTreeSet;

use chrono::TimeDelta;

use super::Policies;
use super::network::NetworkConfig;
use super::schedule::Schedule;
use crate::resources::defaults::{DEFAULT_STARTUP_TIMEOUT, DEFAULT_TTL};
use crate::resources::{
    ChallengeInstance, ChallengeTemplate, LifecycleDefaults, ShutdownPolicy, tracking,
};
use crate::values::duration;
use crate::values::keyword::Keyword;
use crate::values::time::Time;

/// The other objects that bear on the one being judged.
#[derive(Clone, Copy, Debug)]
pub struct RuleContext<'a> {
    pub(crate) template: Option<&'a ChallengeTemplate>,
    pub(crate) policies: Option<&'a Policies>,
    pub(crate) schedule: Option<&'a Schedule>,
    pub(crate) network: Option<&'a NetworkConfig>,
    pub(crate) missing_config_map: Option<&'a str>,
    pub(crate) live_instances: usize,
    pub(crate) template_names: Option<&'a BTreeSet<String>>,
}

impl<'a> RuleContext<'a> {
    /// A context with no other object. The rules then go by what the instance's status recorded,
    /// which suits a caller that may not read templates.
    pub const fn status_only() -> Self {
        Self {
            template: None,
            policies: None,
            schedule: None,
            network: None,
            missing_config_map: None,
            live_instances: 0,
            template_names: None,
        }
    }

    /// With the template that the instance refers to, if it exists.
    pub fn with_template(self, template: Option<&'a ChallengeTemplate>) -> Self {
        Self { template, ..self }
    }

    /// With the policies that apply in the namespace.
    pub fn with_policies(self, policies: &'a Policies) -> Self {
        Self { policies: Some(policies), ..self }
    }

    /// With the schedule of the instance's challenge.
    pub fn with_schedule(self, schedule: &'a Schedule) -> Self {
        Self { schedule: Some(schedule), ..self }
    }

    /// With the settings of the installation. Without them, no template is held to lack one.
    pub fn with_network(self, network: &'a NetworkConfig) -> Self {
        Self { network: Some(network), ..self }
    }

    /// With one of the template's ConfigMaps that does not exist, if there is one.
    pub fn with_missing_config_map(self, name: Option<&'a str>) -> Self {
        Self { missing_config_map: name, ..self }
    }

    /// With how many live instances there are of the template that is being judged.
    pub fn with_live_instances(self, live_instances: usize) -> Self {
        Self { live_instances, ..self }
    }

    /// With the names of the templates beside the set that is being judged.
    pub fn with_template_names(self, names: &'a BTreeSet<String>) -> Self {
        Self { template_names: Some(names), ..self }
    }

    /// What happens to `instance` at its deadline.
    pub fn shutdown_policy(self, instance: &ChallengeInstance) -> ShutdownPolicy {
        if tracking::is_tracked(&instance.metadata) {
            return ShutdownPolicy::Retain;
        }
        ShutdownPolicy::of(instance.spec.lifecycle.shutdown_policy.as_ref())
            .or_else(|| self.lifecycle_default(|d| ShutdownPolicy::of(d.shutdown_policy.as_ref())))
            .or(instance.status().shutdown_policy.filter(|_| self.template.is_none()))
            .or_else(|| Some(self.policies?.default_shutdown_policy()?.value))
            .unwrap_or(ShutdownPolicy::Delete)
    }

    /// The TTL of the template, if there is one and it can be read.
    pub(crate) fn template_ttl(self) -> Option<&'a str> {
        let ttl = self.template?.spec.ttl.as_deref().unwrap_or(DEFAULT_TTL);
        duration::parse(ttl).is_ok().then_some(ttl)
    }

    /// The TTL that a template would be stamped with.
    pub(crate) fn default_ttl(self) -> String {
        self.policies.map_or_else(|| DEFAULT_TTL.to_owned(), |policies| policies.default_ttl().0)
    }

    pub(crate) fn seconds_after_finished(self) -> Option<i64> {
        self.lifecycle_default(|d| d.ttl_seconds_after_finished.filter(|seconds| *seconds >= 0))
            .or_else(|| Some(self.policies?.default_seconds_after_finished()?.value))
    }

    /// How long a pod may take to become ready, if there is a limit.
    pub(crate) fn startup_timeout(self) -> Option<TimeDelta> {
        let text = self.template_startup_timeout().unwrap_or(DEFAULT_STARTUP_TIMEOUT);
        duration::parse(text).ok().filter(|timeout| !timeout.is_zero())
    }

    /// The `startupTimeout` of the template, if there is one and it can be read.
    pub(crate) fn template_startup_timeout(self) -> Option<&'a str> {
        let text =
            self.template?.spec.startup_timeout.as_deref().unwrap_or(DEFAULT_STARTUP_TIMEOUT);
        duration::parse(text).is_ok().then_some(text)
    }

    /// Whether the challenge's sets let an instance be launched.
    pub(crate) fn is_open(self) -> bool {
        self.schedule.is_none_or(Schedule::is_open)
    }

    /// When they will, if they do not now.
    pub(crate) fn next_opening(self) -> Option<Time> {
        self.schedule?.next_opening()
    }

    fn lifecycle_default<T>(self, field: impl Fn(&LifecycleDefaults) -> Option<T>) -> Option<T> {
        field(self.template?.spec.lifecycle.as_ref()?)
    }
}
