//! Making the first thing that an instance lacks.

use std::slice;

use super::{Observation, Step, remove};
use crate::context::RuleContext;
use crate::context::network::NetworkConfig;
use crate::policy::availability;
use crate::render::{self, Child, Health, NetworkSpec};
use crate::resources::{ChallengeTemplate, ChildKind, InstanceStatus};
use crate::values::time::Time;

/// The next step for an instance that has not ended, if it needs one besides its `status`.
pub(super) fn provide(seen: &Observation, status: &InstanceStatus, now: Time) -> Option<Step> {
    if seen.obstacle.is_some() || status.finished_at().is_some() {
        return None;
    }
    if status.launched_at.is_none() && !seen.may_launch(now) {
        // It has a workload only if its window closed in the middle of the launch.
        return remove(seen.children, Child::can_run);
    }
    let no_settings = NetworkConfig::default();
    let network = seen.ctx.network.unwrap_or(&no_settings);
    let provider = Provider { seen, network, is_repair: status.launched_at.is_some() };
    // The network follows the workload, which may be older than the template.
    let network_spec = seen.workload().and_then(|workload| workload.network_spec.clone());
    let network_spec =
        network_spec.or_else(|| Some(NetworkSpec::of(&provider.template()?.spec)))?;

    // A launch that cannot be reached should run no pod. Past the start, a Service that is refused
    // must not keep a lost pod from being replaced.
    let reachable_workload = || match status.launched_at.and(status.started_at) {
        None => provider.entry_points(&network_spec).or_else(|| provider.workload()),
        Some(_) => provider.workload().or_else(|| provider.entry_points(&network_spec)),
    };
    // A pod that runs has its flag already, and needs the Secret only when it restarts.
    let flag = || provider.flag().filter(|_| seen.has_flag_secret);
    provider.policies(&network_spec).or_else(reachable_workload).or_else(flag)
}

struct Provider<'a> {
    seen: &'a Observation<'a>,
    network: &'a NetworkConfig,
    is_repair: bool,
}

impl Provider<'_> {
    /// The template, if a pod may be made of it.
    fn template(&self) -> Option<&ChallengeTemplate> {
        self.template_unless_stopped_by(self.seen.ctx)
    }

    /// A missing flag Secret or setting holds up launches, but not the repair of what already runs.
    fn template_unless_stopped_by(&self, ctx: RuleContext) -> Option<&ChallengeTemplate> {
        let has_secret = self.seen.has_flag_secret || self.is_repair;
        let ctx = RuleContext { network: ctx.network.filter(|_| !self.is_repair), ..ctx };
        let template = self.seen.ctx.template;
        template.filter(|it| availability::obstacle(it, has_secret, ctx).is_none())
    }

    fn policies(&self, network_spec: &NetworkSpec) -> Option<Step> {
        let instance = self.seen.instance;
        if !self.seen.has_default_deny_policy {
            return Some(Step::Create(render::default_deny_policy(instance)));
        }
        match self.seen.child(ChildKind::NetworkPolicy) {
            None => {
                Some(Step::Create(render::instance_policy(instance, network_spec, self.network)))
            }
            Some(policy) => remove(slice::from_ref(policy), |it| is_outdated(it, network_spec)),
        }
    }

    fn entry_points(&self, network_spec: &NetworkSpec) -> Option<Step> {
        let Observation { instance, children, .. } = *self.seen;
        remove(children, |child| child.is_entry_point() && is_outdated(child, network_spec))
            .or_else(|| {
                render::missing_entry_point(instance, network_spec, self.network, children)
                    .map(Step::Create)
            })
    }

    fn flag(&self) -> Option<Step> {
        let Observation { instance, children, ctx, .. } = *self.seen;
        let missing = render::missing_flag(instance, ctx.template?, children)?;
        // A policy stops new pods, but one that runs on needs its flag when its container restarts.
        self.template_unless_stopped_by(RuleContext { policies: None, ..ctx })
            .map(|_| Step::Create(missing))
    }

    fn workload(&self) -> Option<Step> {
        let Observation { instance, children, has_flag_secret, .. } = *self.seen;
        if let Some(workload) = self.seen.workload() {
            return remove(slice::from_ref(workload), |it| self.should_replace(it));
        }
        let template = self.template()?;
        // Without the template's Secret, a repair goes on with the flag that the instance has.
        let renewal = || render::renewed_flag(instance, template, children).map(Step::Create);
        let flag = if has_flag_secret { self.flag().or_else(renewal) } else { None };
        flag.or_else(|| Some(Step::Create(render::workload(instance, &template.spec))))
    }

    /// What cannot be made again is better kept, and so is a pod whose successor could not start or
    /// be reached.
    fn should_replace(&self, workload: &Child) -> bool {
        let Observation { instance, ctx, has_flag_secret, .. } = *self.seen;
        let would_work = |template: &ChallengeTemplate| {
            let has_secret = has_flag_secret || template.spec.flag.is_none();
            availability::obstacle(template, has_secret, ctx).is_none()
        };
        if workload.health() == Some(&Health::Disrupted) {
            self.template().is_some()
        } else {
            workload.revision != render::revision(instance)
                && self.template().is_some_and(would_work)
        }
    }
}

fn is_outdated(child: &Child, network_spec: &NetworkSpec) -> bool {
    child.network_spec.as_ref().is_some_and(|own| own != network_spec)
}
