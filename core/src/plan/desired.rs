//! The objects that an instance should have, in the order in which to write them.

use kube::ResourceExt;

use super::observation::Observation;
use crate::context::RuleContext;
use crate::context::network::NetworkConfig;
use crate::policy::availability;
use crate::render::{self, Child, Desired, Health, NetworkSpec};
use crate::resources::{ChallengeTemplate, ChildKind, InstanceStatus};
use crate::values::names;
use crate::values::time::Time;

/// All that an instance should have before its end. `None` if it has no workload and none can be
/// made, so that nothing says what its network should be.
pub(super) fn objects<'a>(
    seen: &Observation<'a>,
    status: &InstanceStatus,
    now: Time,
) -> Option<Vec<Desired<'a>>> {
    let Observation { instance, children, ctx, .. } = *seen;
    let no_settings = NetworkConfig::default();
    let network = ctx.network.unwrap_or(&no_settings);
    let is_repair = status.launched_at.is_some();
    let template = || usable_template(seen, ctx, is_repair);

    // The network follows the workload, which may be older than the template.
    let network_spec = match seen.workload().and_then(|it| it.network_spec.clone()) {
        Some(recorded) => recorded,
        None => NetworkSpec::of(&template()?.spec),
    };
    let policies = [
        render::default_deny_policy(&instance.namespace().unwrap_or_default()),
        render::instance_policy(instance, &network_spec, network),
    ];
    let entry_points = render::entry_points(instance, &network_spec, network, children);
    let workload = match seen.workload() {
        Some(workload) if must_go(workload, seen, is_repair) => Vec::new(),
        Some(workload) if workload.kind() == ChildKind::Deployment => {
            vec![Desired::Object(render::scaled(workload, 1))]
        }
        Some(pod) => vec![Desired::Existing(pod)],
        None => template().map(|it| new_workload(seen, it, now)).unwrap_or_default(),
    };

    let mut desired = Vec::from(policies.map(Desired::Object));
    if is_repair && status.started_at.is_some() {
        // A Service that is refused must not keep a lost pod from being replaced.
        desired.extend(workload.into_iter().chain(entry_points));
    } else {
        // A launch that cannot be reached should run no pod.
        desired.extend(entry_points.into_iter().chain(workload));
    }
    // A running pod needs its flag again when its container restarts, whatever policies say by now.
    if seen.has_flag_secret
        && children.iter().all(|child| child.kind() != ChildKind::Secret)
        && let Some(template) =
            usable_template(seen, RuleContext { policies: None, ..ctx }, is_repair)
    {
        desired.extend(render::flag_secret(instance, template).map(Desired::Object));
    }
    Some(desired)
}

/// The template, if a pod may be made of it. A missing flag Secret or setting holds up a launch, but
/// not the repair of what already runs.
fn usable_template<'a>(
    seen: &Observation,
    ctx: RuleContext<'a>,
    is_repair: bool,
) -> Option<&'a ChallengeTemplate> {
    let has_secret = seen.has_flag_secret || is_repair;
    let ctx = RuleContext { network: ctx.network.filter(|_| !is_repair), ..ctx };
    ctx.template.filter(|it| availability::obstacle(it, has_secret, ctx).is_none())
}

/// Whether `workload` is to be replaced. What cannot be made again is better kept, and so is a pod
/// whose successor could not start or be reached.
fn must_go(workload: &Child, seen: &Observation, is_repair: bool) -> bool {
    let template = || usable_template(seen, seen.ctx, is_repair);
    if workload.health() == Some(&Health::Disrupted) {
        return template().is_some();
    }
    workload.revision != render::revision(seen.instance)
        && template().is_some_and(|template| {
            let has_secret = seen.has_flag_secret || template.spec.flag.is_none();
            availability::obstacle(template, has_secret, seen.ctx).is_none()
        })
}

/// A workload of the template as it is now, after the flag that its pod reads. Without the
/// template's Secret, a repair goes on with the flag that the instance has.
fn new_workload<'a>(
    seen: &Observation,
    template: &ChallengeTemplate,
    now: Time,
) -> Vec<Desired<'a>> {
    let flag = render::flag_secret(seen.instance, template).filter(|_| seen.has_flag_secret);
    let name = workload_name(seen, render::workload_kind(&template.spec), now);
    let workload = render::workload(seen.instance, &template.spec, name);
    flag.into_iter().chain([workload]).map(Desired::Object).collect()
}

/// The instance's own name, unless an earlier workload is stuck with it: on a dead node, say, or
/// under someone's finalizer.
fn workload_name(seen: &Observation, kind: ChildKind, now: Time) -> String {
    let plain = names::child_name(&seen.instance.name_any());
    let is_stuck = |holder: &Child| holder.stuck_at.map_or(!holder.terminating, |at| now >= at);
    if !seen.leaving_namesakes().any(|holder| holder.kind() == kind && is_stuck(holder)) {
        return plain;
    }
    let uid = seen.instance.uid().unwrap_or_default();
    (0..=seen.children.len())
        .map(|attempt| names::slug_with_hash_of(&plain, &format!("workload/{uid}/{attempt}")))
        .find(|name| seen.children.iter().all(|child| child.name != *name))
        .unwrap_or(plain)
}
