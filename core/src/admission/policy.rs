//! What a policy must be like.

use super::template::lifecycle_faults;
use super::{Mutated, Write, document, introduced};
use crate::deadline::duration_fault;
use crate::policy::limits::{is_above, is_below};
use crate::policy::privileges;
use crate::refusal::quote;
use crate::resources::{Keyword, Privilege};
use crate::time::Time;
use crate::{
    Code, Fault, LifecyclePolicy, PolicyMode, PolicySpec, Refusal, Surroundings, duration, names,
};

const DEFAULT_TTL: &str = "spec.defaults.ttl";
const MIN_TTL: &str = "spec.limits.minTTL";
const MAX_LIFETIME: &str = "spec.limits.maxLifetime";

#[expect(clippy::unnecessary_wraps, reason = "the rules of every kind have one signature")]
pub(super) fn mutate(write: Write, _: Surroundings, _: Time) -> Result<Mutated, Refusal> {
    let mut object = write.object.clone();
    if write.needs_surroundings() {
        document::set_default(&mut object, &["spec", "mode"], PolicyMode::Enforce.as_str());
    }
    Ok(Mutated { object, warnings: Vec::new() })
}

pub(super) fn validate(write: Write, _: Surroundings, _: Time) -> Result<Vec<String>, Refusal> {
    let (new, old) = write.versions::<LifecyclePolicy>()?;
    Refusal::unless_empty(introduced(faults(&new.spec), old.map(|old| faults(&old.spec))))?;
    Ok(Vec::new())
}

fn faults(spec: &PolicySpec) -> Vec<Fault> {
    let limits = &spec.limits;
    let mut faults = selector_faults(spec);
    faults.extend(PolicyMode::fault(Code::InvalidRequest, "spec.mode", spec.mode.as_ref()));
    for (path, text) in [
        (DEFAULT_TTL, &spec.defaults.ttl),
        (MIN_TTL, &limits.min_ttl),
        (MAX_LIFETIME, &limits.max_lifetime),
        ("spec.limits.extendWindow", &limits.extend_window),
    ] {
        faults.extend(duration_fault(path, text.as_deref()));
    }
    faults.extend(lifecycle_faults("spec.defaults.lifecycle", &spec.defaults.lifecycle));
    for (path, count, least) in [
        ("spec.limits.maxExtensions", limits.max_extensions, 0),
        ("spec.limits.maxInstancesPerTeam", limits.max_instances_per_team, 1),
    ] {
        if let Some(count) = count.filter(|count| *count < least) {
            let problem =
                format!("{count} is too low; write {least} or more, or leave it out for no limit");
            faults.push(Fault::new(Code::InvalidRequest, path, problem));
        }
    }
    for (index, word) in limits.forbid.iter().enumerate() {
        let path = format!("spec.limits.forbid[{index}]");
        faults.extend(Privilege::fault(Code::InvalidRequest, &path, Some(word)));
    }
    for (index, place) in limits.allowed_registries.iter().enumerate() {
        if !privileges::is_place(place) {
            let like = "write a host, or a path on one, like \"example.org/ctf\"";
            let (path, place) = (format!("spec.limits.allowedRegistries[{index}]"), quote(place));
            faults.push(Fault::new(
                Code::InvalidRequest,
                path,
                format!("{place} is no registry; {like}"),
            ));
        }
    }
    faults.extend(contradictions(spec));
    faults
}

fn contradictions(spec: &PolicySpec) -> Vec<Fault> {
    let [default, min, max] = [&spec.defaults.ttl, &spec.limits.min_ttl, &spec.limits.max_lifetime]
        .map(|text| Some((duration::parse(text.as_ref()?).ok()?, quote(text.as_ref()?))));
    let mut faults = Vec::new();
    let mut contradicts = |path, text: &str, side, other, limit: &str| {
        let problem = format!("{text} is {side} the policy's own {other} of {limit}; change one");
        faults.push(Fault::new(Code::InvalidRequest, path, problem));
    };
    match &max {
        Some((max, text)) if max.is_zero() => {
            let problem = format!("{text} would allow no instance; leave it out for no limit");
            return vec![Fault::new(Code::InvalidRequest, MAX_LIFETIME, problem)];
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
    faults
}

/// A selector that no namespace could match would lift the policy's limits without a word.
fn selector_faults(spec: &PolicySpec) -> Vec<Fault> {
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
        .map(|p| Fault::new(Code::InvalidRequest, "spec.namespaceSelector", p))
        .collect()
}
