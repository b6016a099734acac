//! What is wrong with durations, times and the expiry fields of an instance.

use crate::resources::InstanceSpec;
use crate::values::duration;
use crate::values::error::{Code, FieldError, quote};
use crate::values::time::{self};

/// The absolute times of a spec, by path.
pub(crate) fn time_fields(spec: &InstanceSpec) -> [(&'static str, Option<&str>); 3] {
    [
        ("spec.expiresAt", spec.expires_at.as_deref()),
        ("spec.extendedUntil", spec.extended_until.as_deref()),
        ("spec.lifecycle.shutdownTime", spec.lifecycle.shutdown_time.as_deref()),
    ]
}

/// What keeps the expiry fields of a spec from giving one deadline.
pub(crate) fn errors(spec: &InstanceSpec) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if let (Some(ttl), Some(at)) = (&spec.ttl_override, &spec.expires_at) {
        let (ttl, at) = (quote(ttl), quote(at));
        let problem = format!("{ttl} and spec.expiresAt {at} exclude each other; remove one");
        errors.push(FieldError::new(Code::InvalidRequest, "spec.ttlOverride", problem));
    }
    errors.extend(duration_error("spec.ttlOverride", spec.ttl_override.as_deref()));
    errors.extend(time_fields(spec).into_iter().filter_map(|(path, text)| time_error(path, text)));
    errors.extend(seconds_error("spec.lifecycle", spec.lifecycle.ttl_seconds_after_finished));
    errors
}

pub(crate) fn duration_error(path: &str, text: Option<&str>) -> Option<FieldError> {
    Some(FieldError::new(Code::InvalidTtl, path, duration::parse(text?).err()?))
}

pub(crate) fn time_error(path: &str, text: Option<&str>) -> Option<FieldError> {
    Some(FieldError::new(Code::InvalidExpiresAt, path, time::parse(text?).err()?))
}

/// The error of the `ttlSecondsAfterFinished` inside `lifecycle`.
pub(crate) fn seconds_error(lifecycle: &str, seconds: Option<i64>) -> Option<FieldError> {
    let problem = format!("{} is negative; write 0 or more", seconds.filter(|s| *s < 0)?);
    Some(FieldError::new(Code::InvalidTtl, format!("{lifecycle}.ttlSecondsAfterFinished"), problem))
}
