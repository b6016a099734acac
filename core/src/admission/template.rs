//! What a template must be like.

use std::cmp::Ordering;

use super::{Write, container, egress, flag, introduced, pod, verdict};
use crate::deadline::{self, duration_fault, seconds_fault};
use crate::policy::{limits, stored};
use crate::refusal::quote;
use crate::resources::{Keyword, Member};
use crate::time::Time;
use crate::{ChallengeTemplate, Code, Fault, InstanceMode, LifecycleDefaults, Refusal};
use crate::{ShutdownPolicy, Surroundings, TemplateSpec, names, pow};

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
    if let Some(old) = old.filter(|old| old.spec != new.spec) {
        warnings.extend(ttl_warning(&old, &new, around));
        if let Err(refusal) = stored::check_template(&new, around) {
            warnings.push(format!("the template is not ready: {refusal}"));
        }
    }
    verdict(faults, breaches, warnings)
}

/// Says so if instances that have started will not follow a change of the `ttl`.
fn ttl_warning(
    old: &ChallengeTemplate,
    new: &ChallengeTemplate,
    around: Surroundings,
) -> Option<String> {
    let counted = old.status.as_ref().and_then(|status| status.instance_count.try_into().ok());
    let live = Some(around.live_instances.max(counted.unwrap_or(0))).filter(|live| *live > 0)?;
    let [before, after] =
        [old, new].map(|template| around.with_template(Some(template)).template_ttl());
    let (before, after) = before.zip(after)?;
    let (direction, why) = match deadline::length(after).cmp(&deadline::length(before)) {
        Ordering::Less => ("down", "use set-expiry to shorten theirs".to_owned()),
        Ordering::Greater => {
            let policy = quote(around.policies?.enforced().on_extensions()?);
            ("up", format!("policy {policy} limits their extensions"))
        }
        Ordering::Equal => return None,
    };
    Some(format!(
        "spec.ttl goes {direction} from {before} to {after}, but not for instances that have \
         started ({live} live now); {why}"
    ))
}
