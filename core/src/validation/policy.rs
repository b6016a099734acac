//! What is wrong with the spec of a policy.

use super::expiry::duration_error;
use super::template::lifecycle_errors;
use crate::resources::{LifecycleDefaults, PolicyMode, PolicySpec, Privilege};
use crate::values::duration::{self, is_above, is_below};
use crate::values::error::{Code, FieldError, quote};
use crate::values::{image, names};

const DEFAULT_TTL: &str = "spec.defaults.ttl";

const MIN_TTL: &str = "spec.limits.minTTL";

const MAX_LIFETIME: &str = "spec.limits.maxLifetime";

pub(crate) fn errors(spec: &PolicySpec) -> Vec<FieldError> {
    let limits = &spec.limits;
    let mut errors = selector_errors(spec);
    errors.extend(FieldError::of_keyword::<PolicyMode>(
        Code::InvalidRequest,
        "spec.mode",
        spec.mode.as_ref(),
    ));
    for (path, text) in [
        (DEFAULT_TTL, &spec.defaults.ttl),
        (MIN_TTL, &limits.min_ttl),
        (MAX_LIFETIME, &limits.max_lifetime),
        ("spec.limits.extendWindow", &limits.extend_window),
    ] {
        errors.extend(duration_error(path, text.as_deref()));
    }
    errors.extend(lifecycle_errors("spec.defaults.lifecycle", &spec.defaults.lifecycle));
    for (path, count, least) in [
        ("spec.limits.maxExtensions", limits.max_extensions, 0),
        ("spec.limits.maxInstancesPerTeam", limits.max_instances_per_team, 1),
    ] {
        if let Some(count) = count.filter(|count| *count < least) {
            let problem =
                format!("{count} is too low; write {least} or more, or leave it out for no limit");
            errors.push(FieldError::new(Code::InvalidRequest, path, problem));
        }
    }
    for (index, word) in limits.forbid.iter().enumerate() {
        let path = format!("spec.limits.forbid[{index}]");
        errors.extend(FieldError::of_keyword::<Privilege>(Code::InvalidRequest, &path, Some(word)));
    }
    for (index, place) in limits.allowed_registries.iter().enumerate() {
        if !image::is_place(place) {
            let like = "write a host, or a path on one, like \"example.org/ctf\"";
            let (path, place) = (format!("spec.limits.allowedRegistries[{index}]"), quote(place));
            errors.push(FieldError::new(
                Code::InvalidRequest,
                path,
                format!("{place} is no registry; {like}"),
            ));
        }
    }
    errors.extend(kind_errors(spec));
    errors.extend(contradictions(spec));
    errors
}

fn kind_errors(spec: &PolicySpec) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (index, kind) in
        spec.kinds.iter().enumerate().filter(|(_, it)| !names::is_markable_kind(it))
    {
        let like = "write its plural and group, like \"namespaces\" or \"deployments.apps\"";
        let problem = format!("{} is no kind that can be marked; {like}", quote(kind));
        errors.push(FieldError::new(Code::InvalidRequest, format!("spec.kinds[{index}]"), problem));
    }
    let limits = &spec.limits;
    for (path, is_set) in [
        ("spec.defaults.lifecycle", spec.defaults.lifecycle != LifecycleDefaults::default()),
        ("spec.limits.maxInstancesPerTeam", limits.max_instances_per_team.is_some()),
        ("spec.limits.forbid", !limits.forbid.is_empty()),
        ("spec.limits.allowedRegistries", !limits.allowed_registries.is_empty()),
    ] {
        if is_set && !spec.kinds.is_empty() {
            let problem = "is only for templates and instances; move it to a policy with no kinds";
            errors.push(FieldError::new(Code::InvalidRequest, path, problem));
        }
    }
    errors
}

fn contradictions(spec: &PolicySpec) -> Vec<FieldError> {
    let [default, min, max] = [&spec.defaults.ttl, &spec.limits.min_ttl, &spec.limits.max_lifetime]
        .map(|text| Some((duration::parse(text.as_ref()?).ok()?, quote(text.as_ref()?))));
    let mut errors = Vec::new();
    let mut contradicts = |path, text: &str, side, other, limit: &str| {
        let problem = format!("{text} is {side} the policy's own {other} of {limit}; change one");
        errors.push(FieldError::new(Code::InvalidRequest, path, problem));
    };
    match &max {
        Some((max, text)) if max.is_zero() => {
            let problem = format!("{text} would allow no instance; leave it out for no limit");
            return vec![FieldError::new(Code::InvalidRequest, MAX_LIFETIME, problem)];
        }
        Some((max, limit)) => {
            if let Some((_, text)) = default.as_ref().filter(|(ttl, _)| is_above(*ttl, *max)) {
                contradicts(DEFAULT_TTL, text, "longer than", "maxLifetime", limit);
            }
            if let Some((_, text)) = min.as_ref().filter(|(min, _)| min > max) {
                contradicts(MIN_TTL, text, "longer than", "maxLifetime", limit);
            }
        }
        None => {}
    }
    if let Some(((_, text), (_, limit))) =
        default.zip(min).filter(|(ttl, min)| is_below(ttl.0, min.0))
    {
        contradicts(DEFAULT_TTL, &text, "shorter than", "minTTL", &limit);
    }
    errors
}

/// A selector that no namespace could match would lift the policy's limits without a word.
fn selector_errors(spec: &PolicySpec) -> Vec<FieldError> {
    let Some(selector) = &spec.namespace_selector else { return Vec::new() };
    let mut problems = Vec::new();
    let labels = selector
        .match_labels
        .iter()
        .flatten()
        .map(|(key, value)| (key, std::slice::from_ref(value)));
    let expressions = selector.match_expressions.as_deref().unwrap_or_default();
    for expression in expressions {
        let has_values = expression.values.as_ref().is_some_and(|values| !values.is_empty());
        let problem = match (expression.operator.as_str(), has_values) {
            ("In" | "NotIn", true) | ("Exists" | "DoesNotExist", false) => continue,
            ("In" | "NotIn", false) => "needs values; list some",
            ("Exists" | "DoesNotExist", true) => "takes no values; remove them",
            _ => "is unknown; write one of In, NotIn, Exists, DoesNotExist",
        };
        problems.push(format!("operator {} {problem}", quote(&expression.operator)));
    }
    let compared = expressions.iter().map(|e| (&e.key, e.values.as_deref().unwrap_or_default()));
    for (key, values) in labels.chain(compared) {
        let bad_value =
            values.iter().find(|value| !value.is_empty() && !names::is_label_value(value));
        if let Some(text) = Some(key).filter(|key| !names::is_label_key(key)).or(bad_value) {
            problems.push(format!(
                "has {}, which no label can have; copy it from a namespace",
                quote(text)
            ));
        }
    }
    problems
        .into_iter()
        .map(|p| FieldError::new(Code::InvalidRequest, "spec.namespaceSelector", p))
        .collect()
}
