//! What is wrong with the spec of an instance.

use super::expiry;
use crate::resources::{InstanceSpec, ShutdownPolicy};
use crate::values::error::{Code, FieldError, quote};
use crate::values::names;
use std::collections::HashSet;

const MAX_NAME_CHARS: usize = 256;

/// What is wrong with a spec in itself, whatever the time and whatever else is in the cluster.
pub(crate) fn errors(spec: &InstanceSpec) -> Vec<FieldError> {
    let mut errors = expiry::errors(spec);
    let mut malformed = |path: &str, problem: &str| {
        errors.push(FieldError::new(Code::InvalidRequest, path, problem));
    };
    if spec.template_ref.is_empty() {
        malformed("spec.templateRef", "is missing; name a ChallengeTemplate");
    } else if !names::is_object_name(&spec.template_ref) {
        let name = quote(&spec.template_ref);
        let advice = "names have only lower-case letters, digits, hyphens and dots";
        malformed("spec.templateRef", &format!("{name} cannot be a template's name; {advice}"));
    }
    if spec.team.trim().is_empty() {
        malformed("spec.team", "is missing; name the team");
    }
    for (path, text) in [("spec.team", &spec.team), ("spec.player", &spec.player)] {
        if text.chars().count() > MAX_NAME_CHARS {
            malformed(
                path,
                &format!("{} has over {MAX_NAME_CHARS} characters; shorten it", quote(text)),
            );
        }
    }
    let mut seen = HashSet::new();
    for (index, var) in spec.env.iter().enumerate().filter(|(_, var)| !seen.insert(&var.name)) {
        malformed(&env_path(index), &format!("{} is set twice; remove one", quote(&var.name)));
    }
    errors.extend(FieldError::of_keyword::<ShutdownPolicy>(
        Code::InvalidRequest,
        "spec.lifecycle.shutdownPolicy",
        spec.lifecycle.shutdown_policy.as_ref(),
    ));
    errors
}

pub(crate) fn env_path(index: usize) -> String {
    format!("spec.env[{index}].name")
}
