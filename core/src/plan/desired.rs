//! The objects that an instance should have, in the order in which to write them.

use std::cell::LazyCell;

use kube::ResourceExt;

use super::observation::Observation;
use crate::context::RuleContext;
use crate::context::network::NetworkConfig;
use crate::policy::availability;
use crate::render::{self, Child, Desired, Health, NetworkSpec, PodSource};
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
    let default_deny = render::default_deny_policy(&instance.namespace().unwrap_or_default());
    let policies = render::instance_policies(instance, &network_spec, network);
    let mut desired: Vec<_> =
        [default_deny].into_iter().chain(policies).map(Desired::Object).collect();

    let mut entry_points = render::entry_points(instance, &network_spec, network, children);
    entry_points.extend(
        render::discovery(instance, &network_spec, children).into_iter().map(Desired::Object),
    );
    let public = render::public_variables(instance, &network_spec, children);
    let workloads = workloads(
        seen,
        &network_spec,
        network,
        public.as_deref().unwrap_or_default(),
        is_repair,
        now,
    );
    if is_repair && status.started_at.is_some() && public.is_some() && !network_spec.has_services()
    {
        // A Service that is refused must not keep a lost pod from being replaced.
        desired.extend(workloads.into_iter().chain(entry_points));
    } else {
        // A pod that could not be reached, or told its address, should not run.
        desired.extend(entry_points.into_iter().chain(workloads));
    }
    // A running pod needs its flag again when its container restarts, whatever policies say by now.
    if seen.has_flag_secret
        && children.iter().all(|child| child.kind() != ChildKind::Secret)
        && let Some(template) = usable_template(
            seen,
            RuleContext { policies: None, missing_config_map: None, ..ctx },
            is_repair,
        )
    {
        desired.extend(flag_secret(seen, template));
    }
    Some(desired)
}

fn flag_secret<'a>(seen: &Observation, template: &ChallengeTemplate) -> Option<Desired<'a>> {
    let secret = render::flag_secret(seen.instance, template)?;
    Some(Desired::Object(secret.made_from(seen.sources(&template.spec).flag_record())))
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

/// The workload of each service, and then that of the first container. A missing one is made of the
/// template as it is now, after the flag that its pod reads.
fn workloads<'a>(
    seen: &Observation<'a>,
    network_spec: &NetworkSpec,
    network: &NetworkConfig,
    public: &[(String, String)],
    is_repair: bool,
    now: Time,
) -> Vec<Desired<'a>> {
    let instance = seen.instance;
    let template = LazyCell::new(|| usable_template(seen, seen.ctx, is_repair));
    let mut desired = Vec::new();
    // Without the template's Secret, a repair goes on with the flag that the instance has.
    if seen.workload().is_none()
        && seen.has_flag_secret
        && let Some(template) = *template
    {
        desired.extend(flag_secret(seen, template));
    }
    // A proxy such as nginx exits if a name in its configuration does not resolve yet.
    let has_address =
        |service| seen.pod_of(Some(service)).is_some_and(|pod| pod.address().is_some());
    for service in network_spec.services().map(Some).chain([None]) {
        match seen.workload_of(service) {
            Some(workload) if must_go(workload, seen, is_repair) => {}
            Some(workload) if workload.kind() == ChildKind::Deployment => {
                desired.push(Desired::Object(render::scaled(workload, 1)));
            }
            Some(pod) => desired.push(Desired::Existing(pod)),
            None if service.is_none() && !network_spec.services().all(has_address) => {}
            None => {
                let Some(template) = template.map(|it| &it.spec) else { continue };
                let name = match service {
                    None => workload_name(seen, render::workload_kind(template), now),
                    Some(service) if template.members_of(Some(service)).next().is_none() => {
                        continue;
                    }
                    Some(service) => unused_name(seen, |attempt| {
                        render::unique_name(instance, service, &format!("workload/{attempt}"))
                    }),
                };
                let source = PodSource { instance, template, service, network, public };
                let record = seen.sources(template).workload_record(service);
                desired.push(Desired::Object(render::workload(source, name).made_from(record)));
            }
        }
    }
    desired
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
    unused_name(seen, |attempt| {
        names::slug_with_hash_of(&plain, &format!("workload/{uid}/{attempt}"))
    })
}

/// The first of the names that no child has.
fn unused_name(seen: &Observation, name: impl Fn(usize) -> String) -> String {
    let mut candidates = (0..=seen.children.len()).map(name);
    candidates
        .find(|name| seen.children.iter().all(|child| child.name != *name))
        .unwrap_or_default()
}
