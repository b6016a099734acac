//! What is wrong with the spec of a template.

use super::expiry::{duration_error, seconds_error};
use super::pow;
use super::{container, egress, flag, pod};
use crate::resources::{InstanceMode, LifecycleDefaults, ShutdownPolicy, TemplateSpec};
use crate::values::error::{Code, FieldError, quote};
use crate::values::names;

/// What is wrong with a spec in itself, whatever else is in the cluster.
pub(crate) fn errors(spec: &TemplateSpec) -> Vec<FieldError> {
    let malformed = |path, problem: String| FieldError::new(Code::InvalidRequest, path, problem);
    let mut errors = Vec::new();
    errors.extend(duration_error("spec.ttl", spec.ttl.as_deref()));
    errors.extend(duration_error("spec.startupTimeout", spec.startup_timeout.as_deref()));
    let mode = spec.instance_mode.as_ref();
    errors.extend(FieldError::of_keyword::<InstanceMode>(
        Code::InvalidRequest,
        "spec.instanceMode",
        mode,
    ));
    if let Some(cap) = spec.max_instances.filter(|cap| *cap < 0) {
        errors
            .push(malformed("spec.maxInstances", format!("{cap} is negative; write 0 for no cap")));
    }
    if let Some(name) = spec.flag_secret().filter(|name| !names::is_object_name(name)) {
        let problem =
            format!("{} cannot be a Secret's name; name one in this namespace", quote(name));
        errors.push(malformed("spec.flagSecretRef.name", problem));
    }
    errors.extend(spec.lifecycle.iter().flat_map(|own| lifecycle_errors("spec.lifecycle", own)));
    errors.extend(spec.pow.iter().flat_map(pow::errors));
    for part in [container::errors, pod::errors, egress::errors, flag::errors] {
        errors.extend(part(spec));
    }
    errors
}

pub(crate) fn lifecycle_errors(
    path: &str,
    lifecycle: &LifecycleDefaults,
) -> impl Iterator<Item = FieldError> {
    let policy = lifecycle.shutdown_policy.as_ref();
    FieldError::of_keyword::<ShutdownPolicy>(
        Code::InvalidRequest,
        &format!("{path}.shutdownPolicy"),
        policy,
    )
    .into_iter()
    .chain(seconds_error(path, lifecycle.ttl_seconds_after_finished))
}
