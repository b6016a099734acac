//! What a template must be like.

use chrono::TimeDelta;

use super::{Write, container, egress, flag, introduced, pod, verdict};
use crate::deadline::{duration_fault, seconds_fault};
use crate::policy::limits;
use crate::refusal::quote;
use crate::resources::{Keyword, Member};
use crate::time::Time;
use crate::{ChallengeTemplate, Code, Fault, InstanceMode, LifecycleDefaults, Refusal};
use crate::{ShutdownPolicy, Surroundings, TemplateSpec, duration, names, pow};

const AT_ONCE: &str = "any that is older and has no expiry of its own ends at once";

/// What is wrong with a spec in itself, whatever else is in the cluster.
pub(crate) fn faults(spec: &TemplateSpec) -> Vec<Fault> {
    let malformed = |path, problem: String| Fault::new(Code::InvalidRequest, path, problem);
    let mut faults = Vec::new();
    faults.extend(duration_fault("spec.ttl", spec.ttl.as_deref()));
    faults.extend(duration_fault("spec.startupTimeout", spec.startup_timeout.as_deref()));
    let mode = spec.instance_mode.as_ref();
    faults.extend(InstanceMode::fault(Code::InvalidRequest, "spec.instanceMode", mode));
    if let Some(cap) = spec.max_instances.filter(|cap| *cap < 0) {
        faults
            .push(malformed("spec.maxInstances", format!("{cap} is negative; write 0 for no cap")));
    }
    if let Some(name) = spec.flag_secret().filter(|name| !names::is_object_name(name)) {
        let problem =
            format!("{} cannot be a Secret's name; name one in this namespace", quote(name));
        faults.push(malformed("spec.flagSecretRef.name", problem));
    }
    faults.extend(spec.lifecycle.iter().flat_map(|own| lifecycle_faults("spec.lifecycle", own)));
    faults.extend(spec.pow.iter().flat_map(pow::faults));
    for part in [container::faults, pod::faults, egress::faults, flag::faults] {
        faults.extend(part(spec));
    }
    faults
}

pub(super) fn lifecycle_faults(
    path: &str,
    lifecycle: &LifecycleDefaults,
) -> impl Iterator<Item = Fault> {
    let policy = lifecycle.shutdown_policy.as_ref();
    ShutdownPolicy::fault(Code::InvalidRequest, &format!("{path}.shutdownPolicy"), policy)
        .into_iter()
        .chain(seconds_fault(path, lifecycle.ttl_seconds_after_finished))
}

pub(super) fn validate(
    write: Write,
    around: Surroundings,
    _: Time,
) -> Result<Vec<String>, Refusal> {
    let (new, old) = write.versions::<ChallengeTemplate>()?;
    let faults = introduced(faults(&new.spec), old.as_ref().map(|old| faults(&old.spec)));
    let breaches = limits::of_template(&new, old.as_ref(), around, write.requester);

    let mut warnings = Vec::new();
    for Member { path, container, .. } in new.spec.members() {
        if old.iter().flat_map(|old| old.spec.members()).all(|old| old.container != container) {
            warnings.extend(container::warning(&path, container));
        }
    }
    warnings.extend(match &old {
        Some(old) => shorter_ttl(old, &new, around.live_instances),
        None => inherited_instances(&new, around.live_instances),
    });
    verdict(faults, breaches, warnings)
}

/// Instances outlive a deleted template, and follow the next one of its name.
fn inherited_instances(new: &ChallengeTemplate, live: usize) -> Option<String> {
    let ttl =
        Surroundings::default().with_template(Some(new)).template_ttl().filter(|_| live > 0)?;
    duration::parse(ttl).ok().filter(|ttl| !ttl.is_zero())?;
    Some(format!("spec.ttl is {ttl} for live instances too ({live} now); {AT_ONCE}"))
}

fn shorter_ttl(old: &ChallengeTemplate, new: &ChallengeTemplate, live: usize) -> Option<String> {
    let counted = old.status.as_ref().and_then(|status| status.instance_count.try_into().ok());
    let live = Some(live.max(counted.unwrap_or(0))).filter(|live| *live > 0)?;
    let [before, after] = [old, new].map(|template| {
        let text = Surroundings::default().with_template(Some(template)).template_ttl()?;
        let ttl = duration::parse(text).ok()?;
        Some((if ttl.is_zero() { TimeDelta::MAX } else { ttl }, text))
    });
    let (before, after) = before.zip(after).filter(|(before, after)| after.0 < before.0)?;
    Some(format!(
        "spec.ttl goes down from {} to {} for live instances too ({live} now); {AT_ONCE}",
        before.1, after.1,
    ))
}
