//! The parts of an instance whose change calls for a new pod.

use std::collections::BTreeMap;

use serde_json::json;

use crate::resources::ChallengeInstance;
use crate::resources::keys::{self, RESTART_ANNOTATION};
use crate::values::names;

/// Changes when the instance needs a new pod. The template is no part of it, so that editing one
/// restarts nothing. Running workloads store it: a new formula would restart them all.
pub(crate) fn revision(instance: &ChallengeInstance) -> Option<String> {
    let env = overrides(instance);
    let restart = keys::annotation(&instance.metadata, RESTART_ANNOTATION).unwrap_or_default();
    (!env.is_empty() || !restart.is_empty())
        .then(|| names::hash(&format!("{}{restart}", json!(env))))
}

pub(super) fn overrides(instance: &ChallengeInstance) -> BTreeMap<&str, &str> {
    instance.spec.env.iter().map(|var| (var.name.as_str(), var.value.as_str())).collect()
}
